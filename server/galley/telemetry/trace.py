"""A session's events folded into runs and timed spans. Statistics, the timeline and OpenTelemetry read these."""

import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Literal

from galley import events
from galley.events import Event, Usage

Kind = Literal["question", "model", "summary", "check", "tool"]

TRACED = (
    events.RunStarted,
    events.RunFinished,
    events.Rewound,
    events.RequestStarted,
    events.ReplyFinished,
    events.ReplyDropped,
    events.Compacted,
    events.ToolStarted,
    events.ToolFinished,
    events.CheckStarted,
    events.CheckFinished,
    events.Question,
    events.QuestionAnswered,
)
"""The events that spans are made from."""

# Where spans overlap, the time goes to the first of these: a tool that runs behind a reply delays nobody.
_PRECEDENCE: tuple[Kind, ...] = ("question", "model", "summary", "check", "tool")


@dataclass(eq=False)
class Span:
    kind: Kind
    name: str
    """The tool's name, or else the kind."""
    title: str
    start: float
    end: float
    step: int
    model: str
    """The model that was asked, or that made the call."""
    opening: Event
    closing: Event | None = None
    """None if the run stopped first."""
    usage: Usage = field(default_factory=Usage)
    failed: bool = False
    stopped: Literal["", "denied", "cancelled"] = ""
    """If it failed because the user stopped it: how."""
    void: bool = False
    """A call of a reply that was dropped. It took no effect, and the model never saw its result."""

    @property
    def seconds(self) -> float:
        return max(0.0, self.end - self.start)

    @property
    def is_step(self) -> bool:
        return isinstance(self.closing, events.ReplyFinished)

    @property
    def helper(self) -> str:
        return self.opening.helper


@dataclass
class Run:
    started: events.RunStarted
    finished: events.RunFinished | None = None
    spans: list[Span] = field(default_factory=list)
    later: list[Span] = field(default_factory=list)
    """Summaries that the user asked for after it. They are no part of the run, but they cost money."""
    rewound: bool = False

    @property
    def id(self) -> str:
        return self.started.run

    @property
    def end(self) -> float:
        # A run that a crash cut short is closed as cancelled only when its session is next opened.
        if self.finished and self.finished.outcome != "cancelled":
            return self.finished.time
        return max((span.end for span in self.spans), default=self.started.time)

    @property
    def seconds(self) -> float:
        return max(0.0, self.end - self.started.time)

    @property
    def steps(self) -> int:
        return self.finished.steps if self.finished else sum(span.is_step for span in self.spans)

    @property
    def usage(self) -> Usage:
        return sum((span.usage for span in self.spans), Usage())

    @property
    def calls(self) -> list[Span]:
        return [span for span in self.spans if span.kind == "tool" and not span.void]

    def time_spent(self) -> dict[Kind | None, float]:
        """The run's seconds, each counted once. None has those between spans, such as waits to retry."""
        edges = [(span.start, 1, span.kind) for span in self.spans if span.seconds]
        edges += [(span.end, -1, span.kind) for span in self.spans if span.seconds]
        spent: dict[Kind | None, float] = dict.fromkeys(_PRECEDENCE, 0.0)
        active: Counter[Kind] = Counter()
        for (moment, change, kind), (following, _, _) in itertools.pairwise(sorted(edges)):
            active[kind] += change
            if first := next((each for each in _PRECEDENCE if active[each]), None):
                spent[first] += following - moment
        return spent | {None: max(0.0, self.seconds - sum(spent.values()))}


def runs_in(log: Iterable[Event]) -> list[Run]:
    """Every run, also those that a rewind took back: their money was spent all the same."""
    runs: list[Run] = []
    tracer: _Tracer | None = None
    for event in log:
        if isinstance(event, events.RunStarted):
            runs.append(Run(event))
            tracer = _Tracer(runs[-1])
        elif isinstance(event, events.Rewound):
            for run in runs[next((at for at, run in enumerate(runs) if run.id == event.to), len(runs)) :]:
                run.rewound = True
        elif isinstance(event, events.RunFinished) and tracer:
            runs[-1].finished, tracer = event, None
        elif tracer:
            tracer.observe(event)
        elif runs and isinstance(event, events.Compacted):
            _Tracer(Run(runs[-1].started, spans=runs[-1].later)).observe(event)
    return runs


class _Tracer:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._open: dict[tuple[Kind, str], Span] = {}
        self._requests: dict[str, Span] = {}
        """The latest request of the agent, under "", and of each helper."""
        self._denied = False
        """True from a question that was refused until its call has ended, which is at once."""

    def observe(self, event: Event) -> None:
        match event:
            case events.RequestStarted():
                span = self._begin("model", event.helper, f"Step {event.step}", event)
                span.step, span.model = event.step, event.model
                self._requests[event.helper] = span
            case events.ReplyFinished():
                self._end("model", event.helper, event, usage=event.usage)
            case events.ReplyDropped():
                self._drop(event)
            case events.ToolStarted():
                self._begin("tool", event.id, event.title, event).name = event.name
            case events.ToolFinished():
                self._end("tool", event.id, event, failed=event.is_error)
            case events.CheckStarted():
                self._begin("check", event.id, f"Check {event.command}", event)
            case events.CheckFinished():
                # A check may have had a head start, behind the last reply.
                if check := self._open.get(("check", event.id)):
                    check.start = min(check.start, event.started)
                self._end("check", event.id, event, failed=event.exit_code != 0)
            case events.Question():
                self._begin("question", event.id, "Waiting for the user", event)
            case events.QuestionAnswered():
                self._end("question", event.id, event)
                self._denied = event.answer in (None, "deny")
            case events.Compacted():
                self._begin("summary", "", "Summarise the conversation", event).start -= event.seconds
                self._end("summary", "", event, usage=event.usage)

    def _begin(self, kind: Kind, key: str, title: str, event: Event) -> Span:
        request = self._requests.get(event.helper)
        step, model = (request.step, request.model) if request else (0, self._run.started.model)
        span = self._open[kind, key] = Span(kind, kind, title, event.time, event.time, step, model, event)
        self._run.spans.append(span)
        return span

    def _end(
        self, kind: Kind, key: str, event: Event, *, usage: Usage | None = None, failed: bool = False
    ) -> None:
        if span := self._open.pop((kind, key), None):
            span.end, span.closing, span.usage, span.failed = event.time, event, usage or Usage(), failed
            if isinstance(event, events.ToolFinished | events.CheckFinished):
                if failed and (event.cancelled or self._denied):
                    span.stopped = "cancelled" if event.cancelled else "denied"
                self._denied = False

    def _drop(self, event: events.ReplyDropped) -> None:
        request = self._open.get(("model", event.helper))
        self._end("model", event.helper, event, usage=event.usage, failed=True)
        if request:
            for span in self._run.spans[self._run.spans.index(request) :]:
                span.void |= span.kind == "tool" and event.helper in ("", span.helper)
