"""The closed set of events. Fronts, the session log, replay and the tests all consume these.

On the wire an event is a JSON object with camelCase keys and a snake_case `type`.
"""

import functools
import operator
import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

from msgspec import Struct

from galley.changes import Change, File, FileUpdate
from galley.settings import Access, Effort, Mode

Block = dict[str, Any]
"""A content block of the Messages API. It is kept as it came, since thinking must go back verbatim."""

Outcome = Literal["done", "limit", "stuck", "cancelled", "failed"]
QuestionKind = Literal["approval", "plan", "ask", "review"]


class Data(Struct, kw_only=True, rename="camel"):
    """Plain data that may cross the wire."""


class Usage(Data, kw_only=True):
    input_tokens: int = 0
    """Only those neither read from the cache nor written to it."""
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    long_cache_write_tokens: int = 0
    """Those of `cache_write_tokens` that went to the one-hour cache, which costs more."""
    cost: float | None = 0.0
    """Dollars; None where the price is unknown."""

    @property
    def prompt_tokens(self) -> int:
        return self.input_tokens + self.cache_read_tokens + self.cache_write_tokens

    @property
    def tokens(self) -> int:
        return self.prompt_tokens + self.output_tokens

    def __add__(self, other: Self) -> "Usage":
        return Usage(
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
            cache_read_tokens=self.cache_read_tokens + other.cache_read_tokens,
            cache_write_tokens=self.cache_write_tokens + other.cache_write_tokens,
            long_cache_write_tokens=self.long_cache_write_tokens + other.long_cache_write_tokens,
            cost=None if self.cost is None or other.cost is None else self.cost + other.cost,
        )


class PlanStep(Data, kw_only=True):
    text: str
    status: Literal["pending", "active", "done"]


class Problem(Data, kw_only=True):
    """A diagnostic. `path` is as shown to the user, and `line` counts from 1."""

    path: str
    line: int
    message: str
    severity: Literal["error", "warning", "information", "hint"] = "error"
    source: str = ""


class TestSummary(Data, kw_only=True):
    """A command's tests: three counts, and lists of names."""

    passed: int = 0
    failed: int = 0
    skipped: int = 0
    broken: list[str] = []
    """The failures that are the draft's doing."""
    already_failing: list[str] = []
    proving: list[str] = []
    """This and `weakened` come from a Comparison, so only a proposal's summary has them."""
    weakened: list[str] = []


Weakening = Literal["removed", "skipped", "loosened"]


class Comparison(Data, kw_only=True):
    """What a draft's changes to tests are worth. The lists have the names of tests."""

    proving: list[str] = []
    """New or changed tests that fail without the draft's other changes, and pass with them."""
    pass_either_way: list[str] = []
    weakened: dict[str, Weakening] = {}
    """The user's tests whose original form fails on the new code, and what the draft did about that."""
    updated: list[str] = []
    """Their original form fails too, but their new one tells the new code from the old."""
    not_run: list[str] = []
    """The user's tests that the draft changes or removes, and that this check does not run."""
    originals_fail: bool = False
    """For a runner that cannot be read: the check fails on the new code with the user's own tests."""
    not_made: Literal["", "slow", "not approved", "no result"] = ""
    """Why there is nothing in it."""


def _type_name(class_name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", class_name).lower()


class Event(Data, kw_only=True, tag_field="type", tag=_type_name):
    """The session fills in `session`, `run`, `time` and `seq` when the event is emitted."""

    logged: ClassVar[bool] = True
    shown: ClassVar[bool] = True
    """Whether fronts get it. The others exist to rebuild the session from its log."""

    session: str = ""
    run: str = ""
    time: float = 0.0
    seq: int = 0
    """It rises with each event of a session, so that a client that joins late can tell which it has."""
    helper: str = ""
    """The id of the `delegate` call that this event is part of."""


Emit = Callable[[Event], None]


class RunStarted(Event, kw_only=True):
    task: str
    mode: Mode
    model: str
    attached: list[str] = []
    effort: Effort | None = None
    chosen: dict[str, Any] = {}
    """The settings that the user chose for this session. They hold for its later runs too."""


class SettingsChosen(Event, kw_only=True):
    """What the session's next run will use."""

    logged = False
    model: str
    effort: Effort | None
    mode: Mode


class SettingsStored(Event, kw_only=True):
    """A session's choices, logged ahead of the run that they are for, since an ACP client may restart Galley first."""

    shown = False
    chosen: dict[str, Any]


class Steered(Event, kw_only=True):
    """The user sent a message during the run."""

    text: str
    attached: list[str] = []


class ModeChanged(Event, kw_only=True):
    """The run goes on in another mode, as when the user approves its plan."""

    mode: Mode


class RunFinished(Event, kw_only=True):
    outcome: Outcome
    summary: str = ""
    """The model's closing words."""
    reason: str = ""
    """Why it ended, unless it is done."""
    interrupted: bool = False
    """Galley closed or crashed during it. Its outcome is then "cancelled", though not by the user."""
    steps: int = 0
    usage: Usage


class HistoryStarted(Event, kw_only=True):
    """A fresh history. Its system prompt and tools never change, since thinking is bound to them."""

    shown = False
    system: str
    tools: list[Block]
    opening: list[Block] = []
    """After a compaction: the first message, which stands for what was dropped."""
    summary: str = ""
    keep: int = 0
    """After a compaction: how many of the last messages carry over, less their thinking."""
    images: bool = True
    """False once the API has refused the history for one of its blocks."""


class MessageAdded(Event, kw_only=True):
    """Something other than a tool result that the model is told."""

    shown = False
    content: list[Block]
    kind: Literal["task", "rules", "context", "note"]
    """A task and rules survive compaction word for word. A note tells what happened since the last step."""


class InboxChanged(Event, kw_only=True):
    """A message of the user's waits for the model, or no longer does."""

    shown = False
    id: str
    task: dict[str, Any] | None
    """The fields of its `Task`; None once it has been delivered or given up."""


class JobStatus(Data, kw_only=True):
    id: str
    command: str
    running: bool
    urls: list[str]
    """Each reaches one of its ports from the user's browser."""


class JobChanged(Event, kw_only=True):
    """A job has started, listens on other ports, or has ended."""

    job: JobStatus
    result: str = ""
    """How it ended, such as "exit status 1"."""
    output: str = ""
    """The end of its output, once it has ended."""
    awaited: bool = False
    """True if a tool call's result tells the model of its end."""


class Compacted(Event, kw_only=True):
    tokens_before: int
    tokens_after: int
    usage: Usage
    """What the summary cost."""
    seconds: float = 0.0


class Rewound(Event, kw_only=True):
    """The conversation and the draft are as they were before run `to` started."""

    to: str


class RequestStarted(Event, kw_only=True):
    step: int
    model: str
    context_window: int = 0
    output_limit: int = 0
    """The characters that each result of this step may take."""


class TextDelta(Event, kw_only=True):
    logged = False
    text: str
    thinking: bool = False


class ReplyProgress(Event, kw_only=True):
    """The model is writing something that has no text to show yet: a call to `tool`, or else its thinking."""

    logged = False
    tool: str = ""
    characters: int = 0


class ReplyFinished(Event, kw_only=True):
    content: list[Block]
    stop_reason: str
    model: str
    usage: Usage
    total: Usage
    """The run's usage so far."""
    seconds: float
    first_token_seconds: float
    request_id: str = ""
    """The API's, for a report to its support."""


class ReplyDropped(Event, kw_only=True):
    """The reply ended badly. Its text and its tool calls are void, and the draft is as it was before it."""

    reason: str
    usage: Usage
    seconds: float
    retry_in: float | None = None
    stop_reason: str = ""
    """The API's stop reason. It is empty if an error or a cancel ended the reply."""
    text: str = ""
    """After a cancel: what it had said so far, which the user still sees."""


class ToolStarted(Event, kw_only=True):
    id: str
    name: str
    input: dict[str, Any]
    title: str
    """One line for a person, such as `Read src/app.py`."""


class ToolOutput(Event, kw_only=True):
    """Live output of a tool call or a check."""

    logged = False
    id: str
    text: str


class ToolFinished(Event, kw_only=True):
    id: str
    name: str
    output: str
    is_error: bool
    seconds: float
    images: list[Block] = []
    cancelled: bool = False


class Reported(Event, kw_only=True):
    """The model has called `finish`. The run ends if the checks pass, its own `check` commands among them."""

    text: str
    check: list[str] = []
    setup: list[str] = []


class Question(Event, kw_only=True):
    id: str
    text: str
    """All of it in one piece. `title`, `subject` and `detail` are its parts."""
    options: list[str]
    kind: QuestionKind
    """A plan and a question of the agent's take free text too."""
    title: str = ""
    subject: str = ""
    """What is to be approved: a command, an address or a plan."""
    detail: str = ""
    offers_review: bool = False
    """Whether the user may want to review the draft before answering, as before a command on the real files."""


class QuestionAnswered(Event, kw_only=True):
    id: str
    answer: str | None
    """None if nobody could answer, or the run ended first."""


class PlanUpdated(Event, kw_only=True):
    steps: list[PlanStep]


class Remembered(Event, kw_only=True):
    key: str
    value: str


class Notice(Event, kw_only=True):
    text: str
    level: Literal["info", "warning", "error"] = "info"


class FileSeen(Event, kw_only=True):
    """The workspace's content of a file that a tool used. `read` says that the model was shown it."""

    shown = False
    path: str
    file: File | None
    read: bool


class DraftChanged(Event, kw_only=True):
    """The draft's new entries, by absolute path. None removes one."""

    shown = False
    revision: int
    changes: dict[str, Change | None]


class ProposalChanged(Event, kw_only=True):
    """The proposal may have changed, so a front should fetch it again."""

    logged = False
    revision: int


class RoundStarted(Event, kw_only=True):
    """Work has begun outside a run: a round of checks, or a compaction."""

    logged = False
    activity: str = "Checking"


class RoundFinished(Event, kw_only=True):
    """That round is over, however it ended."""

    logged = False


class CheckStarted(Event, kw_only=True):
    id: str
    command: str


class CheckFinished(Event, kw_only=True):
    """A command's result, with the content it ran on."""

    id: str
    command: str
    cwd: str = "."
    exit_code: int | None
    """None if it was denied, timed out or could not start; `output` then says which."""
    output: str
    configured: bool
    """False for a command that the agent ran by itself."""
    started: float
    content: dict[str, str]
    """The digest of each path that differed from the disk; empty for a deleted one."""
    hunks: list[str] | None = None
    """The hunks that it was limited to."""
    picked: list[str] = []
    """Where those hunks are, such as `app.py:12`."""
    clean: bool = False
    """Whether it saw only what the user will have after accepting, and nothing that earlier commands left."""
    setup: list[str] = []
    """The commands that ran before it."""
    fails_without_draft: bool | None = None
    obstacle: str = ""
    """How Galley's own confinement may have made it fail, or skip tests."""
    cancelled: bool = False
    seconds: float = 0.0
    """How long one run of it takes."""
    tests: TestSummary | None = None
    """None if no test results could be read."""
    flaky: list[str] = []
    """The tests that failed, and then passed on a second try. The result is that try's."""


class Compared(Event, kw_only=True):
    """The draft's changes to tests have been weighed, for the result with this id."""

    check: str
    comparison: Comparison


class IgnoredWritten(Event, kw_only=True):
    """A command left something behind that is never proposed."""

    command: str
    paths: list[str]
    """The ignored paths that it wrote."""
    others: list[str] = []
    """Empty folders, and paths in the home and temporary folders."""
    access: Access = "draft"


class SetupStarted(Event, kw_only=True):
    """One command of an accepted proposal's set-up begins, on the real workspace."""

    id: str
    command: str


class SetupFinished(Event, kw_only=True):
    id: str
    command: str
    exit_code: int | None
    output: str
    cancelled: bool = False


class ProblemsFound(Event, kw_only=True):
    """All the errors that the draft introduces, as far as language servers have told."""

    problems: list[Problem]


class ApplyStarted(Event, kw_only=True):
    """An apply is about to start. It is logged before any file changes, so a crash applies nothing twice."""

    shown = False
    id: str
    updates: list[FileUpdate]
    reverts: str = ""
    """The id of the apply that this one takes back."""


class Applied(Event, kw_only=True):
    """These files of apply `id` now hold their hunks. More may follow. Paths are absolute."""

    id: str
    paths: list[str]
    hunks: list[str]


class ApplyAmended(Event, kw_only=True):
    """Saving an applied file has changed it further. A revert takes back this update in place of the first."""

    shown = False
    id: str
    update: FileUpdate


class Reverted(Event, kw_only=True):
    """These files of apply `id` were taken back."""

    id: str
    paths: list[str]
    in_part: bool = False
    """Some of the apply stays, because the user has changed the same lines since."""


class Discarded(Event, kw_only=True):
    paths: list[str]
    hunks: list[str]
    reason: str = ""


class DiscardUndone(Event, kw_only=True):
    """The latest discard was taken back, and these files have their hunks again."""

    paths: list[str]


class BranchNoted(Event, kw_only=True):
    """The git branch of each root at a time when the draft was empty."""

    shown = False
    branches: dict[str, str]


class DraftEdited(Event, kw_only=True):
    """The user has begun to edit a proposed text, which was `before`. Further edits follow without this event."""

    shown = False
    path: str
    before: File | None


if TYPE_CHECKING:
    AnyEvent = Event
else:
    AnyEvent = functools.reduce(operator.or_, Event.__subclasses__())
    """The union of all the events above, by which msgspec reads a log."""
