"""The user's part in a run on a terminal: answering its questions, and steering it."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from galley.app.items import Prompt
from galley.app.link import EditorGoneError
from galley.app.service import Attention, Service
from galley.errors import GalleyError
from galley.terminal.keyboard import Input, Lines, legend
from galley.terminal.progress import Progress
from galley.terminal.screen import Screen

_SYNONYMS = {"yes": "y", "no": "n"}

_Result = TypeVar("_Result")


@dataclass
class Follower:
    service: Service
    screen: Screen
    keyboard: Input
    progress: Progress
    send: Callable[[str], Awaitable[None]]
    """Takes each line that answers no question."""
    stop_key: str

    async def follow(self, review: Callable[[], Awaitable[object]]) -> None:
        """Take the user's lines until the work has ended. `review` is for a command that needs the draft applied."""
        while (now := await self.service.attention()).busy:
            # What was begun before a question came is no answer to it.
            prompt = None if self.keyboard.is_typing else now.prompt
            line = await unless(self._read(now, prompt), self.service.attention(now))
            try:
                if line and not (prompt and await self._answer(prompt, line, review)):
                    await self.send(line)
            except EditorGoneError:
                raise
            except GalleyError as error:
                self.screen.paragraph(str(error), "red")

    async def _read(self, now: Attention, prompt: Prompt | None) -> str:
        if prompt is None and now.prompt:
            return await self.keyboard.read(
                lambda: [[("dim", "  Enter sends this as steering. Then answer.")]]
            )
        if prompt is None:
            above: Callable[[], Lines] = self.progress.status if self.screen.can_redraw else list
            hint = f"{'Type to steer. ' * now.running}{self.stop_key} stops, and keeps the draft."
            return await self.keyboard.read(above, hint, animated=True)
        if prompt.kind == "ask":
            return await self.keyboard.read(
                list, "A number, or your own answer" if prompt.options else "Your answer"
            )
        labels = {"r": "review"} if prompt.offers_review else {}
        labels |= {option.key: option.value for option in prompt.options}
        return await self.keyboard.read(lambda: [["  ", *legend(labels)]], prompt.free_text)

    async def _answer(self, prompt: Prompt, line: str, review: Callable[[], Awaitable[object]]) -> bool:
        """False if the line is no answer, but steering or a command."""
        word = _SYNONYMS.get(line.lower(), line.lower())
        chosen = [option.value for option in prompt.options if word in (option.key, option.value)]
        if prompt.offers_review and word in ("r", "review"):
            await review()
            self.progress.show_item(prompt)
        elif re.fullmatch(r"/\w+( .*)?", line) and not chosen:
            return False
        elif chosen or prompt.free_text:
            await self.service.answer(prompt.question, chosen[0] if chosen else line)
        elif " " in line:
            return False
        else:
            raise GalleyError(f"Answer with one of: {', '.join(option.key for option in prompt.options)}.")
        return True


async def unless(work: Awaitable[_Result], other: Awaitable[object]) -> _Result | None:
    """The result of `work`, or None if `other` ends first. The one that has not ended is cancelled."""
    first, second = asyncio.ensure_future(work), asyncio.ensure_future(other)
    both: list[asyncio.Future[Any]] = [first, second]
    try:
        await asyncio.wait(both, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in both:
            task.cancel()
        # A prompt has to give the terminal back before anything else is drawn.
        await asyncio.gather(*both, return_exceptions=True)
    if not first.cancelled():
        return first.result()
    second.result()
    return None
