"""The words for steps, questions, decisions and endings, as every front shows them."""

from collections.abc import Callable
from typing import Literal

from msgspec.structs import replace

from galley import events
from galley.app.items import Ending, Note, Option, Prompt, State, Step, StepKind
from galley.text.format import count, duration, spending

NAMED_PATHS = 3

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
_ENDINGS: dict[events.Outcome, str] = {
    "done": "Done",
    "limit": "Reached a limit",
    "stuck": "Stuck",
    "cancelled": "Cancelled",
    "failed": "Failed",
}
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


def step(event: events.ToolStarted | events.CheckStarted) -> Step:
    if isinstance(event, events.CheckStarted):
        command = event.command
        return Step(tool="check", kind="execute", title=f"Check {command}", input={"command": command})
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
        options=options,
        free_text=hints.get(event.kind, ""),
    )


def answered(prompt: Prompt, answer: str | None) -> Prompt:
    known = _OPTIONS.get((prompt.kind, answer or ""))
    result = "Not answered" if answer is None else known[3] if known else f"You answered: {answer}"
    return replace(prompt, waiting=False, answer=answer, result=result)


def decision(
    event: events.Applied | events.Reverted | events.Discarded, display: Callable[[str], str]
) -> Note:
    paths = dict.fromkeys(event.paths)
    files = ", ".join(map(display, paths)) if len(paths) <= NAMED_PATHS else count(len(paths), "file")
    if isinstance(event, events.Reverted):
        return Note(topic="revert", text=f"You reverted {files}")
    hunks = f"{count(len(event.hunks), 'hunk')} in {files}"
    if isinstance(event, events.Applied):
        return Note(topic="accept", text=f"You accepted {hunks}")
    return Note(
        topic="discard", text=f"You discarded {hunks}" + (f": {event.reason}" if event.reason else "")
    )


def ending(event: events.RunFinished, state: State) -> Ending:
    figures = [count(event.steps, "step"), duration(event.time - state.started)]
    figures += [spending(event.usage)] if event.usage.tokens else []
    return Ending(
        outcome=event.outcome,
        title=_ENDINGS[event.outcome],
        reason=event.reason,
        figures=" · ".join(figures) if event.usage.tokens or event.outcome != "failed" else "",
        mode=state.mode,
        needs_key=event.outcome == "failed" and "ANTHROPIC_API_KEY" in event.reason,
    )
