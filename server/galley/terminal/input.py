"""The user's part in a run on a terminal: answering its questions, and steering it."""

import asyncio
from collections.abc import Awaitable, Callable

from galley.agent.task import Task
from galley.app.session import Session
from galley.errors import GalleyError
from galley.events import (
    CheckStarted,
    Event,
    Question,
    QuestionAnswered,
    ReplyDropped,
    TextDelta,
    ToolStarted,
)
from galley.terminal.keyboard import Keyboard, Lines, legend
from galley.terminal.progress import Progress
from galley.terminal.screen import Screen

# Loading the prompt would delay the first request. It waits for a sign of the model, but no longer than this.
PROMPT_DELAY_SECONDS = 2.0

_KEYS = {"allow": "y", "approve": "y", "session": "s", "always": "a", "deny": "n", "reject": "n"}
_SYNONYMS = {"yes": "y", "no": "n"}
_REVIEW = "review"


class Follower:
    def __init__(self, session: Session, screen: Screen, keyboard: Keyboard, progress: Progress) -> None:
        self._session = session
        self._screen = screen
        self._keyboard = keyboard
        self._progress = progress
        self._under_way = asyncio.Event()
        self._questions_changed = asyncio.Event()

    def observe(self, event: Event) -> None:
        if isinstance(event, TextDelta | ToolStarted | ReplyDropped | CheckStarted | Question):
            self._under_way.set()
        if isinstance(event, Question | QuestionAnswered):
            self._questions_changed.set()

    async def follow(self, review: Callable[[], Awaitable[object]]) -> None:
        """Until the run, or the checks, have ended. `review` is for a command that needs the draft applied."""
        ended = asyncio.create_task(self._session.wait())
        try:
            await _unless(self._under_way.wait(), ended, timeout=PROMPT_DELAY_SECONDS)
            while not ended.done():
                self._questions_changed.clear()
                question = next(iter(self._session.questions.waiting), None)
                changed = asyncio.create_task(self._questions_changed.wait())
                try:
                    line = await _unless(self._read(question), ended, changed)
                    if isinstance(line, str) and line:
                        await self._take(line, question, review)
                except GalleyError as error:
                    self._screen.paragraph(str(error), "red")
                finally:
                    changed.cancel()
        finally:
            ended.cancel()

    def _read(self, question: Question | None) -> Awaitable[str]:
        if question is None:
            above: Callable[[], Lines] = self._progress.status if self._screen.can_redraw else list
            hint = "Type to steer. " if self._session.running else ""
            return self._keyboard.read(above, f"{hint}Ctrl-C stops, and keeps the draft.", animated=True)
        if question.kind == "ask":
            return self._keyboard.read(
                list, "A number, or your own answer" if question.options else "Your answer"
            )
        hint = "or say what to change" if question.kind == "plan" else ""
        return self._keyboard.read(lambda: [["  ", *legend(_choices(question))]], hint)

    async def _take(
        self, line: str, question: Question | None, review: Callable[[], Awaitable[object]]
    ) -> None:
        if question:
            choices = _choices(question)
            word = line.lower()
            answer = choices.get(_SYNONYMS.get(word, word) if question.kind != "ask" else word)
            if word in choices.values():
                answer = word
            elif answer is None and question.kind in ("ask", "plan"):
                answer = line
            if answer == _REVIEW and question.kind == "review":
                await review()
                self._progress.show(question)
                return
            if answer is not None:
                self._session.questions.answer(question.id, answer)
                return
            if " " not in line:
                raise GalleyError(f"Answer with one of: {', '.join(choices)}.")
        if self._session.running:
            self._session.run(Task(line))
        else:
            raise GalleyError("No run is under way, so that was not sent. The review takes a follow-up.")


def _choices(question: Question) -> dict[str, str]:
    if question.kind == "ask":
        return {str(number): option for number, option in enumerate(question.options, 1)}
    choices = {_KEYS.get(option, option): option for option in question.options}
    return {"r": _REVIEW, **choices} if question.kind == "review" else choices


async def _unless(
    work: Awaitable[object], *others: "asyncio.Task[object]", timeout: float | None = None
) -> object:
    """The result of `work`, or None if one of the others ends first."""
    task = asyncio.ensure_future(work)
    try:
        await asyncio.wait([task, *others], timeout=timeout, return_when=asyncio.FIRST_COMPLETED)
    finally:
        if task.cancel():
            # The prompt has to give the terminal back before anything else is drawn.
            await asyncio.wait([task])
    return None if task.cancelled() else task.result()
