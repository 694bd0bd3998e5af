"""The bottom of a conversation: what is going on, the text being typed, and the status line.

It stays up throughout, and everything else is printed above it into the terminal's own scrollback.
"""

import asyncio
import contextlib
import re
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Sequence
from pathlib import Path

from prompt_toolkit.application import Application, in_terminal
from prompt_toolkit.application.current import set_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions, has_focus
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.history import FileHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.layout import (
    AnyContainer,
    BufferControl,
    Dimension,
    FormattedTextControl,
    HSplit,
    Layout,
    Window,
)
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar

from galley.errors import GalleyError
from galley.terminal.keyboard import REDRAW_SECONDS, Lines, StopError, edit_text, prompt_output
from galley.terminal.screen import Screen, Span
from galley.text.display import visible, well_formed

MAX_SUGGESTIONS = 50
MENU_LINES = 8

_STYLE = {
    "completion-menu": "bg:default fg:default",
    "completion-menu.completion.current": "bg:default fg:default reverse",
    "completion-menu.meta.completion": "bg:default fg:ansibrightblack",
    "completion-menu.meta.completion.current": "bg:default fg:default",
    "scrollbar.background": "bg:default",
    "scrollbar.button": "bg:default",
}


class Suggestions(Completer):
    """Completes `/command` at the start of the text, and `@path` anywhere."""

    def __init__(
        self, commands: Callable[[], Awaitable[dict[str, str]]], paths: Callable[[], Awaitable[list[str]]]
    ) -> None:
        self._commands = commands
        self._list_paths = paths
        self._paths: list[str] = []

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        return ()

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        typed = document.text_before_cursor
        with contextlib.suppress(GalleyError):
            if re.fullmatch(r"/[\w:.-]*", typed):
                for name, text in sorted((await self._commands()).items()):
                    if name.startswith(typed[1:]):
                        yield Completion(f"/{name}", -len(typed), display_meta=text)
            elif mention := re.search(r"(?<!\S)@(\S*)\Z", typed[-300:]):
                part = mention[1].lower()
                if not (part and self._paths):
                    self._paths = await self._list_paths()
                found = [path for path in self._paths if part in path.lower() and visible(path) == path]
                found.sort(key=lambda path: (not Path(path).name.lower().startswith(part), len(path)))
                for path in found[:MAX_SUGGESTIONS]:
                    yield Completion(f'@"{path}"' if " " in path else f"@{path}", -len(mention[0]), path)


class Composer:
    def __init__(
        self,
        screen: Screen,
        history: Path,
        suggestions: Completer,
        status: Callable[[], Sequence[Span]],
        interrupt: Callable[[], bool],
    ) -> None:
        """`interrupt` stops the work under way, and says whether there was any."""
        self._screen = screen
        self._interrupt = interrupt
        self._typed = asyncio.Queue[str | None]()
        """Lines, or keys while `_takes_keys`. None is the wish to leave."""
        self._takes_keys = self._may_leave = False
        self._above: Callable[[], Lines] = list
        self._placeholder = ""
        self._held: list[str] | None = None
        """What waits to be printed while another program has the terminal."""
        self._buffer = Buffer(
            completer=suggestions, complete_while_typing=True, history=FileHistory(history), multiline=True
        )
        self._buffer.on_text_changed += lambda _: setattr(self, "_may_leave", False)
        search = SearchToolbar(backward_search_prompt="Search the history: ", ignore_case=True)
        hint = ConditionalProcessor(AfterInput(self._hint), Condition(lambda: not self._buffer.text))
        control = BufferControl(
            self._buffer, [hint], search_buffer_control=search.control, preview_search=True
        )
        mark = ANSI(screen.cut(("cyan", "> ")))
        text = Window(
            control,
            get_line_prefix=lambda line, wraps: "  " if line or wraps else mark,
            wrap_lines=True,
            dont_extend_height=True,
        )
        parts: list[AnyContainer] = [
            self._lines(lambda: self._above()),
            text,
            search,
            CompletionsMenu(MENU_LINES),
            self._lines(
                lambda: (
                    [[("yellow", "  Ctrl-C again leaves.")]]
                    if self._may_leave
                    else screen.wrap_all([status()])
                )
            ),
        ]
        self._app = Application[None](
            Layout(HSplit(parts), text),
            Style.from_dict(_STYLE),
            key_bindings=self._bindings(),
            output=prompt_output(),
            erase_when_done=True,
            min_redraw_interval=0.02,
        )
        # How long an Esc waits to see whether it starts a longer key.
        self._app.ttimeoutlen, self._app.timeoutlen = 0.05, 0.5

    @contextlib.asynccontextmanager
    async def shown(self) -> AsyncIterator[None]:
        """Take over the bottom of the terminal. It is drawn by the time this is entered."""
        drawn = asyncio.Event()
        self._app.after_render += lambda _: drawn.set()
        running = asyncio.create_task(self._app.run_async(handle_sigint=False, set_exception_handler=False))
        running.add_done_callback(lambda _: drawn.set())
        running.add_done_callback(lambda _: self._typed.put_nowait(None))
        await drawn.wait()
        self._screen.write = self._print_above
        try:
            yield
        finally:
            self._screen.write = self._screen.send
            if not running.done():
                self._app.exit()
            with contextlib.suppress(EOFError, OSError):
                await running

    @property
    def is_typing(self) -> bool:
        return bool(self._buffer.text)

    def redraw(self) -> None:
        self._app.invalidate()

    async def read(self, above: Callable[[], Lines], placeholder: str = "", *, animated: bool = False) -> str:
        """The next text that the user sends. If this is cancelled, what they were typing stays."""
        self._above, self._placeholder = above, placeholder
        try:
            while True:
                self.redraw()
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(REDRAW_SECONDS if animated else None):
                        if (line := await self._typed.get()) is None:
                            raise StopError
                        return line
        finally:
            self._above, self._placeholder = list, ""

    async def choose(self, above: Callable[[], Lines]) -> str:
        """The next key. Esc raises StopError."""
        self._takes_keys = True
        try:
            return await self.read(lambda: self._screen.wrap_all(above()))
        finally:
            self._takes_keys = False

    @contextlib.asynccontextmanager
    async def aside(self) -> AsyncIterator[None]:
        """Give the terminal to another program."""
        held = self._held = list[str]()
        try:
            with set_app(self._app):
                async with in_terminal():
                    yield
        finally:
            self._held = None
            self._print_above("".join(held))

    async def edit(self, text: str, name: str, line: int = 1) -> str:
        async with self.aside():
            return await edit_text(text, name, line)

    def _lines(self, lines: Callable[[], Lines]) -> Window:
        def text() -> ANSI:
            return ANSI("\n".join(self._screen.cut(*line) for line in lines()))

        return Window(
            FormattedTextControl(text), height=lambda: Dimension(max=len(lines())), dont_extend_height=True
        )

    def _hint(self) -> ANSI:
        return ANSI(self._screen.cut(("dim", self._placeholder[: (self._screen.width or 80) - 3])))

    def _print_above(self, lines: str) -> None:
        if self._held is not None:
            self._held.append(lines)
            return
        self._app.renderer.erase()
        self._screen.send(lines)
        self.redraw()

    def _bindings(self) -> KeyBindings:
        bindings, buffer = KeyBindings(), self._buffer
        choosing = Condition(lambda: self._takes_keys)
        typing = has_focus(buffer) & ~choosing

        @bindings.add("enter", filter=typing)
        def send(_: KeyPressEvent) -> None:
            chosen = buffer.complete_state and buffer.complete_state.current_completion
            if chosen and chosen.text.startswith("@"):
                buffer.insert_text(" ")
            elif buffer.document.text_before_cursor.endswith("\\"):
                buffer.delete_before_cursor()
                buffer.insert_text("\n")
            else:
                buffer.text = well_formed(buffer.text)
                self._typed.put_nowait(buffer.text.strip())
                with contextlib.suppress(OSError):
                    buffer.append_to_history()
                buffer.reset()

        @bindings.add("c-j", filter=typing)
        @bindings.add("escape", "enter", filter=typing)
        def new_line(_: KeyPressEvent) -> None:
            buffer.insert_text("\n")

        @bindings.add("escape", filter=typing)
        def escape(_: KeyPressEvent) -> None:
            if has_completions():
                buffer.cancel_completion()
            else:
                self._interrupt()

        @bindings.add("c-c", filter=typing)
        def clear_or_stop(_: KeyPressEvent) -> None:
            if buffer.text:
                buffer.reset(append_to_history=True)
            elif self._may_leave:
                self._typed.put_nowait(None)
            else:
                self._may_leave = not self._interrupt()

        @bindings.add("c-d", filter=typing & Condition(lambda: not buffer.text))
        @bindings.add("c-c", filter=choosing)
        @bindings.add("escape", filter=choosing, eager=True)
        def leave(_: KeyPressEvent) -> None:
            self._typed.put_nowait(None)

        @bindings.add("c-g", filter=typing)
        @bindings.add("c-x", "c-e", filter=typing)
        async def open_editor(_: KeyPressEvent) -> None:
            try:
                buffer.document = Document((await self.edit(buffer.text, "task.md")).rstrip("\n"))
            except GalleyError as error:
                self._screen.paragraph(str(error), "red")

        @bindings.add("c-z")
        def suspend(event: KeyPressEvent) -> None:
            event.app.suspend_to_background()

        @bindings.add("enter", filter=choosing)
        @bindings.add("<any>", filter=choosing)
        def key(event: KeyPressEvent) -> None:
            if self._typed.empty():
                self._typed.put_nowait(event.data.strip())

        return bindings
