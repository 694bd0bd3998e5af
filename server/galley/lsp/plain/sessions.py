"""The workspace's sessions as a document, under the model, effort and mode of the current one."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import get_args

from lsprotocol import types as lsp

from galley.app.items import Choices
from galley.lsp.plain.code_actions import action
from galley.lsp.plain.sections import TOP, Reading, Section, quoted
from galley.settings import Mode
from galley.store.sessions import SessionSummary
from galley.text.display import one_line
from galley.text.format import count, dollars


class SessionsContent:
    def __init__(self, summaries: Sequence[SessionSummary], current: str | None, choices: Choices) -> None:
        about = "# Code actions change a choice, or resume a session."
        chosen = {"model": choices.model, "effort": choices.effort or "default", "mode": choices.mode}
        self._current = current
        options: dict[str, Sequence[str]] = {
            "model": choices.models,
            "effort": ["default", *choices.efforts],
            "mode": get_args(Mode),
        }
        self._others = {key: [each for each in options[key] if each != chosen[key]] for key in options}
        self.sections = [Section(TOP, ("# Galley sessions", about))]
        self.sections += [
            Section(key, (f"== {key.title()}: {one_line(chosen[key])}", *_alternatives(others)))
            for key, others in self._others.items()
        ]
        self.sections += [_section(summary, summary.session == current) for summary in summaries]
        self._summaries = {summary.session: summary for summary in summaries}

    def actions(self, reading: Reading, line: int) -> list[lsp.CodeAction]:
        key = reading.place(line)[0]
        summary = self._summaries.get(key)
        if summary is None:
            choose: Callable[..., lsp.CodeAction] = partial(
                action, command="galley.choose", session=self._current
            )
            return [
                choose(f"Use the {name} {one_line(each)}", **{name: each})
                for name, others in self._others.items()
                for each in (others if key in (name, TOP) else ())
            ]
        title, draft = one_line(summary.title, 50), f" and its draft of {count(summary.files, 'file')}"
        return [
            action(f"Resume “{title}”", "galley.open", session=summary.session, document="transcript"),
            action(
                f"Delete “{title}”{draft if summary.files else ''}",
                "galley.deleteSession",
                session=summary.session,
            ),
        ]


def _alternatives(others: Sequence[str]) -> list[str]:
    return quoted(f"or {', '.join(others)}", "#  ") if others else []


def _section(summary: SessionSummary, is_current: bool) -> Section:
    facts = [
        time.strftime("%Y-%m-%d %H:%M", time.localtime(summary.updated)),
        "running" if summary.running else summary.outcome or "interrupted",
        count(summary.runs, "run"),
        f"{count(summary.files, 'file')} pending",
        dollars(summary.cost),
    ]
    return Section(
        summary.session,
        (
            f"== Session {summary.session}{' (current)' * is_current}",
            f"> {one_line(summary.title)}",
            f"  {', '.join(facts)}",
        ),
    )
