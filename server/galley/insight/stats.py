"""Figures for each run, each day and each model, and the runs that are suddenly worse than usual."""

import statistics
import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal

from galley.errors import GalleyError
from galley.events import Data, Outcome, ReplyFinished, Usage
from galley.insight.evals.results import EvalSummary, latest_summary
from galley.store.log import read_log
from galley.store.sessions import SessionStore
from galley.telemetry.trace import TRACED, Run, Span, runs_in

Measure = Literal["steps", "tokens", "cost", "cache_hit_rate", "tool_error_rate"]

BASELINE_RUNS, FEWEST_BASELINE_RUNS = 20, 5
# Tasks differ in size, so an amount counts as a change only at several times the usual, and only if it matters.
FACTOR = 3
_SMALLEST_RISE: dict[Measure, float] = {"steps": 5, "tokens": 10_000, "cost": 0.05}
RATE_SHIFT = 0.3
FEWEST_EVENTS = 3
"""A rate over fewer steps, or fewer errors, than this says nothing."""


class Figures(Data, kw_only=True):
    steps: int
    tokens: int
    cost: float | None
    """None if a price is unknown."""
    cache_hit_rate: float | None
    """The share of prompt tokens that were read from the cache."""
    tool_calls: int
    tool_errors: int
    tool_error_rate: float | None


class SuddenChange(Data, kw_only=True):
    measure: Measure
    value: float
    usual: float
    """The median of the runs before."""


class RunFigures(Figures, kw_only=True):
    session: str
    run: str
    started: float
    seconds: float
    model: str
    task: str
    outcome: Outcome | None
    changes: list[SuddenChange] = []


class Group(Figures, kw_only=True):
    name: str
    runs: int


class Stats(Data, kw_only=True):
    runs: list[RunFigures]
    """Oldest first."""
    days: list[Group]
    models: list[Group]
    total: Group
    eval: EvalSummary | None
    unreadable: list[str]
    """Why some logs are left out."""

    @property
    def latest_changes(self) -> list[SuddenChange]:
        return next((run.changes for run in reversed(self.runs) if _is_comparable(run)), [])


def gather(stores: Iterable[SessionStore], since: float = 0.0) -> Stats:
    """The runs from `since` on. Older ones still serve to compare with."""
    runs: list[Run] = []
    unreadable = []
    for path in (store.path_of(session) for store in stores for session in store.ids()):
        try:
            runs += map(_without_text, runs_in(read_log(path, only=TRACED).events))
        except GalleyError as error:
            unreadable.append(str(error))
    runs.sort(key=lambda run: run.started.time)
    figures = [_run_figures(run) for run in runs]
    flag_changes(figures)
    runs = [run for run in runs if run.started.time >= since]
    days: defaultdict[str, list[Run]] = defaultdict(list)
    for run in runs:
        days[time.strftime("%Y-%m-%d", time.localtime(run.started.time))].append(run)
    return Stats(
        runs=figures[len(figures) - len(runs) :],
        days=[_group(day, own) for day, own in days.items()],
        models=list(_by_model(runs)),
        total=_group("total", runs),
        eval=latest_summary(),
        unreadable=unreadable,
    )


def flag_changes(runs: Sequence[RunFigures]) -> None:
    """Fill in each run's `changes`: the measures that are far from the usual, and worse than in any run before."""
    comparable = [run for run in runs if _is_comparable(run)]
    for index, run in enumerate(comparable):
        before = comparable[max(0, index - BASELINE_RUNS) : index]
        for measure in (*_SMALLEST_RISE, "cache_hit_rate", "tool_error_rate"):
            value = _telling(run, measure)
            earlier = [each for other in before if (each := _telling(other, measure)) is not None]
            if value is None or len(earlier) < FEWEST_BASELINE_RUNS:
                continue
            usual = statistics.median(earlier)
            if measure == "cache_hit_rate":
                sudden = value < min(earlier) and value <= usual - RATE_SHIFT
            elif measure == "tool_error_rate":
                sudden = value > max(earlier) and value >= usual + RATE_SHIFT
                sudden &= run.tool_errors >= FEWEST_EVENTS
            else:
                sudden = value > max(earlier) and value >= max(
                    usual * FACTOR, usual + _SMALLEST_RISE[measure]
                )
            if sudden:
                run.changes.append(SuddenChange(measure=measure, value=value, usual=usual))


def _is_comparable(run: RunFigures) -> bool:
    return run.outcome is not None and run.steps > 0


def _telling(run: RunFigures, measure: Measure) -> float | None:
    """The run's value, or None if it means nothing: a short run always has a cold cache."""
    value: float | None = getattr(run, measure)
    return None if measure == "cache_hit_rate" and run.steps < FEWEST_EVENTS else value


def _without_text(run: Run) -> Run:
    """The run without its texts, so that years of logs fit in little memory."""
    for span in run.spans:
        if isinstance(span.closing, ReplyFinished):
            span.closing.content = []
        else:
            span.opening, span.closing = run.started, None
    return run


def _figures(spans: Iterable[Span], steps: int) -> dict[str, Any]:
    standing = [span for span in spans if not span.void]
    usage = sum((span.usage for span in standing), Usage())
    calls = [span for span in standing if span.kind == "tool"]
    errors = sum(call.failed for call in calls)
    return {
        "steps": steps,
        "tokens": usage.tokens,
        "cost": usage.cost,
        "cache_hit_rate": usage.cache_read_tokens / usage.prompt_tokens if usage.prompt_tokens else None,
        "tool_calls": len(calls),
        "tool_errors": errors,
        "tool_error_rate": errors / len(calls) if calls else None,
    }


def _run_figures(run: Run) -> RunFigures:
    return RunFigures(
        session=run.started.session,
        run=run.id,
        started=run.started.time,
        seconds=run.seconds,
        model=run.started.model,
        task=" ".join(run.started.task.split())[:200],
        outcome=run.finished.outcome if run.finished else None,
        **_figures(run.spans, run.steps),
    )


def _paid(run: Run) -> list[Span]:
    """What counts towards a day's or a model's figures: the run, and a `/compact` after it."""
    return [*run.spans, *run.later]


def _group(name: str, runs: Sequence[Run]) -> Group:
    spans = (span for run in runs for span in _paid(run))
    return Group(name=name, runs=len(runs), **_figures(spans, sum(run.steps for run in runs)))


def _by_model(runs: Sequence[Run]) -> Iterator[Group]:
    """A helper's requests and calls count for the helper's model."""
    for model in sorted({span.model for run in runs for span in _paid(run)}):
        own = [spans for run in runs if (spans := [span for span in _paid(run) if span.model == model])]
        spans = [span for each in own for span in each]
        yield Group(name=model, runs=len(own), **_figures(spans, sum(_steps_of(run, model) for run in runs)))


def _steps_of(run: Run, model: str) -> int:
    """How many of the run's steps were this model's. Dropped replies that count go to the run's own model."""
    others = Counter(span.model for span in run.spans if span.is_step and span.model != run.started.model)
    return run.steps - others.total() if model == run.started.model else others[model]
