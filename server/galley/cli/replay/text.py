"""A replay on the screen: the log step by step, or what --verify found."""

from collections import Counter

from galley import events
from galley.app.transcript import Transcript
from galley.cli.reports import moment, short_run
from galley.insight.replay.files import StepDiffs
from galley.insight.replay.verify import Difference, Verification
from galley.store.log import LogContent
from galley.telemetry.trace import Run, Span, runs_in
from galley.terminal.progress import Progress
from galley.terminal.proposal import show_diff, show_hunk
from galley.terminal.screen import Screen
from galley.text.diff import diff
from galley.text.format import count, duration, spending
from galley.text.lines import split_once
from galley.text.unified import unified
from galley.workspace.policy import PathPolicy


def show_steps(screen: Screen, log: LogContent, only_run: str | None, *, full: bool) -> None:
    runs = {run.id: run for run in runs_in(log.events)}
    spans = {id(span.opening): span for run in runs.values() for span in run.spans}
    progress, diffs = Progress(screen, replay=True), StepDiffs(log.header.roots)
    transcript = Transcript(log.header.session, PathPolicy(log.header.roots).display)

    def show(event: events.Event) -> None:
        if update := transcript.add(event):
            progress.show(update)

    for event in log.events:
        changed = diffs.of(event) if isinstance(event, events.DraftChanged) else []
        if only_run not in (None, event.run):
            continue
        span = spans.get(id(event))
        if isinstance(event, events.RunStarted):
            _heading(screen, runs[event.run])
        if isinstance(event, events.CheckFinished) and not event.configured:
            show(events.ToolOutput(id=event.id, text=event.output))
        if isinstance(event, events.ReplyDropped):
            screen.paragraph(f"Dropped: {event.reason}", "yellow", ("yellow", "! "))
        elif isinstance(event, events.Rewound):
            screen.paragraph(f"Rewound to just before run {short_run(event.to)}.", "cyan")
        elif not isinstance(event, events.ReplyFinished):
            show(event)
        if span and span.kind == "model":
            _step(screen, span, full)
            # Calls start while their reply streams, so the log has them first. A reader wants the words first.
            if isinstance(span.closing, events.ReplyFinished):
                show(span.closing)
        if span and span.void:
            screen.print(("yellow", "  ✗ taken back with its reply"))
        if full:
            _told(screen, event)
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


def _step(screen: Screen, span: Span, full: bool) -> None:
    """A step's heading and, with `full`, its thinking."""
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


def show_verification(screen: Screen, result: Verification) -> None:
    verified = count(len(result.verified), "call")
    if result.difference:
        _show_difference(screen, result.difference)
        screen.gap()
        screen.paragraph(f"Before it, {verified} gave the recorded result and draft.")
    elif result.verified:
        screen.paragraph(
            f"Verified: {verified} gave the recorded result and draft.", "green", ("green", "✓ ")
        )
    else:
        screen.paragraph("Nothing was verified: no call could be run again.", "yellow", ("yellow", "! "))
    if result.unverified:
        calls = count(len(result.unverified), "call")
        screen.paragraph(
            f"Not verified: {calls}, whose recorded effect was used.", "yellow", ("yellow", "! ")
        )
    for (name, reason), calls_alike in Counter((call.name, why) for call, why in result.unverified).items():
        screen.paragraph(f"{calls_alike} {name}: {reason}", "dim", "    ")


def _show_difference(screen: Screen, difference: Difference) -> None:
    call, then = difference.call, difference.call.finished
    assert then, "Only a finished call is run again."
    place = f"Step {call.step} of run {short_run(then.run)} differs: {call.name}, {call.started.title}"
    screen.paragraph(place, "red", ("red", "✗ "))
    if difference.files:
        screen.paragraph("Its result is the same, and the draft is not. - is the log's, + is today's.")
    elif then.is_error != difference.is_error:
        screen.paragraph(
            "It fails today, and did not then." if difference.is_error else "It fails no longer."
        )
    elif then.output == difference.output:
        screen.paragraph("Its images differ.")
    if then.output != difference.output:
        screen.paragraph("In its result, - is the log's and + is today's.")
        old, new = (split_once(text + "\n") for text in (then.output, difference.output))
        show_diff(screen, split_once(unified(old, diff(old, new))))
    for file in difference.files:
        for hunk in file.hunks:
            show_hunk(screen, file, hunk)
