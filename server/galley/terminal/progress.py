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
        self._helpers_replies: set[str] = set()
        self._streaming = self._last_step = ""

    def status(self) -> list[list[Span]]:
        """What is going on right now, for a terminal that can redraw it."""
        now, state = time.time(), self._state
        facts = [state.activity, *[f"{now - state.started:.0f} s"] * state.running]
        if state.running and state.usage.tokens:
            facts += [f"{tokens(state.usage.tokens)} tokens", dollars(state.usage.cost)]
        latest: list[list[Span]] = [
            [("dim", f"  │ {output.latest}")] for output in self._outputs.values() if output.latest
        ]
        return [*latest, [], [("cyan", _SPINNER[int(now * 5) % 4]), ("dim", " " + " · ".join(facts))]]

    def show(self, update: Update) -> None:
        self._state = update.state or self._state
        for each in update.removed:
            self._outputs.pop(each, None)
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
            case Reply() if item.parent:
                self._helpers_replies.add(item.id)
            case Reply(streaming=False):
                if item.text and self._streaming != item.id:
                    self._append(Append(id=item.id, field="text", text=item.text))
                screen.end_line()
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
                if (wait := at - time.time()) >= 1 or self._state.usage.tokens:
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
        elif more.field == "text" and more.id not in self._helpers_replies:
            if self._streaming != more.id:
                self._streaming = more.id
                self._screen.gap()
            self._screen.flow(more.text)

    def _title(self, title: str, *, of_helper: bool = False) -> None:
        verb, space, rest = title.partition(" ")
        if of_helper:
            self._screen.brief(("dim", f"  ↳ {title}"))
        else:
            self._screen.brief(("cyan", "● "), ("bold", verb), space + rest)

    def _step(self, step: Step) -> None:
        # Steps run side by side, and a result must not seem to belong to another.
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
