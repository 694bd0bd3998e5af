"""A session's events folded into the items that every front shows.

To show a new event, add a case to `Transcript._fold`. The fronts need no change.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from galley import events
from galley.app import wording
from galley.app.items import (
    AnyItem,
    Append,
    Message,
    Note,
    Plan,
    Prompt,
    Reply,
    State,
    Step,
    Update,
)
from galley.checks.verdict import result_in_words
from galley.checks.verdict_tests import comparison_note
from galley.text.display import one_line
from galley.text.format import tokens

OUTPUT_CHARACTERS = 20_000
"""How much of a step's output is kept: the end of a command's, and the start of any other."""

# These tools cause an item of their own, so their step is shown only if it fails.
_SELF_SHOWING = ("update_plan", "ask_user", "remember", "finish")

_Item = TypeVar("_Item", bound=AnyItem)


class Transcript:
    def __init__(self, session: str, display: Callable[[str], str]) -> None:
        """`display` turns an absolute path into the one that the user knows."""
        self.items: dict[str, AnyItem] = {}
        self.state = State()
        self._display = display
        self._update = Update(session=session, seq=0)
        self._event = events.Event()
        self._count = 0
        self._replies: dict[str, Reply] = {}
        """The reply in mid-stream of the agent, under "", and of each helper."""
        self._steps: dict[tuple[str, str], Step] = {}
        """The unfinished ones, by helper and call, since each helper's call ids are its own."""
        self._refused = False
        """True from a question that was refused or not answered until its step has ended, which is at once."""
        self._tally = wording.Tally("")

    @property
    def waiting(self) -> list[Prompt]:
        """The questions that have no answer yet."""
        return [item for item in self.items.values() if isinstance(item, Prompt) and item.waiting]

    def snapshot(self) -> Update:
        """Everything so far, for a front that comes late."""
        session, seq = self._update.session, self._update.seq
        return Update(session=session, seq=seq, items=list(self.items.values()), state=self.state)

    def add(self, event: events.Event) -> Update | None:
        """Take in the next event. The result is what that changed, if anything."""
        self._event, before = event, self.state
        update = self._update = Update(session=self._update.session, seq=event.seq)
        self._fold(event)
        update.state = None if self.state == before else self.state
        return update if update.removed or update.items or update.appended or update.state else None

    def _fold(self, event: events.Event) -> None:
        match event:
            case events.RunStarted():
                for prompt in self.waiting:
                    self._put(wording.answered(prompt, None))
                label = "" if event.mode == "edit" else event.mode.capitalize()
                self._put(Message(text=event.task, attached=event.attached, label=label, starts_run=True))
                plan = self.state.plan if any(step.status != "done" for step in self.state.plan) else []
                self._set(running=True, mode=event.mode, model=event.model, effort=event.effort, plan=plan)
                self._set(busy=True, activity="Starting", started=event.time, usage=events.Usage())
            case events.Steered():
                self._put(
                    Message(text=event.text, attached=event.attached, label="Steering", starts_run=False)
                )
            case events.ModeChanged():
                self._set(mode=event.mode)
            case events.SettingsChosen():
                self._set(model=event.model, effort=event.effort, mode=event.mode)
            case events.RunFinished():
                self._stop_all()
                last = next(reversed(self.items.values()), None)
                if event.interrupted and isinstance(last, Prompt) and last.kind == "plan" and not last.answer:
                    # It can still be answered, which then starts a run.
                    self._put(replace(last, waiting=True, result=""))
                ending = self._put(wording.ending(event, self.state))
                self._set(running=False, busy=False, activity=event.reason or ending.title, usage=event.usage)
            case events.Rewound():
                self._rewind(event.to)
            case events.RequestStarted():
                self._replies[event.helper] = self._put(Reply())
                self._set(activity="A helper is working" if event.helper else "Waiting for the model")
                self._set(context_window=self.state.context_window if event.helper else event.context_window)
            case events.TextDelta() if reply := self._replies.get(event.helper):
                self._remove([self._retry_id()])
                self._append(
                    Append(id=reply.id, field="thinking" if event.thinking else "text", text=event.text)
                )
                if not event.helper:
                    self._set(activity="Thinking" if event.thinking else "Writing")
            case events.ReplyProgress() if not event.helper:
                self._remove([self._retry_id()])
                size = f"{event.characters / 1000:.0f} kB"
                self._set(activity=f"Writing a call to {event.tool} ({size})" if event.tool else "Thinking")
            case events.ReplyFinished():
                self._reply_finished(event)
            case events.ReplyDropped():
                self._reply_dropped(event)
            case events.Compacted():
                sizes = f"{tokens(event.tokens_before)} tokens became {tokens(event.tokens_after)}"
                self._put(Note(topic="summary", text=f"Summarised the conversation: {sizes}"))
                self._spend(event.usage, context_tokens=event.tokens_after)
            case events.ToolStarted() | events.CheckStarted() | events.SetupStarted():
                step = wording.step(event)
                self._steps[event.helper, event.id] = step if step.tool in _SELF_SHOWING else self._put(step)
                self._set(activity=step.title)
            case events.ToolOutput() if running := self._steps.get((event.helper, event.id)):
                self._append(Append(id=running.id, field="output", text=event.text))
            case events.ToolFinished():
                self._tool_finished(event)
            case events.CheckFinished():
                self._check_finished(event)
            case events.SetupFinished() if running := self._steps.pop(("", event.id), None):
                step = replace(running, output=event.output, status="done")
                result = "no result" if event.exit_code is None else f"exit status {event.exit_code}"
                self._put(
                    step
                    if event.exit_code == 0
                    else self._unsuccessful(step, result, cancelled=event.cancelled)
                )
            case events.RoundStarted():
                self._set(busy=True, activity=event.activity)
            case events.RoundFinished():
                self._set(busy=self.state.running)
            case events.Compared() if words := comparison_note(event.comparison):
                is_bad = event.comparison.weakened or event.comparison.originals_fail
                last = next(reversed(self.items.values()), None)
                # Two checks that run the same tests find the same.
                if not (isinstance(last, Note) and last.text == words):
                    self._put(Note(topic="tests", text=words, level="warning" if is_bad else "info"))
            case events.Reported():
                self._put(Reply(text=event.text, streaming=False))
            case events.Question():
                replies = (item for item in reversed(self.items.values()) if isinstance(item, Reply))
                self._put(wording.prompt(event, said=next(replies, Reply()).text))
                self._set(activity="Waiting for your answer")
            case events.QuestionAnswered() if isinstance(asked := self.items.get(event.id), Prompt):
                self._put(wording.answered(asked, event.answer))
                self._refused = event.answer is None or (event.answer == "deny" and not asked.free_text)
                self._set(activity="Going on")
            case events.PlanUpdated():
                self._put(Plan(steps=event.steps))
                self._set(plan=event.steps)
            case events.Remembered():
                text = f"Remembered {event.key}: {event.value}" if event.value else f"Forgot {event.key}"
                self._put(Note(topic="memory", text=text))
            case events.JobChanged():
                self._job_changed(event)
            case events.Notice():
                self._put(Note(topic="notice", text=event.text, level=event.level))
            case events.Applied() | events.Reverted() | events.Discarded():
                self._decided(event)
            case events.DiscardUndone() if event.paths:
                self._put(Note(topic="discard", text="You brought back what you had discarded"))

    def _reply_finished(self, event: events.ReplyFinished) -> None:
        text, thinking = (
            "\n".join(block[kind] for block in event.content if block["type"] == kind)
            for kind in ("text", "thinking")
        )
        self._remove([self._retry_id()])
        reply = self._replies.pop(event.helper, Reply())
        self._put(replace(reply, text=text, thinking=thinking, streaming=False))
        context = self.state.context_tokens if event.helper else event.usage.tokens
        self._spend(event.usage, usage=event.total, context_tokens=context)

    def _reply_dropped(self, event: events.ReplyDropped) -> None:
        """The reply goes, and with it the steps that it had started, since they took no effect."""
        self._spend(event.usage)
        if (reply := self._replies.pop(event.helper, None)) and reply.id in self.items:
            void = {reply.id}
            for item in self._since(reply.id):
                if item.parent in void or (isinstance(item, Step) and item.parent == reply.parent):
                    void.add(item.id)
            self._remove(sorted(void))
            if event.text:
                self._put(replace(reply, text=event.text, streaming=False))
        # Without a retry the run ends, and its ending gives the reason.
        if event.retry_in is not None:
            at = event.time + event.retry_in
            self._put(
                Note(id=self._retry_id(), topic="retry", text=event.reason, level="warning", retry_at=at)
            )
            self._set(activity=f"Trying again: {event.reason}")

    def _tool_finished(self, event: events.ToolFinished) -> None:
        if (step := self._steps.pop((event.helper, event.id), None)) is None:
            return
        kept = (
            event.output[-OUTPUT_CHARACTERS:] if step.kind == "execute" else event.output[:OUTPUT_CHARACTERS]
        )
        step = replace(step, output=kept, images=event.images, seconds=event.seconds)
        if not event.is_error:
            step = replace(step, status="failed" if step.result else "done")
        elif (step := self._unsuccessful(step, "failed", cancelled=event.cancelled)).status == "failed":
            step = replace(step, error=event.output.strip().partition("\n")[0][:500])
        if step.id in self.items or step.error:
            self._put(step)

    def _check_finished(self, event: events.CheckFinished) -> None:
        key, result = (event.helper, event.id), result_in_words(event)
        if not event.configured:
            # The agent ran this command itself, and the end of its tool call follows.
            if key in self._steps and event.exit_code != 0:
                self._steps[key] = replace(self._steps[key], result=result)
            return
        if (step := self._steps.pop(key, None)) is None:
            step = wording.step(events.CheckStarted(id=event.id, command=event.command))
            result += " when the agent ran it, on the same content"
        else:
            step = replace(step, output=event.output, seconds=event.time - event.started)
        if event.exit_code == 0:
            step = self._put(replace(step, status="passed", result=result))
        else:
            step = self._put(self._unsuccessful(step, result, cancelled=event.cancelled))
        self._set(activity=f"{step.title}: {step.result}")

    def _unsuccessful(self, step: Step, result: str, *, cancelled: bool) -> Step:
        refused, self._refused = self._refused, False
        if cancelled:
            return replace(step, status="cancelled", result="cancelled")
        if refused:
            return replace(step, status="denied", result="denied")
        return replace(step, status="failed", result=result)

    def _stop_all(self) -> None:
        """End what a run left open, so that nothing goes on spinning in a front."""
        self._remove([item.id for item in self.items.values() if isinstance(item, Note) and item.retry_at])
        for item in (*self._replies.values(), *self._steps.values()):
            match self.items.get(item.id):
                case Reply() as reply:
                    self._put(replace(reply, streaming=False))
                case Step() as step:
                    self._put(self._unsuccessful(step, "", cancelled=True))
        self._replies, self._steps, self._refused = {}, {}, False

    def _job_changed(self, event: events.JobChanged) -> None:
        job, before = event.job, {each.id: each for each in self.state.jobs}
        name = f"Job {job.id} ({one_line(job.command, 60)})"
        self._set(jobs=[each for each in (before | {job.id: job}).values() if each.running])
        if not job.running:
            self._put(Note(topic="job", text=f"{name} has ended: {event.result}"))
        # A server that restarts listens again at the same address, which is no news.
        for url in job.urls:
            if (key := f"job{job.id}-{url}") not in self.items:
                self._put(Note(id=key, topic="preview", text=f"{name} shows the draft at {url}"))

    def _rewind(self, run: str) -> None:
        if first := next((item for item in self.items.values() if item.run == run), None):
            self._remove([item.id for item in self._since(first.id)])
        plans = [item.steps for item in self.items.values() if isinstance(item, Plan)]
        self._set(plan=plans[-1] if plans else [])

    def _decided(self, event: wording.Decision) -> None:
        """An accept or a revert is reported in parts, as its files arrive, and shown as one note."""
        name = f"{type(event).__name__}-{getattr(event, 'id', event.seq)}"
        if name != self._tally.name:
            self._tally = wording.Tally(name)
        self._put(self._tally.add(event, self._display))

    def _put(self, item: _Item) -> _Item:
        if item.id not in self.items:
            # Only logged events add items, so a resumed session counts as the live one did.
            self._count += not item.id
            parent = self._steps.get(("", self._event.helper))
            place = {"run": self._event.run, "parent": parent.id if parent else ""}
            item = replace(item, id=item.id or str(self._count), **place)
        self.items[item.id] = item
        self._update.items.append(item)
        return item

    def _append(self, more: Append) -> None:
        if item := self.items.get(more.id):
            text = getattr(item, more.field) + more.text
            kept = text[-OUTPUT_CHARACTERS:] if more.field == "output" else text
            self.items[more.id] = replace(item, **{more.field: kept})
            self._update.appended.append(more)

    def _remove(self, ids: Sequence[str]) -> None:
        self._update.removed += [each for each in ids if self.items.pop(each, None)]

    def _since(self, item_id: str) -> list[AnyItem]:
        return list(self.items.values())[list(self.items).index(item_id) :]

    def _retry_id(self) -> str:
        return f"retry{self._event.helper}"

    def _spend(self, spent: events.Usage, **changes: Any) -> None:
        self._set(cost=(events.Usage(cost=self.state.cost) + spent).cost, **changes)

    def _set(self, **changes: Any) -> None:
        self.state = replace(self.state, **changes)
