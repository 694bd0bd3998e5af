"""A transcript's updates as lines on a terminal. A line that has been printed is never changed."""

import itertools
import math
import time

from rich.text import Text

from galley.app.items import (
    AnyItem,
    Append,
    Ending,
    Message,
    Note,
    Plan,
    Prompt,
    Reply,
    State,
    Step,
    Update,
)
from galley.events import Outcome
from galley.terminal.command_output import FIRST_LINES, LAST_LINES, CommandOutput
from galley.terminal.screen import Screen, Span, Style
from galley.text.format import count, dollars, duration, tokens

LIVE_LINES = 12
LIVE_CHARACTERS = 20_000
BRIEF_LINES = 1

_SPINNER = "|/-\\"
_PLAN_MARKS: dict[str, tuple[Style, str]] = {
    "done": ("green", "  ✓ "),
    "active": ("cyan", "  ▸ "),
    "pending": ("dim", "  ○ "),
}
_LEVELS: dict[str, Style] = {"info": "dim", "warning": "yellow", "error": "red"}
_OUTCOMES: dict[Outcome, Style] = {"done": "green", "failed": "red"}


class Progress:
    def __init__(
        self, screen: Screen, *, unattended: bool = False, conversation: bool = False, replay: bool = False
    ) -> None:
        """A `conversation` also shows the tasks, draws Markdown, and keeps each step short.

        A `replay` also shows accepts and discards, and leaves the model's thinking to its caller.
        """
        self._screen = screen
        self._unattended = unattended
        self._conversation = conversation
        self._replay = replay
        self._state = State()
        self.forget()

    def forget(self) -> None:
        """Start afresh, for another session."""
        self._outputs: dict[str, CommandOutput] = {}
        """Of each step that is running."""
        self._reply = self._streamed = self._field = self._last_step = self._asked = ""
        self._unfinished: str | None = None
        """The end of the reply, until its line or block is whole. None if no reply is being printed."""
        self._retry: Note | None = None

    def status(self) -> list[list[Span]]:
        """What is going on right now, for a terminal that can redraw it."""
        now, state, retry = time.time(), self._state, self._retry
        facts = [state.activity, *[f"{now - state.started:.0f} s"] * state.running]
        if retry and retry.retry_at and retry.retry_at > now:
            facts = [f"Trying again in {math.ceil(retry.retry_at - now)} s: {retry.text}"]
        elif state.running and state.usage.tokens:
            facts += [f"{tokens(state.usage.tokens)} tokens", dollars(state.usage.cost)]
        tail = (self._unfinished or "")[-LIVE_CHARACTERS:]
        said = (
            self._markdown(tail)
            if tail and self._is_markdown
            else self._screen.wrapped(0, (self._style, tail))
            if tail
            else []
        )
        lines: list[list[Span]] = [[line] for line in said[-LIVE_LINES:]]
        lines += ([("dim", f"  │ {output.latest}")] for output in self._outputs.values() if output.latest)
        return [*lines, [], [("cyan", _SPINNER[int(now * 5) % 4]), ("dim", " " + " · ".join(facts))]]

    def echo(self, task: str) -> None:
        """Print a task that was typed here. A conversation prints every task when its run starts."""
        if not self._conversation:
            self._screen.gap()
            self._screen.paragraph(task, "bold", ("cyan", "> "))

    def show(self, update: Update) -> None:
        self._state = update.state or self._state
        for each in update.removed:
            self._outputs.pop(each, None)
            if each == self._reply:
                self._end_reply()
        for item in update.items:
            # Whoever makes a decision is told how it went.
            if self._replay or not (isinstance(item, Note) and item.is_decision):
                self.show_item(item)
        for more in update.appended:
            self._append(more)

    def show_item(self, item: AnyItem) -> None:
        screen = self._screen
        match item:
            case Message() if self._conversation or not item.starts_run:
                lines = item.text.strip().split("\n")
                more = [f"… {count(len(lines) - LIVE_LINES, 'more line')}"] * (len(lines) > LIVE_LINES)
                screen.gap()
                screen.paragraph("\n".join(lines[:LIVE_LINES] + more), "bold", ("cyan", "> "))
                if item.attached:
                    screen.brief(("dim", f"  with {', '.join(item.attached)}"))
                if self._conversation:
                    screen.gap()
            case Reply(parent=""):
                self._reply = item.id
                if self._streamed != item.id:
                    self._append(Append(id=item.id, field="thinking", text=item.thinking))
                    self._append(Append(id=item.id, field="text", text=item.text))
                if not item.streaming:
                    self._end_reply()
            case Step():
                self._step(item)
            case Prompt():
                self._prompt(item)
            case Plan():
                self._title("Plan")
                for step in item.steps:
                    style: Style = "dim" if step.status == "done" else "plain"
                    screen.paragraph(step.text, style, _PLAN_MARKS[step.status])
            case Note(retry_at=float(at)):
                self._retry, wait = item, at - time.time()
                # A missing network ends the run after a few quick tries, and should be told only once.
                has_begun = self._last_step or self._streamed or self._state.usage.tokens
                if (wait >= 1 or has_begun) and not self._conversation:
                    when = f" in {duration(wait)}" if wait > 0 else ""
                    screen.paragraph(f"{item.text} Retrying{when}.", "yellow", ("yellow", "! "))
            case Note():
                screen.paragraph(item.text, _LEVELS[item.level])
            case Ending():
                style = _OUTCOMES.get(item.outcome, "yellow")
                screen.gap()
                if item.reason and item.outcome != "cancelled":
                    screen.paragraph(item.reason, style)
                if item.figures:
                    screen.print((style, item.title), ("dim", f" · {item.figures}"))

    def _append(self, more: Append) -> None:
        if more.id in self._outputs:
            self._outputs[more.id].add(more.text)
        elif more.text and more.id == self._reply and (more.field == "text" or not self._replay):
            if more.field != self._field:
                self._end_reply()
                self._field = more.field
            if self._unfinished is None:
                self._screen.gap()
            self._streamed = more.id
            text = (self._unfinished or "") + more.text
            if "\n" not in more.text:
                self._unfinished = text
            elif self._is_markdown:
                from galley.terminal.markdown import split_blocks

                *blocks, self._unfinished = split_blocks(text)
                for block in blocks:
                    self._print_reply(block)
            else:
                *lines, self._unfinished = text.split("\n")
                for line in lines:
                    self._print_reply(line.removesuffix("\r"))

    def _end_reply(self) -> None:
        if self._unfinished:
            self._print_reply(self._unfinished)
        self._unfinished = None

    def _markdown(self, text: str) -> list[Text]:
        from galley.terminal.markdown import Prose

        return list(itertools.dropwhile(lambda line: not line, self._screen.lines(Prose(text))))

    @property
    def _style(self) -> Style:
        return "dim" if self._field == "thinking" else "plain"

    @property
    def _is_markdown(self) -> bool:
        return self._conversation and self._field == "text"

    def _print_reply(self, text: str) -> None:
        if not self._is_markdown:
            self._screen.paragraph(text, self._style)
        elif lines := self._markdown(text):
            for line in lines:
                self._screen.print(line)
            self._screen.gap()

    def _title(self, title: str, *, of_helper: bool = False) -> None:
        verb, space, rest = title.partition(" ")
        if of_helper:
            self._screen.brief(("dim", f"  ↳ {title}"))
        else:
            self._screen.brief(("cyan", "● "), ("bold", verb), space + rest)

    def _step(self, step: Step) -> None:
        # Steps run side by side, and a result must not seem to belong to another.
        self._end_reply()
        if step.id not in self._outputs or (step.result and step.id != self._last_step):
            self._title(step.title, of_helper=bool(step.parent))
            self._last_step = step.id
        output = self._outputs.setdefault(
            step.id, CommandOutput(self._screen, 0 if self._conversation else FIRST_LINES)
        )
        if step.status == "running":
            return
        del self._outputs[step.id]
        # A check that ran ahead of its turn, or is in a log, had no live output.
        if step.tool == "check" and not (output.lines or output.latest):
            output.add(step.output)
        output.finish(BRIEF_LINES if self._conversation and step.status != "failed" else LAST_LINES)
        if step.status == "passed":
            self._screen.print(("green", f"  ✓ {step.result}"))
        elif step.error:
            self._screen.brief(("red", "  ✗ "), ("dim", step.error))
        elif step.result:
            self._screen.print(("red" if step.status == "failed" else "yellow", f"  ✗ {step.result}"))

    def _prompt(self, prompt: Prompt) -> None:
        screen = self._screen
        if prompt.waiting or prompt.id != self._asked:
            self._asked = prompt.id
            parts = (
                (prompt.subject, prompt.title) if prompt.kind == "plan" else (prompt.title, prompt.subject)
            )
            text = "\n\n".join(filter(None, (*parts, prompt.detail)))
            screen.gap()
            screen.paragraph(text, "bold" if prompt.free_text else "plain", ("yellow", "? "))
            for option in prompt.options if prompt.kind == "ask" else ():
                screen.paragraph(option.label, mark=("cyan", f"  {option.key} "))
        if prompt.waiting:
            return
        if prompt.answer is not None:
            screen.paragraph(prompt.answer, "bold", ("cyan", "> "))
        elif self._unattended and prompt.kind == "approval":
            screen.paragraph(
                "Denied, since nobody can be asked. --allow approves in advance.", "yellow", "  "
            )
        else:
            screen.paragraph(f"{prompt.result}.", "yellow", "  ")
