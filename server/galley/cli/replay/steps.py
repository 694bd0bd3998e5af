"""A session's log on the screen, step by step."""

from collections.abc import Callable

from galley import events
from galley.cli.reports import moment, short_run
from galley.insight.replay.files import StepDiffs
from galley.insight.trace import Run, Span, runs_in
from galley.store.log import LogContent
from galley.terminal.progress import Progress
from galley.terminal.proposal import show_hunk
from galley.terminal.screen import Screen
from galley.text.format import count, duration, spending
from galley.workspace.policy import PathPolicy


def show_steps(screen: Screen, log: LogContent, only_run: str | None, *, full: bool) -> None:
    runs = {run.id: run for run in runs_in(log.events)}
    spans = {id(span.opening): span for run in runs.values() for span in run.spans}
    progress, diffs = Progress(screen), StepDiffs(log.header.roots)
    display = PathPolicy(log.header.roots).display
    for event in log.events:
        changed = diffs.of(event) if isinstance(event, events.DraftChanged) else []
        if only_run not in (None, event.run):
            continue
        span = spans.get(id(event))
        if isinstance(event, events.RunStarted):
            _heading(screen, runs[event.run])
        if span and span.kind == "model":
            _step(screen, progress, span, full)
        elif isinstance(event, events.ReplyDropped):
            screen.paragraph(f"Dropped: {event.reason}", "yellow", ("yellow", "! "))
        elif not isinstance(event, events.ReplyFinished):
            progress.show(event)
        if span and span.void:
            screen.print(("yellow", "  ✗ taken back with its reply"))
        if full:
            _told(screen, event)
        if decision := _decision(event, display):
            screen.gap()
            screen.paragraph(decision, "cyan")
        for file in changed:
            for hunk in file.hunks:
                show_hunk(screen, file, hunk)
            screen.gap()
    last = [*runs.values()][-1]
    if not last.finished and only_run in (None, last.id):
        screen.gap()
        screen.paragraph("The log ends here: the run is under way, or Galley was stopped.", "yellow")


def _heading(screen: Screen, run: Run) -> None:
    when = moment(run.started.time)
    facts = [when, run.started.model, f"{run.started.mode} mode", *["rewound later"] * run.rewound]
    screen.gap()
    screen.print(("bold", f"Run {short_run(run.id)}"), ("dim", "".join(f" · {each}" for each in facts)))
    screen.paragraph(run.started.task, "bold", ("cyan", "> "))


def _step(screen: Screen, progress: Progress, span: Span, full: bool) -> None:
    """A step's heading and words. They are shown before its calls, although the log has the calls first."""
    facts = f" · {duration(span.seconds)}" + (f" · {spending(span.usage)}" if span.usage.tokens else "")
    if span.helper:
        screen.print(("dim", f"  ↳ {span.title} · {span.model}{facts}"))
    else:
        screen.gap()
        screen.print(("bold", span.title), ("dim", facts))
    if isinstance(span.closing, events.ReplyFinished):
        for block in span.closing.content if full else ():
            if block["type"] == "thinking":
                screen.paragraph(block["thinking"], "dim", "  ")
        progress.show(span.closing)


def _told(screen: Screen, event: events.Event) -> None:
    match event:
        case events.HistoryStarted():
            texts = [event.system, *(block.get("text", "[an image]") for block in event.opening)]
        case events.MessageAdded():
            texts = [block.get("text", "[an image]") for block in event.content]
        case events.ToolFinished():
            texts = [event.output]
        case _:
            return
    for line in "\n\n".join(texts).split("\n"):
        screen.paragraph(line.removesuffix("\r"), "dim", ("dim", "  > "))


def _decision(event: events.Event, display: Callable[[str], str]) -> str:
    match event:
        case events.Applied():
            return f"Applied {count(len(event.hunks), 'hunk')} to {', '.join(map(display, event.paths))}."
        case events.Reverted():
            return f"Reverted {', '.join(map(display, event.paths))}."
        case events.Discarded():
            return f"Discarded {count(len(event.hunks), 'hunk')}. {event.reason}".strip()
        case events.Rewound():
            return f"Rewound to just before run {short_run(event.to)}."
    return ""
