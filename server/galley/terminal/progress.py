"""A transcript's updates as lines on a terminal. A line that has been printed is never changed."""

import time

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
from galley.terminal.command_output import CommandOutput
from galley.terminal.screen import Screen, Span, Style
from galley.text.format import dollars, duration, tokens

LIVE_LINES = 10

_SPINNER = "|/-\\"
_PLAN_MARKS: dict[str, tuple[Style, str]] = {
    "done": ("green", "  ✓ "),
    "active": ("cyan", "  ▸ "),
    "pending": ("dim", "  ○ "),
}
_LEVELS: dict[str, Style] = {"info": "dim", "warning": "yellow", "error": "red"}
_OUTCOMES: dict[Outcome, Style] = {"done": "green", "failed": "red"}


class Progress:
    def __init__(self, screen: Screen, *, unattended: bool = False) -> None:
        self._screen = screen
        self._unattended = unattended
        self._state = State()
        self._outputs: dict[str, CommandOutput] = {}
        """Of each step that is running."""
        self._reply = self._streamed = self._last_step = ""
        self._unfinished: str | None = None
        """The reply's last line, until it is whole. None if no reply is being printed."""

    def status(self) -> list[list[Span]]:
        """What is going on right now, for a terminal that can redraw it."""
        now, state = time.time(), self._state
        facts = [state.activity, *[f"{now - state.started:.0f} s"] * state.running]
        if state.running and state.usage.tokens:
            facts += [f"{tokens(state.usage.tokens)} tokens", dollars(state.usage.cost)]
        latest: list[list[Span]] = [
            [("dim", f"  │ {output.latest}")] for output in self._outputs.values() if output.latest
        ]
        said = self._screen.wrapped(self._unfinished, 0)[-LIVE_LINES:] if self._unfinished else []
        latest[:0] = ([line] for line in said)
        return [*latest, [], [("cyan", _SPINNER[int(now * 5) % 4]), ("dim", " " + " · ".join(facts))]]

    def show(self, update: Update) -> None:
        self._state = update.state or self._state
        for each in update.removed:
            self._outputs.pop(each, None)
            if each == self._reply:
                self._end_reply()
        for item in update.items:
            self.show_item(item)
        for more in update.appended:
            self._append(more)

    def show_item(self, item: AnyItem) -> None:
        screen = self._screen
        match item:
            case Message(starts_run=False):
                screen.gap()
                screen.paragraph(item.text, "bold", ("cyan", "> "))
            case Reply(parent=""):
                self._reply = item.id
                if item.text and self._streamed != item.id:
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
                # A missing network ends the run after a few quick tries, and should be told only once.
                if (
                    (wait := at - time.time()) >= 1
                    or self._last_step
                    or self._streamed
                    or self._state.usage.tokens
                ):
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
        elif more.field == "text" and more.id == self._reply:
            if self._unfinished is None:
                self._screen.gap()
            self._streamed = more.id
            *lines, self._unfinished = ((self._unfinished or "") + more.text).split("\n")
            for line in lines:
                self._screen.paragraph(line.removesuffix("\r"))

    def _end_reply(self) -> None:
        if self._unfinished:
            self._screen.paragraph(self._unfinished)
        self._unfinished = None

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
        output = self._outputs.setdefault(step.id, CommandOutput(self._screen))
        if step.status == "running":
            return
        del self._outputs[step.id]
        # A check that ran ahead of its turn, or is in a log, had no live output.
        if step.tool == "check" and not (output.lines or output.latest):
            output.add(step.output)
        output.finish()
        if step.status == "passed":
            self._screen.print(("green", f"  ✓ {step.result}"))
        elif step.error:
            self._screen.brief(("red", "  ✗ "), ("dim", step.error))
        elif step.result:
            self._screen.print(("red" if step.status == "failed" else "yellow", f"  ✗ {step.result}"))

    def _prompt(self, prompt: Prompt) -> None:
        screen = self._screen
        if prompt.waiting:
            parts = (
                (prompt.subject, prompt.title) if prompt.kind == "plan" else (prompt.title, prompt.subject)
            )
            text = "\n\n".join(filter(None, (*parts, prompt.detail)))
            screen.gap()
            screen.paragraph(text, "bold" if prompt.free_text else "plain", ("yellow", "? "))
            for option in prompt.options if prompt.kind == "ask" else ():
                screen.paragraph(option.label, mark=("cyan", f"  {option.key} "))
        elif prompt.answer is not None:
            screen.paragraph(prompt.answer, "bold", ("cyan", "> "))
        elif self._unattended and prompt.kind == "approval":
            screen.paragraph(
                "Denied, since nobody can be asked. --allow approves in advance.", "yellow", "  "
            )
        else:
            screen.paragraph(f"{prompt.result}.", "yellow", "  ")
