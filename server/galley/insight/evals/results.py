"""What an eval found, where that is kept, and how two results compare."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

import msgspec

from galley.changes import File
from galley.errors import GalleyError, UsageError
from galley.events import Data, Usage
from galley.workspace.disk import write_file
from galley.workspace.folders import make_private, state_folder

FORMAT = 1
RESULT = "result.json"


class Attempt(Data, kw_only=True):
    """One run of one task."""

    task: str
    digest: str
    repeat: int
    status: Literal["passed", "failed", "error", "skipped"]
    """Neither an `error`, which is the API's or the machine's, nor a `skipped` attempt is scored."""
    outcome_faults: list[str] = []
    call_faults: list[str] = []
    reason: str = ""
    """Why it was not scored."""
    test_output: str = ""
    session: str = ""
    steps: int = 0
    seconds: float = 0.0
    usage: Usage = msgspec.field(default_factory=Usage)

    @property
    def is_scored(self) -> bool:
        return self.status in ("passed", "failed")


class EvalSummary(Data, kw_only=True):
    id: str
    started: float
    suite: str
    model: str
    planned: int
    scored: int
    passed: int
    right_outcomes: int
    right_calls: int
    cost: float | None

    @property
    def score(self) -> float:
        """The share of the planned attempts that passed, so that an eval that was cut short never looks better."""
        return self.passed / (self.planned or 1)


class EvalResult(Data, kw_only=True):
    format: int = FORMAT
    id: str
    started: float
    suite: str
    model: str
    attempts: list[Attempt]

    @property
    def summary(self) -> EvalSummary:
        scored = [attempt for attempt in self.attempts if attempt.is_scored]
        return EvalSummary(
            id=self.id,
            started=self.started,
            suite=self.suite,
            model=self.model,
            planned=len(self.attempts),
            scored=len(scored),
            passed=sum(attempt.status == "passed" for attempt in scored),
            right_outcomes=sum(not attempt.outcome_faults for attempt in scored),
            right_calls=sum(not attempt.call_faults for attempt in scored),
            cost=sum((attempt.usage for attempt in self.attempts), Usage()).cost,
        )


class Tally(Data, kw_only=True):
    """The scored attempts at one task."""

    attempts: int = 0
    passed: int = 0
    steps: int = 0
    usage: Usage = msgspec.field(default_factory=Usage)

    @property
    def rate(self) -> float:
        return self.passed / self.attempts

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(**{name: getattr(self, name) + getattr(other, name) for name in self.__struct_fields__})


class TaskComparison(Data, kw_only=True):
    task: str
    before: Tally
    now: Tally


class Comparison(Data, kw_only=True):
    earlier: EvalSummary
    tasks: list[TaskComparison]
    """Those that both results scored, and that have not been edited in between."""


def compare(earlier: EvalResult, result: EvalResult) -> Comparison:
    before = _tallies(earlier)
    tasks = [
        TaskComparison(task=key[0], before=before[key], now=tally)
        for key, tally in _tallies(result).items()
        if key in before
    ]
    return Comparison(earlier=earlier.summary, tasks=tasks)


def _tallies(result: EvalResult) -> dict[tuple[str, str], Tally]:
    tallies: defaultdict[tuple[str, str], Tally] = defaultdict(Tally)
    for attempt in result.attempts:
        if attempt.is_scored:
            passed = int(attempt.status == "passed")
            own = Tally(attempts=1, passed=passed, steps=attempt.steps, usage=attempt.usage)
            tallies[attempt.task, attempt.digest] += own
    return tallies


def evals_folder() -> Path:
    """Where evals are stored: one folder each, with its result and the logs of its sessions."""
    return state_folder() / "evals"


def save_result(result: EvalResult) -> None:
    path = evals_folder() / result.id / RESULT
    try:
        make_private(path.parent)
        write_file(str(path), File(json.dumps(msgspec.to_builtins(result), indent=1), 0o100600))
    except OSError as error:
        raise GalleyError(f"Cannot write {path}: {error.strerror}.") from error


def load_result(name: str) -> EvalResult:
    """A stored result by its id, or the result in a file."""
    stored = evals_folder() / name / RESULT
    path = stored if re.fullmatch(r"[\w-]{1,64}", name) and stored.is_file() else Path(name)
    if not os.path.isfile(path):
        raise UsageError(f"{name!r} is neither the id of an eval nor a file with its result.")
    try:
        record = json.loads(path.read_bytes())
        if record["format"] > FORMAT:
            raise UsageError(f"{path} is from a newer Galley. Upgrade Galley to use it.")
        return msgspec.convert(record, EvalResult)
    except (OSError, ValueError, KeyError, TypeError, RecursionError) as error:
        raise UsageError(f"{path} is not a result of `galley eval`: {error}.") from error


def stored_results() -> Iterator[EvalResult]:
    """Every stored result, the latest first. One that cannot be read is passed over."""
    for path in sorted(evals_folder().glob(f"*/{RESULT}"), key=os.path.getmtime, reverse=True):
        try:
            yield load_result(str(path))
        except UsageError:
            continue


def latest_summary() -> EvalSummary | None:
    """The summary of the latest eval that scored every attempt."""
    summaries = (result.summary for result in stored_results())
    return next((each for each in summaries if each.scored == each.planned), None)
