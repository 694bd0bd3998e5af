"""Ending what a crash left open, so that every front sees a session at rest."""

import itertools
from collections.abc import Sequence

from galley.app.journal import Journal
from galley.events import (
    CheckFinished,
    CheckStarted,
    Event,
    Question,
    QuestionAnswered,
    ReplyFinished,
    RunFinished,
    RunStarted,
    Usage,
)


def close_interrupted(journal: Journal, events: Sequence[Event]) -> None:
    latest = list(itertools.takewhile(lambda event: not isinstance(event, RunStarted), reversed(events)))[
        ::-1
    ]
    if len(latest) == len(events):
        return
    journal.run = events[-len(latest) - 1].run
    # A check that the user started asks its question after the run's end.
    answered = {event.id for event in latest if isinstance(event, QuestionAnswered)}
    for event in latest:
        if isinstance(event, Question) and event.id not in answered:
            journal.emit(QuestionAnswered(id=event.id, answer=None))
    ended = {event.id for event in latest if isinstance(event, CheckFinished)}
    for event in latest:
        if isinstance(event, CheckStarted) and event.id not in ended:
            journal.emit(
                CheckFinished(
                    id=event.id,
                    command=event.command,
                    exit_code=None,
                    output="Galley stopped during this check.",
                    configured=True,
                    started=event.time,
                    content={},
                    cancelled=True,
                )
            )
    if not any(isinstance(event, RunFinished) for event in latest):
        replies = [event for event in latest if isinstance(event, ReplyFinished)]
        usage = replies[-1].total if replies else Usage()
        reason = "Galley stopped during this run. The draft is kept, and you can continue."
        journal.emit(RunFinished(outcome="cancelled", reason=reason, steps=len(replies), usage=usage))
