"""Galley's events as session updates."""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal

from acp import schema

from galley import events
from galley.acp.outbox import Update, one_line, remark, text_block, verbatim
from galley.app.wire import to_wire
from galley.insight.trace import runs_in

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


class Translator:
    def __init__(self, locate: Callable[[str], str | None], window: Callable[[str], int]) -> None:
        """`locate` turns a tool's path into the client's, and `window` gives a model's size in tokens."""
        self._locate = locate
        self._window = window
        self._unfinished: dict[str, str] = {}
        """Each call or check that the client knows as running, with its output so far."""
        self._spending = events.Usage()

    def replay(self, logged: Sequence[events.Event]) -> Iterator[Update]:
        """A log holds no deltas, and a reply's calls start before the reply is logged."""
        standing: list[events.Event] = []
        rewound = {run.id for run in runs_in(logged) if run.rewound}
        requested = 0
        for event in logged:
            if event.run in rewound:
                continue
            if isinstance(event, events.ReplyFinished) and not event.helper:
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
        if isinstance(event, events.ReplyFinished | events.ReplyDropped | events.Compacted):
            self._spending += event.usage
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
                self._unfinished[event.id] = ""
                title = one_line(f"Check {event.command}")
                yield schema.ToolCallStart(
                    tool_call_id=event.id, title=title, kind="execute", status="in_progress"
                )
            case events.ToolOutput() if event.id in self._unfinished:
                output = self._unfinished[event.id] = (self._unfinished[event.id] + event.text)[
                    -SHOWN_CHARACTERS:
                ]
                yield schema.ToolCallProgress(tool_call_id=event.id, content=[verbatim(output)])
            case events.ToolFinished():
                cut = slice(-SHOWN_CHARACTERS, None) if event.name == "run_shell" else slice(SHOWN_CHARACTERS)
                yield from self._finished(event.id, event.output[cut], failed=event.is_error)
            case events.CheckFinished() if event.configured:
                yield from self._finished(event.id, event.output, failed=event.exit_code != 0)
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
        for call_id in list(self._unfinished):
            yield from self._finished(call_id, "Stopped before it finished.", failed=True)

    def _tool_started(self, event: events.ToolStarted) -> Update:
        self._unfinished[event.id] = ""
        given = event.input.get("path")
        path = self._locate(given) if isinstance(given, str) else None
        kind = _KINDS.get(event.name, "other")
        # Clients take an edit for a change to the real file.
        place = " (in the draft)" if kind in ("edit", "move", "delete") else ""
        return schema.ToolCallStart(
            tool_call_id=event.id,
            title=one_line(f"{'Helper: ' if event.helper else ''}{event.title}{place}"),
            kind=kind,
            status="in_progress",
            locations=[schema.ToolCallLocation(path=path)] if path else [],
            raw_input=to_wire(event.input),
        )

    def _finished(self, call_id: str, output: str, *, failed: bool) -> Iterator[Update]:
        if self._unfinished.pop(call_id, None) is not None:
            content = [verbatim(output)] if output else []
            yield schema.ToolCallProgress(
                tool_call_id=call_id, status="failed" if failed else "completed", content=content
            )

    def _usage(self, event: events.ReplyFinished) -> Update:
        dollars = self._spending.cost
        cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
        return schema.UsageUpdate(used=event.usage.tokens, size=self._window(event.model), cost=cost)


def _chunk(text: str, *, thinking: bool) -> Update:
    return (schema.AgentThoughtChunk if thinking else schema.AgentMessageChunk)(content=text_block(text))


def _plan_entry(step: events.PlanStep) -> schema.PlanEntry:
    return schema.PlanEntry(
        content=one_line(step.text), priority="medium", status=_PLAN_STATUSES[step.status]
    )
