"""Everything that waits for the user, and what their approvals grant."""

import asyncio
import contextlib
import os
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import AbstractContextManager

from galley.errors import UsageError
from galley.events import Emit, Question, QuestionAnswered, QuestionKind
from galley.settings import Permission
from galley.store.consent import load_consent, save_consent

Grants = dict[Permission, list[str]]

APPROVALS = ("allow", "session", "always", "deny")
_AGREEMENT = re.compile(
    r"(?i)((yes|yep|yeah|ok(ay)?|sure|lgtm|approved?|proceed|please|thanks|do it|go( ahead| on| for it)?"
    r"|(looks|sounds) good|carry it out)\b[\s,.!]*)+"
)


def plan_answer(text: str) -> str:
    """An answer to a plan. Words that only agree, such as "yes, go ahead", approve it."""
    return "approve" if len(text) < 80 and _AGREEMENT.fullmatch(text.strip()) else text


class Questions:
    """A session's `User`. Where there is nobody to ask, each question is shown and goes unanswered."""

    def __init__(self, emit: Emit, root: str, granted: Grants, can_ask: Callable[[], bool]) -> None:
        self.allowed: Collection[Permission] = ()
        """What the client that started the work under way approved in advance."""
        self.while_waiting: Callable[[], AbstractContextManager[object]] = contextlib.nullcontext
        self._emit = emit
        self._root = root
        self._granted = granted
        self.can_ask = can_ask
        self._waiting: dict[str, tuple[Question, asyncio.Future[str]]] = {}
        self._watchers: list[asyncio.Future[None]] = []

    @property
    def waiting(self) -> list[Question]:
        return [question for question, answer in self._waiting.values() if not answer.done()]

    def next_change(self) -> asyncio.Future[None]:
        """A future that is done when a question next comes or goes."""
        self._watchers.append(asyncio.get_running_loop().create_future())
        return self._watchers[-1]

    def answer(self, question_id: str, answer: str) -> None:
        if question_id not in self._waiting or self._waiting[question_id][1].done():
            raise UsageError(f"No question {question_id!r} is waiting.")
        question, future = self._waiting[question_id]
        if question.kind in ("approval", "review") and answer not in APPROVALS:
            raise UsageError(f"Answer with one of: {', '.join(question.options)}.")
        if not answer.strip():
            raise UsageError("The answer is empty.")
        future.set_result(plan_answer(answer) if question.kind == "plan" else answer)

    async def ask(self, text: str, options: Sequence[str], kind: QuestionKind = "ask") -> str | None:
        subject, _, title = text.rpartition("\n\n") if kind == "plan" else ("", "", text)
        return await self._ask(kind, options, title, subject)

    async def _ask(
        self,
        kind: QuestionKind,
        options: Sequence[str],
        title: str,
        subject: str = "",
        detail: str = "",
        review: bool = False,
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
            offers_review=review,
        )
        future: asyncio.Future[str] = asyncio.get_running_loop().create_future()
        answer = None
        if self.can_ask():
            self._waiting[question.id] = question, future
        try:
            self._announce(question)
            if self.can_ask():
                with self.while_waiting():
                    answer = await future
        finally:
            self._waiting.pop(question.id, None)
            self._announce(QuestionAnswered(id=question.id, answer=answer))
        return answer

    def _announce(self, event: Question | QuestionAnswered) -> None:
        self._emit(event)
        while self._watchers:
            self._watchers.pop().set_result(None)

    def grants(self, permission: Permission) -> Sequence[str]:
        return [
            *self._granted.get(permission, ()),
            *load_consent(self._root).always.get(permission, ()),
        ]

    async def approve(
        self,
        permission: Permission,
        text: str,
        subjects: Sequence[str],
        *,
        must_ask: bool = False,
        review: str = "",
    ) -> bool:
        if not must_ask and ("network" if permission == "http" else permission) in self.allowed:
            return not review or await self.offer_review(review)
        title, _, subject = text.partition("\n\n")
        detail = f"A lasting approval covers: {', '.join(subjects)}" if subjects else ""
        answer = await self._ask(
            "approval",
            APPROVALS if subjects else ("allow", "deny"),
            f"{title} {review}".strip(),
            subject,
            detail,
            bool(review),
        )
        if answer == "session":
            self._granted.setdefault(permission, []).extend(subjects)
        elif answer == "always":
            consent = load_consent(self._root)
            consent.always[permission] = sorted({*consent.always.get(permission, ()), *subjects})
            save_consent(self._root, consent)
        return answer not in (None, "deny")

    async def offer_review(self, text: str) -> bool:
        text = f"A command is about to run on your real files. {text} Go on?"
        return not self.can_ask() or await self.ask(text, ("allow", "deny"), "review") != "deny"
