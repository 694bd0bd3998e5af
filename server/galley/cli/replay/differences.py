"""What `galley replay --verify` found, on the screen."""

from collections import Counter

from galley.cli.reports import short_run
from galley.insight.replay.verify import Difference, Verification
from galley.terminal.proposal import show_diff, show_hunk
from galley.terminal.screen import Screen
from galley.text.diff import diff
from galley.text.format import count
from galley.text.lines import split_once
from galley.text.unified import unified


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
