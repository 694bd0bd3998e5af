"""A session's events as lines for a person, live or from its log."""

import time

from galley import events
from galley.checks.verdict import scope_of
from galley.terminal.command_output import CommandOutput
from galley.terminal.screen import Screen, Span, Style
from galley.text.format import count, dollars, duration, spending, tokens

_SPINNER = "|/-\\"
_PLAN_MARKS: dict[str, tuple[Style, str]] = {
    "done": ("green", "  ✓ "),
    "active": ("cyan", "  ▸ "),
    "pending": ("dim", "  ○ "),
}
_NOTICE_STYLES: dict[str, Style] = {"info": "dim", "warning": "yellow", "error": "red"}
_ENDINGS: dict[events.Outcome, tuple[Style, str]] = {
    "done": ("green", "Done"),
    "limit": ("yellow", "Reached a limit"),
    "stuck": ("yellow", "Stuck"),
    "cancelled": ("yellow", "Cancelled"),
    "failed": ("red", "Failed"),
}
# These tools cause an event of their own, which says more than their title.
_SELF_SHOWING = ("update_plan", "ask_user", "remember")


class Progress:
    def __init__(self, screen: Screen, *, unattended: bool = False) -> None:
        self._screen = screen
        self._unattended = unattended
        self._outputs: dict[str, CommandOutput] = {}
        self._questions: dict[str, events.Question] = {}
        self._titles: dict[str, str] = {}
        self._last_call = self._last_check = ""
        self._activity = "Working"
        self._started = time.time()
        self._usage = events.Usage()
        self._streamed = False
        self._has_answered = False

    def status(self) -> list[list[Span]]:
        """What is going on right now, for a terminal that can redraw it."""
        now = time.time()
        facts = [self._activity, f"{now - self._started:.0f} s"]
        if self._usage.tokens:
            facts += [f"{tokens(self._usage.tokens)} tokens", dollars(self._usage.cost)]
        latest: list[list[Span]] = [
            [("dim", f"  │ {output.latest}")] for output in self._outputs.values() if output.latest
        ]
        return [*latest, [], [("cyan", _SPINNER[int(now * 5) % 4]), ("dim", " " + " · ".join(facts))]]

    def show(self, event: events.Event) -> None:
        screen = self._screen
        match event:
            case events.RunStarted():
                self._started, self._usage = event.time, events.Usage()
            case events.RequestStarted():
                self._activity = "A helper is working" if event.helper else "Waiting for the model"
            case events.TextDelta() if not event.helper:
                self._activity = "Thinking" if event.thinking else "Writing"
                if not event.thinking:
                    self._say(event.text)
            case events.ReplyFinished():
                self._reply_finished(event)
            case events.ReplyDropped():
                self._reply_dropped(event)
            case events.ToolStarted():
                self._has_answered = True
                self._titles[event.id] = event.title
                if event.name == "ask_user":
                    self._last_call = event.id
                elif event.name not in _SELF_SHOWING:
                    self._activity = "Running a command" if event.name == "run_shell" else "Working"
                    self._step(event.title, helper=bool(event.helper))
                    self._last_call = event.id
            case events.ToolOutput():
                self._outputs.setdefault(event.id, CommandOutput(screen)).add(event.text)
            case events.ToolFinished():
                self._tool_finished(event)
            case events.CheckStarted():
                self._activity, self._last_check = "Checking", event.id
                self._step(f"Check {event.command}")
            case events.CheckFinished():
                self._check_finished(event)
            case events.Question():
                self._questions[event.id] = event
                self._question(event)
            case events.QuestionAnswered():
                self._answered(self._questions.pop(event.id, None), event.answer)
            case events.Steered():
                screen.gap()
                screen.paragraph(event.text, "bold", ("cyan", "> "))
            case events.PlanUpdated():
                self._step("Plan")
                for step in event.steps:
                    screen.paragraph(
                        step.text, "dim" if step.status == "done" else "plain", _PLAN_MARKS[step.status]
                    )
            case events.Remembered():
                text = f"Remembered {event.key}: {event.value}" if event.value else f"Forgot {event.key}"
                screen.paragraph(text, mark=("cyan", "● "))
            case events.Compacted():
                before, after = tokens(event.tokens_before), tokens(event.tokens_after)
                self._step(f"Summarised the conversation: {before} tokens became {after}")
            case events.Notice():
                screen.paragraph(event.text, _NOTICE_STYLES[event.level])
            case events.RunFinished():
                self._run_finished(event)

    def _say(self, text: str) -> None:
        if not self._streamed:
            self._streamed = self._has_answered = True
            self._screen.gap()
        self._screen.flow(text)

    def _step(self, title: str, *, helper: bool = False) -> None:
        verb, space, rest = title.partition(" ")
        if helper:
            self._screen.brief(("dim", f"  ↳ {title}"))
        else:
            self._screen.brief(("cyan", "● "), ("bold", verb), space + rest)

    def _reply_finished(self, event: events.ReplyFinished) -> None:
        self._usage = event.total
        if event.helper:
            return
        # A log holds no deltas.
        texts = [block["text"] for block in event.content if block["type"] == "text"]
        if texts and not self._streamed:
            self._say("\n".join(texts))
        self._screen.end_line()
        self._streamed = False

    def _reply_dropped(self, event: events.ReplyDropped) -> None:
        # Without a retry the run ends, and its own reason follows.
        if event.retry_in is not None:
            self._activity = "Waiting to retry"
            # A missing network ends it after a few quick tries, and should be told only once.
            if self._has_answered or event.retry_in >= 1:
                when = f" in {duration(event.retry_in)}" if event.retry_in else ""
                self._screen.paragraph(f"{event.reason} Retrying{when}.", "yellow", ("yellow", "! "))
        self._streamed = self._streamed and bool(event.helper)

    def _tool_finished(self, event: events.ToolFinished) -> None:
        if output := self._outputs.pop(event.id, None):
            output.finish()
        title = self._titles.pop(event.id, "")
        if event.is_error:
            # Calls run side by side, and an error must not seem to belong to another.
            if event.id != self._last_call:
                self._step(title, helper=bool(event.helper))
            self._last_call = ""
            self._screen.brief(("red", "  ✗ "), ("dim", event.output.strip().partition("\n")[0][:500]))

    def _check_finished(self, event: events.CheckFinished) -> None:
        if event.configured and event.id != self._last_check:
            self._step(f"Check {event.command}")
            self._screen.print(("green", "  ✓ passed when the agent ran it, on the same content"))
            return
        output = self._outputs.pop(event.id, None) or CommandOutput(self._screen)
        # A check that ran ahead of its turn, or is in a log, had no live output.
        if not (output.lines or output.latest) and (event.configured or event.exit_code is not None):
            output.add(event.output)
        output.finish()
        scope = scope_of(event.hunks)
        if event.exit_code:
            self._screen.print(("red", f"  ✗ exit status {event.exit_code}{scope}"))
        elif event.exit_code == 0 and event.configured:
            self._screen.print(("green", f"  ✓ passed{scope}"))
        elif event.configured:
            self._screen.print(("yellow", f"  ✗ no result{scope}"))

    def _question(self, event: events.Question) -> None:
        # The plan itself has just been streamed.
        text = event.text.rpartition("\n\n")[2] if event.kind == "plan" else event.text
        self._screen.gap()
        self._screen.paragraph(text, "bold" if event.kind in ("ask", "plan") else "plain", ("yellow", "? "))
        if event.kind == "ask":
            for number, option in enumerate(event.options, 1):
                self._screen.paragraph(option, mark=("cyan", f"  {number} "))

    def _answered(self, question: events.Question | None, answer: str | None) -> None:
        if answer is not None:
            self._screen.paragraph(answer, "bold", ("cyan", "> "))
        elif self._unattended and question and question.kind == "approval":
            self._screen.paragraph(
                "Denied, since nobody can be asked. --allow approves in advance.", "yellow", "  "
            )
        else:
            self._screen.paragraph("Not answered.", "yellow", "  ")

    def _run_finished(self, event: events.RunFinished) -> None:
        screen, (style, ending) = self._screen, _ENDINGS[event.outcome]
        self._outputs.clear()
        self._streamed = False
        screen.gap()
        if event.reason and event.outcome != "cancelled":
            screen.paragraph(event.reason, style)
        if event.usage.tokens or event.outcome != "failed":
            facts = [count(event.steps, "step"), duration(event.time - self._started)]
            facts += [spending(event.usage)] if event.usage.tokens else []
            screen.print((style, ending), ("dim", "".join(f" · {fact}" for fact in facts)))
