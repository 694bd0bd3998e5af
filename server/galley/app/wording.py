"""The words for steps, questions, decisions and endings, as every front shows them."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from msgspec.structs import replace

from galley import events
from galley.app.items import Ending, Note, Option, Prompt, State, Step, StepKind
from galley.text.format import count, duration, spending

NAMED_PATHS = 3
INTERRUPTED = "Galley stopped during this run. The draft is kept, and you can continue."
CLOSED = "The editor or terminal closed, or restarted Galley. The draft is kept, and you can continue."

Decision = events.Applied | events.Reverted | events.Discarded

_STEP_KINDS: dict[str, StepKind] = {
    "read_file": "read",
    "search": "search",
    "code_info": "search",
    "recall": "search",
    "edit_file": "edit",
    "write_file": "edit",
    "rename_symbol": "edit",
    "move_file": "move",
    "delete_file": "delete",
    "run_shell": "execute",
    "http_get": "fetch",
    "delegate": "think",
}
_ENDINGS = {"limit": "Reached a limit"}
_ADVICE = re.compile(r"(: (check|set)|\. Continue it, or raise) (ANTHROPIC_API_KEY|`(?P<setting>\w+)`).*")
_HEADINGS: dict[events.QuestionKind, str] = {
    "approval": "Approval needed",
    "review": "Review first?",
    "plan": "Plan ready",
    "ask": "Question",
}
# For each kind of question and each answer: its label, its key, its effect, and the words once it is chosen.
_OPTIONS: dict[tuple[str, str], tuple[str, str, Literal["once", "lasting", "refusal"], str]] = {
    ("approval", "allow"): ("Allow once", "y", "once", "Allowed once"),
    ("approval", "session"): ("Allow in this session", "s", "lasting", "Allowed for this session"),
    ("approval", "always"): ("Always allow", "a", "lasting", "Always allowed"),
    ("approval", "deny"): ("Deny", "n", "refusal", "Denied"),
    ("review", "allow"): ("Go on", "y", "once", "Went on"),
    ("review", "deny"): ("Call it off", "n", "refusal", "Called off"),
    ("plan", "approve"): ("Carry it out", "y", "once", "Plan approved"),
    ("plan", "reject"): ("Reject", "n", "refusal", "Plan rejected"),
}


def step(event: events.ToolStarted | events.CheckStarted | events.SetupStarted) -> Step:
    if not isinstance(event, events.ToolStarted):
        command = event.command
        tool, verb = ("check", "Check") if isinstance(event, events.CheckStarted) else ("setup", "Set up:")
        return Step(tool=tool, kind="execute", title=f"{verb} {command}", input={"command": command})
    kind = _STEP_KINDS.get(event.name, "other")
    return Step(tool=event.name, kind=kind, title=event.title, input=event.input)


def prompt(event: events.Question, said: str) -> Prompt:
    """`said` is the model's last reply. A plan that only repeats it is left out."""
    options = []
    for number, value in enumerate(event.options, 1):
        label, key, effect, _ = _OPTIONS.get((event.kind, value), (value, str(number), "once", ""))
        options.append(Option(value=value, label=label, key=key, effect=effect))
    hints = {"plan": "Say what to change", "ask": "Answer in your own words" if options else "Your answer"}
    return Prompt(
        id=event.id,
        question=event.id,
        kind=event.kind,
        heading=_HEADINGS[event.kind],
        title=event.title or event.text,
        subject="" if event.kind == "plan" and event.subject == said.strip() else event.subject,
        detail=event.detail,
        offers_review=event.offers_review or event.kind == "review",
        options=options,
        free_text=hints.get(event.kind, ""),
    )


def answered(prompt: Prompt, answer: str | None) -> Prompt:
    known = _OPTIONS.get((prompt.kind, answer or ""))
    result = "Not answered" if answer is None else known[3] if known else f"You answered: {answer}"
    return replace(prompt, waiting=False, answer=answer, result=result)


@dataclass
class Tally:
    """The files and hunks of one accept, revert or discard. `name` is the id of its note."""

    name: str
    paths: set[str] = field(default_factory=set)
    hunks: int = 0
    in_part: bool = False

    def add(self, event: Decision, display: Callable[[str], str]) -> Note:
        self.paths.update(event.paths)
        named = sorted(map(display, self.paths)) if len(self.paths) <= NAMED_PATHS else []
        files = ", ".join(named) or count(len(self.paths), "file")
        note = partial(Note, id=self.name, paths=named)
        if isinstance(event, events.Reverted):
            self.in_part |= event.in_part
            if self.in_part:
                text = f"You reverted {files} in part: where you have changed the same lines since, your text stays"
                return note(topic="revert", text=text, level="warning")
            return note(topic="revert", text=f"You reverted {files}")
        self.hunks += len(event.hunks)
        hunks = f"{count(self.hunks, 'hunk')} in {files}"
        if isinstance(event, events.Applied):
            return note(topic="accept", text=f"You accepted {hunks}")
        return note(topic="discard", text=f"You discarded {hunks}. {event.reason}".strip())


def ending(event: events.RunFinished, state: State) -> Ending:
    figures = [count(event.steps, "step"), duration(event.time - state.started)]
    figures += [spending(event.usage)] if event.usage.tokens else []
    advice = _ADVICE.search(event.reason)
    return Ending(
        setting=(advice and advice["setting"]) or "",
        problem=f"{event.reason[: advice.start()]}." if advice else event.reason,
        outcome=event.outcome,
        title="Interrupted" if event.interrupted else _ENDINGS.get(event.outcome, event.outcome.capitalize()),
        reason=event.reason,
        figures=" · ".join(figures) if event.usage.tokens or event.outcome != "failed" else "",
        mode=state.mode,
        needs_key=event.outcome == "failed" and "ANTHROPIC_API_KEY" in event.reason,
    )
