"""The workspace's sessions as a document, under the model, effort and mode of the current one."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import get_args

from lsprotocol import types as lsp

from galley.app.items import Choices
from galley.lsp.plain.code_actions import action
from galley.lsp.plain.sections import TOP, Reading, Section
from galley.settings import Mode
from galley.store.sessions import SessionSummary
from galley.text.display import one_line
from galley.text.format import count, dollars


class SessionsContent:
    def __init__(self, summaries: Sequence[SessionSummary], current: str | None, choices: Choices) -> None:
        about = "# Code actions change the choice under the cursor, or resume or delete the session there."
        chosen = {"model": choices.model, "effort": choices.effort or "default", "mode": choices.mode}
        self._current = current
        self._options: dict[str, Sequence[str]] = {
            "model": choices.models,
            "effort": ["default", *choices.efforts],
            "mode": get_args(Mode),
        }
        self.sections = [Section(TOP, ("# Galley sessions", about))]
        self.sections += [
            Section(key, (f"== The {key}: {one_line(value)}",)) for key, value in chosen.items()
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
                choose(f"Use the {key} {one_line(each)}", **{key: each})
                for each in self._options.get(key, ())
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


def _section(summary: SessionSummary, is_current: bool) -> Section:
    facts = [
        time.strftime("%Y-%m-%d %H:%M", time.localtime(summary.updated)),
        "running" if summary.running else summary.outcome or "interrupted",
        count(summary.runs, "run"),
        f"{count(summary.files, 'file')} pending",
        dollars(summary.cost),
        *(["current"] if is_current else []),
    ]
    return Section(
        summary.session, (f"== {summary.session}", f"> {one_line(summary.title)}", f"  {', '.join(facts)}")
    )
