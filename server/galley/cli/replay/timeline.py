"""The page of `galley replay --html`: where a session's time and money went."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from importlib import resources
from typing import NamedTuple

import jinja2

from galley import events
from galley.app.items import Note, Step
from galley.app.transcript import Transcript
from galley.cli.reports import moment, percent, short_run
from galley.insight.replay.files import StepDiffs
from galley.proposal import ProposedFile
from galley.store.log import LogContent
from galley.telemetry.trace import Kind, Run, Span, runs_in
from galley.text import format as figures
from galley.text.display import visible
from galley.text.lines import split_once
from galley.workspace.policy import PathPolicy

MAX_TEXT_CHARACTERS = 50_000
_TIME_LABELS: dict[Kind | None, str] = {
    "model": "Model",
    "tool": "Tools",
    "check": "Checks",
    "summary": "Summaries",
    "question": "Waiting for the user",
    None: "Start-up and waits",
}
_MONEY_LABELS = {"model": "Steps", "helper": "Helpers", "summary": "Summaries", "failed": "Dropped replies"}


class Share(NamedTuple):
    style: str
    label: str
    amount: float
    text: str


class Row(NamedTuple):
    """A span, or a change to the draft."""

    span: Span | None = None
    texts: Sequence[tuple[str, str]] = ()
    """Each under its heading."""
    file: ProposedFile | None = None


def timeline_page(log: LogContent, only_run: str | None) -> str:
    """The HTML page. Every value in it passes through `visible`, and then through the template's escaping."""
    environment = jinja2.Environment(
        autoescape=True,
        # A macro's own output is a subclass of str, and has been through this already.
        finalize=lambda value: visible(value) if type(value) is str else value,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "duration": _duration,
        "dollars": figures.dollars,
        "tokens": figures.tokens,
        "counted": figures.count,
        "percent": percent,
        "lines": lambda text: [line.rstrip("\r\n") for line in split_once(_cut(text))],
        "moment": moment,
        "short": short_run,
    }
    template = resources.files("galley.cli.replay").joinpath("timeline.html").read_text("utf-8")
    runs = [run for run in runs_in(log.events) if only_run in (None, run.id)]
    context: dict[str, object] = {
        "header": log.header,
        "runs": runs,
        "rows": _rows(log, runs),
        "time": _time,
        "money": _money,
        "afterwards": _afterwards(log),
        "total": sum((span.usage for run in runs for span in (*run.spans, *run.later)), events.Usage()),
    }
    return environment.from_string(template).render(context)


def _rows(log: LogContent, runs: Sequence[Run]) -> dict[str, list[Row]]:
    spans = {id(span.opening): span for run in runs for span in run.spans}
    rows: defaultdict[str, list[Row]] = defaultdict(list)
    told: defaultdict[str, list[str]] = defaultdict(list)
    diffs, is_running = StepDiffs(log.header.roots), False
    for event in log.events:
        if span := spans.get(id(event)):
            news = "\n\n".join(told.pop(span.helper, ())) if span.kind == "model" else ""
            texts = [(heading, _cut(text)) for heading, text in (("Told first", news), *_texts(span)) if text]
            rows[event.run].append(Row(span, texts))
        elif isinstance(event, events.MessageAdded):
            told[event.helper] += [block.get("text", "[an image]") for block in event.content]
        elif isinstance(event, events.DraftChanged):
            rows[event.run] += [Row(file=file) for file in diffs.of(event) if is_running]
        elif isinstance(event, events.RunStarted | events.RunFinished):
            is_running = isinstance(event, events.RunStarted)
            told.clear()
    return rows


def _afterwards(log: LogContent) -> dict[str, dict[str, Note | Step]]:
    """What the user did after each run, such as an accept or a check."""
    transcript = Transcript(log.header.session, PathPolicy(log.header.roots).display)
    afterwards: defaultdict[str, dict[str, Note | Step]] = defaultdict(dict)
    for event in log.events:
        for item in update.items if (update := transcript.add(event)) else ():
            if isinstance(item, Note | Step) and (
                not transcript.state.running or getattr(item, "is_decision", False)
            ):
                afterwards[event.run][item.id] = item
    return afterwards


def _texts(span: Span) -> Iterator[tuple[str, str]]:
    match span.opening:
        case events.ToolStarted(input=arguments):
            for name, value in arguments.items():
                shown = value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)
                yield name, shown
        case events.Question(text=text):
            yield "Question", text
        case events.Compacted(tokens_before=before, tokens_after=after):
            yield "Effect", f"{figures.tokens(before)} tokens became {figures.tokens(after)}."
    match span.closing:
        case events.ReplyFinished(content=content):
            for heading, kind in (("Thinking", "thinking"), ("Reply", "text")):
                yield heading, "\n\n".join(block[kind] for block in content if block["type"] == kind)
        case events.ReplyDropped(reason=reason):
            yield "Dropped", reason
        case events.ToolFinished(output=output) | events.CheckFinished(output=output):
            yield "Result", output
        case events.QuestionAnswered(answer=answer):
            yield "Answer", answer or "Nobody answered."


def _time(run: Run) -> list[Share]:
    spent = [(kind, seconds) for kind in _TIME_LABELS if (seconds := run.time_spent()[kind]) >= 0.001]
    return [Share(kind or "idle", _TIME_LABELS[kind], seconds, _duration(seconds)) for kind, seconds in spent]


def _money(run: Run) -> list[Share]:
    """What the run spent on each kind of request: dollars, or tokens if a price is unknown."""
    usages: defaultdict[str, events.Usage] = defaultdict(events.Usage)
    for span in run.spans:
        usages["failed" if span.failed else "helper" if span.helper else span.kind] += span.usage
    priced = run.usage.cost is not None
    return [
        Share(style, label, usage.cost or 0, figures.dollars(usage.cost or 0))
        if priced
        else Share(style, label, usage.tokens, f"{figures.tokens(usage.tokens)} tokens")
        for style, label in _MONEY_LABELS.items()
        if (usage := usages[style]).tokens
    ]


def _duration(seconds: float) -> str:
    if seconds < 0.001:
        return "<1 ms"
    return f"{seconds * 1000:.0f} ms" if seconds < 0.9995 else figures.duration(seconds)


def _cut(text: str) -> str:
    more = len(text) - MAX_TEXT_CHARACTERS
    return text if more <= 0 else f"{text[:MAX_TEXT_CHARACTERS]}\n[{more:,} more characters are in the log.]"
