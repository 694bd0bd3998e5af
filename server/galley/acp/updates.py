"""A transcript's updates as ACP's session updates."""

from collections.abc import Callable, Iterator
from typing import Literal

from acp import schema

from galley.acp.outbox import SessionUpdate, remark, text_block, verbatim
from galley.app.items import AnyItem, Message, Note, Plan, Reply, State, Step, Update
from galley.app.wire import to_wire
from galley.events import PlanStep
from galley.text.display import one_line

SHOWN_CHARACTERS = 6000

_PLAN_STATUSES: dict[str, Literal["pending", "in_progress", "completed"]] = {
    "pending": "pending",
    "active": "in_progress",
    "done": "completed",
}


class Translator:
    def __init__(self, locate: Callable[[str], str | None]) -> None:
        """`locate` turns a tool's path into the client's."""
        self._locate = locate
        self._outputs: dict[str, str] = {}
        """The live output of each step that the client shows as running."""
        self._told_usage: tuple[int, float | None] = 0, 0.0

    def replay(self, snapshot: Update) -> Iterator[SessionUpdate]:
        """The updates that show a stored session. Unlike live ones, they include the user's messages."""
        for item in snapshot.items:
            if isinstance(item, Message):
                yield schema.UserMessageChunk(content=text_block(item.text))
            elif isinstance(item, Reply) and not item.parent:
                yield from (
                    _chunk(kind, text) for kind in ("thinking", "text") if (text := getattr(item, kind))
                )
            yield from self._item(item)
        yield from self._usage(snapshot.state)

    def updates(self, update: Update, items: dict[str, AnyItem]) -> Iterator[SessionUpdate]:
        for each in update.removed:
            if self._outputs.pop(each, None) is not None:
                yield schema.ToolCallProgress(tool_call_id=f"call-{each}", status="failed")
        for item in update.items:
            yield from self._item(item)
        for more in update.appended:
            if more.id in self._outputs:
                output = self._outputs[more.id] = (self._outputs[more.id] + more.text)[-SHOWN_CHARACTERS:]
                yield schema.ToolCallProgress(tool_call_id=f"call-{more.id}", content=[verbatim(output)])
            elif not items[more.id].parent:
                yield _chunk(more.field, more.text)
        yield from self._usage(update.state)

    def _item(self, item: AnyItem) -> Iterator[SessionUpdate]:
        match item:
            case Step():
                if item.id not in self._outputs:
                    yield self._started(item)
                if item.status != "running":
                    yield self._finished(item)
            case Plan():
                yield schema.AgentPlanUpdate(entries=[_plan_entry(step) for step in item.steps])
            case Note() if not item.is_decision:
                yield remark(f"{item.text} Retrying." if item.retry_at else item.text)

    def _started(self, step: Step) -> SessionUpdate:
        self._outputs[step.id] = ""
        given = step.input.get("path")
        path = self._locate(given) if isinstance(given, str) else None
        # Clients take an edit for a change to the real file.
        place = " (in the draft)" if step.kind in ("edit", "move", "delete") else ""
        return schema.ToolCallStart(
            tool_call_id=f"call-{step.id}",
            title=one_line(f"{'Helper: ' if step.parent else ''}{step.title}{place}", None),
            kind=step.kind,
            status="in_progress",
            locations=[schema.ToolCallLocation(path=path)] if path else [],
            raw_input=to_wire(step.input),
        )

    def _finished(self, step: Step) -> SessionUpdate:
        del self._outputs[step.id]
        output = step.output[-SHOWN_CHARACTERS:] if step.kind == "execute" else step.output[:SHOWN_CHARACTERS]
        return schema.ToolCallProgress(
            tool_call_id=f"call-{step.id}",
            status="completed" if step.status in ("done", "passed") else "failed",
            content=[verbatim(output)] if output else [],
        )

    def _usage(self, state: State | None) -> Iterator[SessionUpdate]:
        if state and (state.context_tokens, state.cost) != self._told_usage:
            self._told_usage = state.context_tokens, state.cost
            cost = None if state.cost is None else schema.Cost(amount=state.cost, currency="USD")
            yield schema.UsageUpdate(used=state.context_tokens, size=state.context_window, cost=cost)


def _chunk(field: str, text: str) -> SessionUpdate:
    kind = schema.AgentThoughtChunk if field == "thinking" else schema.AgentMessageChunk
    return kind(content=text_block(text))


def _plan_entry(step: PlanStep) -> schema.PlanEntry:
    return schema.PlanEntry(
        content=one_line(step.text, None), priority="medium", status=_PLAN_STATUSES[step.status]
    )
