"""The user's part in a run on a terminal: answering its questions, and steering it."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from galley.app.items import Prompt
from galley.app.review import Review
from galley.errors import GalleyError
from galley.task import Task
from galley.terminal.keyboard import Keyboard, Lines, legend
from galley.terminal.progress import Progress
from galley.terminal.screen import Screen

_SYNONYMS = {"yes": "y", "no": "n"}


@dataclass
class Follower:
    review: Review
    screen: Screen
    keyboard: Keyboard
    progress: Progress
    offer_review: Callable[[], Awaitable[object]]
    """For a command that needs the draft applied first."""

    async def follow(self) -> None:
        """Take the user's lines until the run, or the checks, have ended."""
        prompt = None
        while self.review.session.runner.busy:
            change = asyncio.create_task(self.review.session.next_question(prompt))
            reading = asyncio.create_task(self._read(prompt))
            try:
                await asyncio.wait([change, reading], return_when=asyncio.FIRST_COMPLETED)
            finally:
                change.cancel()
                reading.cancel()
                # The prompt has to give the terminal back before anything else is drawn.
                await asyncio.wait([reading])
            try:
                if not reading.cancelled() and (line := reading.result()):
                    await self._take(line, prompt)
            except GalleyError as error:
                self.screen.paragraph(str(error), "red")
            prompt = self.review.session.question

    async def _read(self, prompt: Prompt | None) -> str:
        if prompt is None:
            above: Callable[[], Lines] = self.progress.status if self.screen.can_redraw else list
            hint = "Type to steer. " if self.review.session.runner.running else ""
            return await self.keyboard.read(above, f"{hint}Ctrl-C stops, and keeps the draft.", animated=True)
        if prompt.kind == "ask":
            return await self.keyboard.read(
                list, "A number, or your own answer" if prompt.options else "Your answer"
            )
        labels = {"r": "review"} if prompt.kind == "review" else {}
        labels |= {option.key: option.value for option in prompt.options}
        return await self.keyboard.read(lambda: [["  ", *legend(labels)]], prompt.free_text)

    async def _take(self, line: str, prompt: Prompt | None) -> None:
        if prompt:
            word = _SYNONYMS.get(line.lower(), line.lower())
            if prompt.kind == "review" and word in ("r", "review"):
                await self.offer_review()
                self.progress.show_item(prompt)
                return
            chosen = [option.value for option in prompt.options if word in (option.key, option.value)]
            if chosen or prompt.free_text:
                self.review.session.questions.answer(prompt.question, chosen[0] if chosen else line)
                return
            if " " not in line:
                raise GalleyError(
                    f"Answer with one of: {', '.join(option.key for option in prompt.options)}."
                )
        if not self.review.session.runner.running:
            raise GalleyError("No run is under way, so that was not sent. The review takes a follow-up.")
        self.review.client.run(self.review.session, Task(line))
