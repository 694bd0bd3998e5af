"""The line that the user types on, kept below whatever is being printed."""

import asyncio
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from galley.terminal.screen import Screen, Span

if TYPE_CHECKING:
    from prompt_toolkit import PromptSession

REDRAW_SECONDS = 0.2

Lines = Sequence[Sequence[Span]]


class StopError(Exception):
    """The user pressed Ctrl-C or Ctrl-D."""


class Keyboard:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._session: PromptSession[str] | None = None
        self._half_typed = ""

    async def read(self, above: Callable[[], Lines], placeholder: str = "", *, animated: bool = False) -> str:
        """One line. If this is cancelled, what was typed starts the next, so that no key changes its meaning."""
        session = self._session = self._session or await self._open()
        from prompt_toolkit.formatted_text import ANSI

        screen = self._screen

        def message() -> ANSI:
            lines = [screen.render(*screen.cut(*line)) for line in above()]
            unfinished = [screen.unfinished] if screen.unfinished and screen.can_redraw else []
            # A terminal that cannot redraw would print a run's output after the mark.
            mark = screen.render(("cyan", "> ")) if screen.can_redraw or not animated else ""
            return ANSI("\n".join([*unfinished, *lines, mark]))

        default, self._half_typed = self._half_typed, ""
        if screen.can_redraw:
            screen.divert(self._print_above)
        try:
            line = await session.prompt_async(
                message,
                default=default,
                placeholder=ANSI(screen.render(("dim", placeholder))),
                refresh_interval=REDRAW_SECONDS if animated else 0,
                handle_sigint=False,
                set_exception_handler=False,
            )
        except asyncio.CancelledError:
            self._half_typed = session.default_buffer.text
            raise
        except EOFError:
            raise StopError from None
        finally:
            screen.divert(None)
        return line.strip()

    async def _open(self) -> "PromptSession[str]":
        await asyncio.to_thread(__import__, "prompt_toolkit")
        from prompt_toolkit import PromptSession
        from prompt_toolkit.output.vt100 import Vt100_Output

        session = PromptSession[str](erase_when_done=True, enable_suspend=True, interrupt_exception=StopError)
        session.app.min_redraw_interval = 0.02
        # The prompt needs no cursor position, and asking for it would leave stray answers in the shell.
        if isinstance(session.output, Vt100_Output):
            session.output.enable_cpr = False
        return session

    def _print_above(self, lines: str) -> None:
        assert self._session
        if lines:
            self._session.app.renderer.erase()
            sys.stderr.write(lines)
            sys.stderr.flush()
        self._session.app.invalidate()


def legend(choices: dict[str, str]) -> list[Span]:
    """Each key, and what it does."""
    spans: list[Span] = []
    for key, meaning in choices.items():
        spans += [("cyan", key), ("dim", f" {meaning}  ")]
    return spans
