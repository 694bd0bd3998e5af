"""Everything that waits for the user, and what their approvals grant."""

import asyncio
import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager

from galley.errors import UsageError
from galley.events import Emit, Question, QuestionAnswered, QuestionKind
from galley.settings import Permission
from galley.store.consent import load_consent, save_consent

APPROVALS = ("allow", "session", "always", "deny")


class Questions:
    """A session's `User`. Where there is nobody to ask, each question is shown and goes unanswered."""

    def __init__(self, emit: Emit, root: str, *, interactive: bool, allowed: Collection[Permission]) -> None:
        self.while_waiting: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext
        self._emit = emit
        self._root = root
        self._interactive = interactive
        self._allowed = allowed
        self._waiting: dict[str, tuple[Question, asyncio.Future[str]]] = {}
        self._granted: defaultdict[Permission, list[str]] = defaultdict(list)

    @property
    def waiting(self) -> list[Question]:
        return [question for question, answer in self._waiting.values() if not answer.done()]

    def answer(self, question_id: str, answer: str) -> None:
        if question_id not in self._waiting or self._waiting[question_id][1].done():
            raise UsageError(f"No question {question_id!r} is waiting.")
        question, future = self._waiting[question_id]
        if question.kind in ("approval", "review") and answer not in APPROVALS:
            raise UsageError(f"Answer with one of: {', '.join(question.options)}.")
        if not answer.strip():
            raise UsageError("The answer is empty.")
        future.set_result(answer)

    async def ask(self, text: str, options: Sequence[str], kind: QuestionKind = "ask") -> str | None:
        subject, _, title = text.rpartition("\n\n") if kind == "plan" else ("", "", text)
        return await self._ask(kind, options, title, subject)

    async def _ask(
        self, kind: QuestionKind, options: Sequence[str], title: str, subject: str = "", detail: str = ""
    ) -> str | None:
        parts = (subject, title) if kind == "plan" else (title, subject, detail)
        question = Question(
            id=os.urandom(4).hex(),
            text="\n\n".join(filter(None, parts)),
            options=list(options),
            kind=kind,
            title=title,
            subject=subject,
            detail=detail,
        )
        future: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        answer = None
        if self._interactive:
            self._waiting[question.id] = question, future
        try:
            self._emit(question)
            if self._interactive:
                with self.while_waiting():
                    answer = await future
        finally:
            self._waiting.pop(question.id, None)
            self._emit(QuestionAnswered(id=question.id, answer=answer))
        return answer

    def grants(self, permission: Permission) -> Sequence[str]:
        return [*self._granted[permission], *load_consent(self._root).always.get(permission, ())]

    async def approve(
        self, permission: Permission, text: str, subjects: Sequence[str], *, must_ask: bool = False
    ) -> bool:
        if not must_ask and ("network" if permission == "http" else permission) in self._allowed:
            return True
        title, _, subject = text.partition("\n\n")
        detail = f'"session" and "always" cover: {", ".join(subjects)}' if subjects else ""
        answer = await self._ask(
            "approval", APPROVALS if subjects else ("allow", "deny"), title, subject, detail
        )
        if answer == "session":
            self._granted[permission] += subjects
        elif answer == "always":
            consent = load_consent(self._root)
            consent.always[permission] = sorted({*consent.always.get(permission, ()), *subjects})
            save_consent(self._root, consent)
        return answer not in (None, "deny")

    async def offer_review(self, text: str) -> bool:
        text += " Review the draft first if the command needs it. Go on?"
        return not self._interactive or await self.ask(text, ("allow", "deny"), "review") != "deny"
