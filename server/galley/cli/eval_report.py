"""An eval on the screen: its progress, its result, and the change from an earlier one."""

import asyncio
import time
from collections import Counter
from collections.abc import Coroutine
from typing import Any, TextIO

from galley.cli.reports import percent, price, show_table
from galley.insight.evals.conditions import Conditions
from galley.insight.evals.results import Attempt, Comparison, EvalResult, Tally
from galley.terminal.screen import Screen, Span
from galley.text.format import count, dollars, duration

BAR_CELLS = 24
REDRAW_SECONDS = 0.5
_MARKS: dict[str, Span] = {
    "passed": ("green", "✓ "),
    "failed": ("red", "✗ "),
    "error": ("yellow", "! "),
    "skipped": ("yellow", "! "),
}
_UNPRICED = (
    "The price of this model is unknown, so --max-cost cannot hold. Each run's `max_tokens` still does."
)


class Scoreboard:
    """A line for each attempt that ends, and below them a bar, where the terminal can redraw one."""

    def __init__(self, stream: TextIO, result: EvalResult, conditions: Conditions) -> None:
        self._stream = stream
        self._screen = Screen(stream)
        self._result = result
        self._conditions = conditions
        self._ended: list[Attempt] = []

    async def follow(self, work: Coroutine[Any, Any, None]) -> None:
        facts = f" · {count(len(self._result.attempts), 'attempt')} · {self._result.model}"
        self._screen.print(("bold", f"Eval {self._result.id}"), ("dim", facts))
        redrawing = asyncio.create_task(self._redraw())
        try:
            await work
        finally:
            redrawing.cancel()
            self._draw()

    def report(self, attempt: Attempt) -> None:
        self._draw()
        if attempt.usage.cost is None and all(each.usage.cost is not None for each in self._ended):
            self._screen.paragraph(_UNPRICED, "yellow")
        self._ended.append(attempt)
        spent = f"{count(attempt.steps, 'step')} · {duration(attempt.seconds)} · {price(attempt.usage.cost)}"
        place = f"[{len(self._ended)}/{len(self._result.attempts)}] "
        self._screen.brief(
            ("dim", place), _MARKS[attempt.status], attempt.task, ("dim", f"  {attempt.status} · {spent}")
        )
        self._draw(*self._bar())

    async def _redraw(self) -> None:
        while True:
            self._draw(*self._bar())
            await asyncio.sleep(REDRAW_SECONDS)

    def _bar(self) -> list[Span]:
        ended, planned = len(self._ended), len(self._result.attempts)
        filled = BAR_CELLS * ended // planned
        money = f"{dollars(self._conditions.spent)} of ${self._conditions.ceiling:g}"
        facts = f" {ended}/{planned} · {money} · {time.time() - self._result.started:.0f} s"
        return [("cyan", "●" * filled), ("dim", "○" * (BAR_CELLS - filled) + facts)]

    def _draw(self, *spans: Span) -> None:
        if self._screen.can_redraw:
            self._stream.write(f"\r\x1b[K{self._screen.cut(*spans)}")
            self._stream.flush()


def show_result(screen: Screen, result: EvalResult, comparison: Comparison | None) -> None:
    for attempt in result.attempts:
        if attempt.status == "failed":
            screen.gap()
            screen.print(
                _MARKS["failed"], ("bold", attempt.task), ("dim", f"  galley replay {attempt.session}")
            )
            for fault in (*attempt.outcome_faults, *attempt.call_faults):
                screen.paragraph(fault, mark="    ")
            if attempt.test_output.strip():
                screen.paragraph("\n".join(attempt.test_output.strip().split("\n")[-12:]), "dim", "      ")
    screen.gap()
    for reason, attempts in Counter(each.reason for each in result.attempts if not each.is_scored).items():
        screen.paragraph(f"{count(attempts, 'attempt')} not scored. {reason}", "yellow", _MARKS["error"])
    summary = result.summary
    if summary.scored:
        score = f"{summary.passed} of {count(summary.planned, 'attempt')} passed ({percent(summary.score)})"
        screen.print(("bold", score), ("dim", f" · {summary.model} · {price(summary.cost)}"))
        parts = f"the outcome was right in {summary.right_outcomes}, and the calls in {summary.right_calls}"
        screen.paragraph(f"Of the {summary.scored} scored, {parts}.", "dim")
    if comparison:
        _show_comparison(screen, comparison)


def _show_comparison(screen: Screen, comparison: Comparison) -> None:
    earlier, tasks = comparison.earlier, comparison.tasks
    screen.gap()
    if not tasks:
        screen.paragraph(f"Eval {earlier.id} scored none of these tasks as they are now.", "yellow")
        return
    screen.paragraph(
        f"Against eval {earlier.id} ({earlier.model}), on the {count(len(tasks), 'task')} in both:"
    )
    before, now = (
        sum(tallies, Tally()) for tallies in zip(*((each.before, each.now) for each in tasks), strict=True)
    )
    rows: list[list[Span]] = [
        [each.task, _passes(each.before), _passes(each.now), _trend(each.before, each.now)]
        for each in tasks
        if each.before.rate != each.now.rate
    ]
    rows.append(["passed", _passes(before), _passes(now), _trend(before, now)])
    rows.append(["steps an attempt", *(f"{each.steps / each.attempts:.1f}" for each in (before, now)), ""])
    costs = (each.usage.cost and each.usage.cost / each.attempts for each in (before, now))
    show_table(
        screen, "<>><", ("", "BEFORE", "NOW", ""), [*rows, ["cost an attempt", *map(price, costs), ""]]
    )


def _passes(tally: Tally) -> str:
    return f"{tally.passed}/{tally.attempts}"


def _trend(before: Tally, now: Tally) -> Span:
    return (
        "" if now.rate == before.rate else ("green", "better") if now.rate > before.rate else ("red", "worse")
    )
