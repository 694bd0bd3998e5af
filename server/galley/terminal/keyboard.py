"""The line that the user types on, kept below whatever is being printed."""

import asyncio
import os
import shlex
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from galley.changes import File
from galley.errors import GalleyError
from galley.terminal.screen import Screen, Span

if TYPE_CHECKING:
    from prompt_toolkit import PromptSession
    from prompt_toolkit.output import Output

REDRAW_SECONDS = 0.2
_TAKE_A_LINE = ("vi", "vim", "nvim", "hx", "nano", "emacs", "emacsclient", "kak", "micro")

Lines = Sequence[Sequence[Span]]


class StopError(Exception):
    """The user pressed Ctrl-C or Ctrl-D."""


class Input(Protocol):
    """How the user answers: through a `Keyboard` in `galley run`, and a `Composer` in a conversation."""

    @property
    def is_typing(self) -> bool:
        """Whether there is half a line that must not be taken for the answer to a new question."""

    async def read(
        self, above: Callable[[], Lines], placeholder: str = "", *, animated: bool = False
    ) -> str: ...

    async def choose(self, above: Callable[[], Lines]) -> str: ...

    async def edit(self, text: str, name: str, line: int = 1) -> str: ...


class Keyboard:
    is_typing = False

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

    async def choose(self, above: Callable[[], Lines]) -> str:
        return await self.read(lambda: self._screen.wrap_all(above()))

    async def edit(self, text: str, name: str, line: int = 1) -> str:
        return await edit_text(text, name, line)


async def edit_text(text: str, name: str, line: int) -> str:
    """Let the user edit text in their own editor, as a temporary file of that name."""
    editor = (
        os.environ.get("VISUAL")
        or os.environ.get("EDITOR")
        or ("notepad" if sys.platform == "win32" else "vi")
    )
    with tempfile.TemporaryDirectory(prefix="galley-") as folder:
        path = Path(folder, Path(name).name)
        try:
            path.write_bytes(File(text).to_bytes())
            words = shlex.split(editor, posix=sys.platform != "win32")
            place = [f"+{line}"] if Path(words[0]).stem in _TAKE_A_LINE else []
            if await (await asyncio.create_subprocess_exec(*words, *place, path)).wait():
                raise GalleyError(f"{editor} ended with an error, so nothing has changed.")
            return File.from_bytes(path.read_bytes()).text
        except (OSError, ValueError, IndexError) as error:
            raise GalleyError(f"Cannot edit with {editor!r}: {error}. Set EDITOR to your editor.") from error


async def _prompt_session() -> "PromptSession[str]":
    await asyncio.to_thread(__import__, "prompt_toolkit")
    from prompt_toolkit import PromptSession

    session = PromptSession[str](
        output=prompt_output(),
        erase_when_done=True,
        enable_suspend=True,
        interrupt_exception=StopError,
        eof_exception=StopError,
    )
    session.app.min_redraw_interval = 0.02
    return session


def prompt_output() -> "Output":
    """The terminal, never asked for its cursor's position: a late answer would land in the shell."""
    from prompt_toolkit.output import create_output
    from prompt_toolkit.output.vt100 import Vt100_Output

    if isinstance(output := create_output(), Vt100_Output):
        output.enable_cpr = False
    return output


def legend(choices: dict[str, str]) -> list[Span]:
    """Each key, and what it does."""
    spans: list[Span] = []
    for key, meaning in choices.items():
        spans += ["  ", ("cyan", key), ("dim", f" {meaning}")]
    return spans[1:]
