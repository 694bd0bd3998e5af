"""A session's events as a document, with a place at its end for the user to type in."""

import os
from collections.abc import Iterable, Sequence

from lsprotocol import types as lsp

from galley import events
from galley.app.session import Session
from galley.checks.verdict import scope_of
from galley.lsp.code_actions import action
from galley.lsp.plain.questions import answers, takes_as_answer
from galley.lsp.plain.sections import TOP, Reading, Section, inline, quoted
from galley.text.display import one_line
from galley.text.format import count, spending
from galley.text.lines import split_once

OUTPUT_LINES = 8
_REPLY = Section("reply", ("== Type below, then send it with a code action",), for_typing=True)
_PLAN_MARKS = {"pending": "[ ]", "active": "[>]", "done": "[x]"}


class Transcript:
    def __init__(self, past: Iterable[events.Event]) -> None:
        self._runs: dict[str, list[str]] = {}
        self._streaming: list[str] = []
        for event in past:
            self.add(event)

    def add(self, event: events.Event) -> None:
        match event:
            case events.TextDelta():
                if not (event.thinking or event.helper):
                    self._streaming.append(event.text)
                return
            case events.RunStarted():
                self._runs[event.run] = [f"== Run {len(self._runs) + 1}, {event.mode} ({event.run[:8]})"]
            case events.Rewound() if event.to in self._runs:
                self._runs = dict(list(self._runs.items())[: list(self._runs).index(event.to)])
            case events.ReplyFinished() | events.ReplyDropped() if not event.helper:
                self._streaming.clear()
        if self._runs:
            next(reversed(self._runs.values())).extend(_lines(event))

    def sections(self) -> list[Section]:
        runs = [Section(run, tuple(lines)) for run, lines in self._runs.items()]
        if runs and self._streaming:
            runs[-1] = Section(runs[-1].key, (*runs[-1].lines, *quoted("".join(self._streaming), "| ")))
        return runs


class TranscriptContent:
    def __init__(self, session: Session | None, runs: Sequence[Section]) -> None:
        self.session = session
        about = f"# Session {session.id}" if session else "# A new session starts with your first task."
        self.sections = [Section(TOP, ("# Galley transcript", about)), *runs, _REPLY]
        self._runs = {section.key: number for number, section in enumerate(runs, 1)}
        self._questions = session.questions.waiting if session else []

    def seen(self) -> None:
        """Nothing here counts as a review."""

    def question_for(self, text: str) -> events.Question | None:
        """The question that this document shows and that `text` answers."""
        return next((question for question in self._waiting() if takes_as_answer(question, text)), None)

    def actions(self, reading: Reading, line: int) -> list[lsp.CodeAction]:
        actions, session = [], self.session
        if text := typed_text(reading):
            verb = (
                "Answer"
                if self.question_for(text)
                else "Steer the run"
                if session and session.running
                else "Run"
            )
            actions.append(action(f"{verb}: “{one_line(text, 80)}”", "galley.send", document="transcript"))
        actions += [each for question in self._waiting() for each in answers(question, read=True)]
        if session and not session.running and (run := reading.place(line)[0]) in self._runs:
            title = f"Rewind to before run {self._runs[run]}"
            actions.append(action(title, "galley.rewind", session=session.id, run=run))
        return actions

    def _waiting(self) -> list[events.Question]:
        return [each for each in self._questions if self.session and each in self.session.questions.waiting]


def typed_text(reading: Reading) -> str:
    return "\n".join(reading.typed().values())


def _lines(event: events.Event) -> list[str]:
    match event:
        case events.RunStarted():
            return [*quoted(event.task, "> "), ""]
        case events.Steered():
            return quoted(event.text, "> ")
        case events.ReplyFinished() if not event.helper:
            texts = [block["text"] for block in event.content if block["type"] == "text"]
            return quoted("\n".join(texts), "| ") if texts else []
        case events.ToolStarted():
            return [f"{'  *' if event.helper else '*'} {one_line(event.title, 200)}"]
        case events.ToolFinished() if event.is_error or event.name == "run_shell":
            return _tail(event.output)
        case events.CheckFinished(configured=True):
            verdict = "passed" if event.exit_code == 0 else "did not pass"
            return [
                f"* Check {verdict}{scope_of(event.hunks)}: {inline(event.command)}",
                *(_tail(event.output) if event.exit_code != 0 else ()),
            ]
        case events.Question():
            options = [inline(option) for option in event.options]
            choose = [f"  Answer with a code action: {', '.join(options)}"] if options else []
            return [*quoted(event.text, "? "), *choose]
        case events.QuestionAnswered():
            return ["  Not answered."] if event.answer is None else quoted(event.answer, "> ")
        case events.PlanUpdated():
            return [f"  {_PLAN_MARKS[step.status]} {inline(step.text)}" for step in event.steps]
        case events.RunFinished():
            end = f"{event.outcome.capitalize()}: {count(event.steps, 'step')}, {spending(event.usage)}"
            return [*(quoted(event.reason, "! ") if event.reason else ()), "", end]
    return _aside(event)


def _aside(event: events.Event) -> list[str]:
    match event:
        case events.ReplyDropped(retry_in=float()):
            return quoted(f"{event.reason} Trying again.", "! ")
        case events.Notice():
            return quoted(event.text, "! ")
        case events.Remembered(value=""):
            return [f"* Forgot {inline(event.key)}"]
        case events.Remembered():
            return [f"* Remembered {inline(event.key)}: {inline(event.value)}"]
        case events.Compacted():
            return ["* Summarised the conversation, to make room"]
        case events.Applied() | events.Reverted() | events.Discarded():
            verb = type(event).__name__.lower()
            return [f"You {verb} changes to {inline(os.path.basename(path))}" for path in event.paths]
    return []


def _tail(output: str) -> list[str]:
    lines = split_once(output.strip())
    cut = [f"    ({count(len(lines) - OUTPUT_LINES, 'earlier line')})"] if len(lines) > OUTPUT_LINES else []
    return [*cut, *quoted("".join(lines[-OUTPUT_LINES:])[-2000:], "  : ")] if lines else []
