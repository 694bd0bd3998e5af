"""What a transcript is made of: plain data that a front shows as it is. `transcript.py` does all the wording."""

from typing import Any, Literal

from msgspec import field

from galley.events import Block, Data, JobStatus, Outcome, PlanStep, QuestionKind, Usage
from galley.settings import Effort, Mode

StepKind = Literal["read", "search", "edit", "move", "delete", "execute", "fetch", "think", "other"]
StepStatus = Literal["running", "done", "passed", "failed", "denied", "cancelled"]
Topic = Literal[
    "notice", "retry", "memory", "summary", "accept", "revert", "discard", "job", "preview", "tests"
]


class Item(Data, kw_only=True, tag_field="type", tag=str.lower):
    """One entry of a transcript. Its id is the same in a live session and in a resumed one."""

    id: str = ""
    run: str = ""
    parent: str = ""
    """For a helper's work: the id of the step that delegated it."""


class Message(Item, kw_only=True):
    """What the user sent."""

    text: str
    attached: list[str]
    label: str
    """Such as "Plan" or "Steering". It is empty for an ordinary task."""
    starts_run: bool


class Reply(Item, kw_only=True):
    """What the model wrote. It is empty until its first word, and stays so if it only calls tools."""

    text: str = ""
    thinking: str = ""
    streaming: bool = True


class Step(Item, kw_only=True):
    """A tool call, or a check, whose `tool` is "check"."""

    tool: str
    kind: StepKind
    title: str
    input: dict[str, Any]
    status: StepStatus = "running"
    result: str = ""
    """The status in words, such as "exit status 1" or "denied". It is empty while there is nothing to say."""
    error: str = ""
    """If the tool itself failed: the first line of why."""
    output: str = ""
    images: list[Block] = []
    seconds: float = 0.0


class Option(Data, kw_only=True):
    """One way to answer a question."""

    value: str
    """What to send as the answer."""
    label: str
    key: str
    """What picks it on a keyboard."""
    effect: Literal["once", "lasting", "refusal"]


class Prompt(Item, kw_only=True):
    """A question to the user."""

    question: str
    """The id to answer with."""
    kind: QuestionKind
    heading: str
    title: str
    subject: str
    """What is to be approved, such as a command. Show it exactly, never as Markdown, unless it is a plan."""
    detail: str
    options: list[Option]
    offers_review: bool = False
    """Whether the user may want to review the draft before answering."""
    free_text: str
    """A hint for a field that takes the user's own words. It is empty if only the options are taken."""
    waiting: bool = True
    answer: str | None = None
    result: str = ""
    """How it ended, in words."""


class Plan(Item, kw_only=True):
    steps: list[PlanStep]


class Note(Item, kw_only=True):
    """One line about anything else. By `topic`, a front picks an icon, or omits what it shows elsewhere."""

    topic: Topic
    text: str
    level: Literal["info", "warning", "error"] = "info"
    paths: list[str] = []
    """The files that `text` names, for a front that can shorten and link them."""
    retry_at: float | None = None
    """When the next attempt starts, in seconds since 1970, for a front that can count down."""

    @property
    def is_decision(self) -> bool:
        """Whether it only records what the user did to the draft."""
        return self.topic in ("accept", "revert", "discard")


class Ending(Item, kw_only=True):
    """How a run ended."""

    outcome: Outcome
    title: str
    reason: str
    figures: str
    """Its steps, time and cost. It is empty for a run that failed before the model answered."""
    mode: Mode
    """The mode to continue in."""
    needs_key: bool
    setting: str
    """The setting that `reason` advises to change, if any."""
    problem: str
    """`reason` without its advice on a key or a setting, for a front that has its own way to change those."""


AnyItem = Message | Reply | Step | Prompt | Plan | Note | Ending


class State(Data, kw_only=True):
    """What a session is doing now, for a status line."""

    running: bool = False
    busy: bool = False
    """True during a run, and during a check outside one."""
    activity: str = ""
    """What it is busy with, or else how that ended."""
    mode: Mode = "edit"
    model: str = ""
    effort: Effort | None = None
    started: float = 0.0
    """When the latest run started, in seconds since 1970."""
    usage: Usage = field(default_factory=Usage)
    """What the latest run has used."""
    cost: float | None = 0.0
    """The whole session's dollars, with runs that were rewound. None where a price is unknown."""
    context_tokens: int = 0
    context_window: int = 0
    """It is 0 until the first request."""
    plan: list[PlanStep] = []
    jobs: list[JobStatus] = []
    """Those that are running."""


class Choices(Data, kw_only=True):
    """What a session's next run will use, and what else it could."""

    model: str
    effort: Effort | None
    mode: Mode
    models: list[str]
    """Suggestions. Any name that the provider knows will do."""
    efforts: list[Effort]


class Append(Data, kw_only=True):
    """More text at the end of one field of an item."""

    id: str
    field: Literal["text", "thinking", "output"]
    text: str


class Update(Data, kw_only=True):
    """A change to a transcript. Apply its fields in order. A snapshot is the update from an empty one."""

    session: str
    seq: int
    """That of the event behind it. An update whose `seq` is not above a snapshot's is part of that snapshot."""
    removed: list[str] = []
    items: list[AnyItem] = []
    """Each takes the place of the item with its id, or else goes at the end."""
    appended: list[Append] = []
    state: State | None = None
    """None if it has not changed."""
