"""How an apply or a revert went, in words."""

from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from galley.errors import GalleyError
from galley.events import Data
from galley.text.format import count

if TYPE_CHECKING:
    from galley.apply.deliver import Delivery

_NOT_MADE = "The editor did not make the edit, as happens if you type just then. Try again."


class Report(Data, kw_only=True):
    """How an apply or a revert went."""

    applied: list[str]
    """The ids of the hunks that were applied, or taken back."""
    pending: list[str]
    """Those that were asked for and did not arrive, and the sensitive ones that "all" passes over."""
    unsaved: list[str]
    message: str
    warning: bool = False
    """Not all went as the user would expect, so the message must be shown where they will see it."""
    setup: list[str] = []
    """The set-up commands that are still to be run. `message` ends with them, each on its own line."""
    setup_failed: bool = False
    """Whether the set-up was asked for, and it or a check after it did not succeed."""


def with_setup(report: Report, left: Sequence[str], outcome: str = "", *, failed: bool = False) -> Report:
    """The report of an apply, with how its set-up went and the commands that are `left`."""
    lines = ["This set-up is still to be run:", *left] if left else []
    message = " ".join(filter(None, [report.message, outcome, "\n".join(lines)]))
    warning = report.warning or failed or bool(left)
    return replace(report, message=message, warning=warning, setup=[*left], setup_failed=failed)


def report_of(
    delivery: "Delivery", verb: str, display: Callable[[str], str], passed_over: Sequence[str] = ()
) -> Report:
    """The report on a delivery. One that failed altogether is an error instead."""

    def about(paths: Iterable[str], sentence: str) -> list[str]:
        names = ", ".join(map(display, paths))
        return [sentence.format(names)] if names else []

    unfinished = about(delivery.unfinished, "The revert stopped halfway in {}. Revert again to finish it.")
    if delivery.faults and not delivery.arrived:
        raise GalleyError(" ".join([*delivery.faults[:3], *unfinished]))
    applied = [hunk for update in delivery.arrived for hunk in update.hunks]
    begun, done = {update.path for update in delivery.arrived}.union(delivery.unfinished), set(applied)
    partial = [update.destination for update in delivery.arrived if update.is_partial]
    troubles = [*delivery.notes]
    if missing := [
        display(each.destination) + " (in part)" * (each.path in begun) for each in delivery.missing
    ]:
        troubles += [
            f"Not changed: {', '.join(missing)}.",
            *(delivery.faults[:3] or [_NOT_MADE] * (not delivery.notes)),
            *unfinished,
        ]
    troubles += about(partial, "Where you have changed the same lines since, your text stays: {}.")
    formatted = [update.destination for update in delivery.arrived if update.stays_formatted]
    troubles += about(formatted, "You have worked on the formatted text since, so the formatting stays: {}.")
    troubles += about(
        delivery.dropped, "The draft has newer changes to {}, so those hunks are not back in it."
    )
    if passed_over:
        troubles.append(f"Left pending, to be accepted by name: {count(len(passed_over), 'sensitive hunk')}.")
    size = f"{count(len(applied), 'hunk')} in {count(len(delivery.arrived), 'file')}{', in part' * bool(partial)}"
    made = f"{verb} {size}." if delivery.arrived else f"Nothing was {verb.lower()}."
    return Report(
        applied=applied,
        pending=[
            *(hunk for update in delivery.missing for hunk in update.hunks if hunk not in done),
            *passed_over,
        ],
        unsaved=[*map(display, delivery.unsaved)],
        message=" ".join([made, *troubles, *about(delivery.unsaved, "Not saved yet: {}.")]),
        warning=bool(troubles),
    )
