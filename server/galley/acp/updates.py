"""Galley's events as session updates."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from acp import schema

from galley import events
from galley.acp.outbox import Update, new_call_id, remark, text_block, verbatim
from galley.app.wire import to_wire
from galley.insight.trace import runs_in
from galley.text.display import one_line

SHOWN_CHARACTERS = 6000

_KINDS: dict[str, schema.ToolKind] = {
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
_PLAN_STATUSES: dict[str, Literal["pending", "in_progress", "completed"]] = {
    "pending": "pending",
    "active": "in_progress",
    "done": "completed",
}
# The plan and the question that these cause are shown in their place.
_SELF_SHOWING = ("update_plan", "ask_user")


@dataclass
class _Running:
    """A call or a check as the client knows it."""

    id: str = field(default_factory=lambda: new_call_id("call"))
    output: str = ""


class Translator:
    def __init__(self, locate: Callable[[str], str | None], window: Callable[[str], int]) -> None:
        """`locate` turns a tool's path into the client's, and `window` gives a model's size in tokens."""
        self._locate = locate
        self._window = window
        self._unfinished: dict[tuple[str, str], _Running] = {}
        """By helper and id, since each helper's ids are its own."""
        self._spending = events.Usage()

    def count(self, event: events.Event) -> None:
        """The cost is the whole session's, so it includes what this client is not shown."""
        if isinstance(event, events.ReplyFinished | events.ReplyDropped | events.Compacted):
            self._spending += event.usage

    def replay(self, logged: Sequence[events.Event]) -> Iterator[Update]:
        """A log holds no deltas, and a reply's calls start before the reply is logged."""
        standing: list[events.Event] = []
        rewound = {run.id for run in runs_in(logged) if run.rewound}
        requested = 0
        for event in logged:
            if event.run in rewound:
                self.count(event)
            elif isinstance(event, events.ReplyFinished) and not event.helper:
                standing.insert(requested, event)
            else:
                standing.append(event)
                if isinstance(event, events.RequestStarted) and not event.helper:
                    requested = len(standing)
        for event in standing:
            match event:
                case events.RunStarted(task=text) | events.Steered(text=text):
                    yield schema.UserMessageChunk(content=text_block(text))
                case events.ReplyFinished() if not event.helper:
                    for block in event.content:
                        if block["type"] in ("text", "thinking"):
                            yield _chunk(block[block["type"]], thinking=block["type"] == "thinking")
            yield from self.updates(event)

    def updates(self, event: events.Event) -> Iterator[Update]:
        self.count(event)
        match event:
            case events.TextDelta() if not event.helper:
                yield _chunk(event.text, thinking=event.thinking)
            case events.ReplyFinished() if not event.helper:
                yield self._usage(event)
            case events.ReplyDropped() if event.retry_in is not None:
                yield remark(f"{event.reason} Retrying.")
            case events.ToolStarted() if event.name not in _SELF_SHOWING:
                yield self._tool_started(event)
            case events.CheckStarted():
                title = one_line(f"Check {event.command}", None)
                yield schema.ToolCallStart(
                    tool_call_id=self._start(event), title=title, kind="execute", status="in_progress"
                )
            case events.ToolOutput() if call := self._unfinished.get((event.helper, event.id)):
                call.output = (call.output + event.text)[-SHOWN_CHARACTERS:]
                yield schema.ToolCallProgress(tool_call_id=call.id, content=[verbatim(call.output)])
            case events.ToolFinished():
                cut = slice(-SHOWN_CHARACTERS, None) if event.name == "run_shell" else slice(SHOWN_CHARACTERS)
                yield from self._finished((event.helper, event.id), event.output[cut], failed=event.is_error)
            case events.CheckFinished() if event.configured:
                yield from self._finished((event.helper, event.id), event.output, failed=event.exit_code != 0)
            case events.PlanUpdated():
                yield schema.AgentPlanUpdate(entries=[_plan_entry(step) for step in event.steps])
            case events.Remembered():
                yield remark(
                    f"Remembered {event.key}: {event.value}" if event.value else f"Forgot {event.key}."
                )
            case events.Compacted():
                yield remark("Summarised the conversation so far, to make room.")
            case events.Notice():
                yield remark(event.text)
            case events.RunFinished():
                yield from self.stopped()

    def stopped(self) -> Iterator[Update]:
        """Nothing may go on spinning in the client."""
        for key in list(self._unfinished):
            yield from self._finished(key, "Stopped before it finished.", failed=True)

    def _start(self, event: events.ToolStarted | events.CheckStarted) -> str:
        call = self._unfinished[event.helper, event.id] = _Running()
        return call.id

    def _tool_started(self, event: events.ToolStarted) -> Update:
        given = event.input.get("path")
        path = self._locate(given) if isinstance(given, str) else None
        kind = _KINDS.get(event.name, "other")
        # Clients take an edit for a change to the real file.
        place = " (in the draft)" if kind in ("edit", "move", "delete") else ""
        return schema.ToolCallStart(
            tool_call_id=self._start(event),
            title=one_line(f"{'Helper: ' if event.helper else ''}{event.title}{place}", None),
            kind=kind,
            status="in_progress",
            locations=[schema.ToolCallLocation(path=path)] if path else [],
            raw_input=to_wire(event.input),
        )

    def _finished(self, key: tuple[str, str], output: str, *, failed: bool) -> Iterator[Update]:
        if call := self._unfinished.pop(key, None):
            content = [verbatim(output)] if output else []
            yield schema.ToolCallProgress(
                tool_call_id=call.id, status="failed" if failed else "completed", content=content
            )

    def _usage(self, event: events.ReplyFinished) -> Update:
        dollars = self._spending.cost
        cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
        return schema.UsageUpdate(used=event.usage.tokens, size=self._window(event.model), cost=cost)


def _chunk(text: str, *, thinking: bool) -> Update:
    return (schema.AgentThoughtChunk if thinking else schema.AgentMessageChunk)(content=text_block(text))


def _plan_entry(step: events.PlanStep) -> schema.PlanEntry:
    return schema.PlanEntry(
        content=one_line(step.text, None), priority="medium", status=_PLAN_STATUSES[step.status]
    )
