"""The line that the user types on, kept below whatever is being printed."""

import asyncio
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
        """Read one line. If this is cancelled, what was typed starts the next, so no key changes its meaning."""
        session = self._session = self._session or await _prompt_session()
        from prompt_toolkit.formatted_text import ANSI

        screen = self._screen

        def message() -> ANSI:
            # A terminal that cannot redraw would print a run's output after the mark.
            mark: Span = ("cyan", "> ") if screen.can_redraw or not animated else ""
            return ANSI("\n".join(screen.cut(*line) for line in (*above(), [mark])))

        def print_above(lines: str) -> None:
            session.app.renderer.erase()
            screen.send(lines)
            session.app.invalidate()

        default, self._half_typed = self._half_typed, ""
        screen.write = print_above if screen.can_redraw else screen.send
        try:
            line = await session.prompt_async(
                message,
                default=default,
                placeholder=ANSI(screen.cut(("dim", placeholder))),
                refresh_interval=REDRAW_SECONDS if animated else 0,
                handle_sigint=False,
                set_exception_handler=False,
            )
        except asyncio.CancelledError:
            self._half_typed = session.default_buffer.text
            raise
        finally:
            screen.write = screen.send
        return line.strip()


async def _prompt_session() -> "PromptSession[str]":
    await asyncio.to_thread(__import__, "prompt_toolkit")
    from prompt_toolkit import PromptSession
    from prompt_toolkit.output.vt100 import Vt100_Output

    session = PromptSession[str](
        erase_when_done=True, enable_suspend=True, interrupt_exception=StopError, eof_exception=StopError
    )
    session.app.min_redraw_interval = 0.02
    # The prompt needs no cursor position, and asking for it would leave stray answers in the shell.
    if isinstance(session.output, Vt100_Output):
        session.output.enable_cpr = False
    return session


def legend(choices: dict[str, str]) -> list[Span]:
    """Each key, and what it does."""
    return [span for key, meaning in choices.items() for span in (("cyan", key), ("dim", f" {meaning}  "))]
