"""The workspace's sessions as a document."""

import time
from collections.abc import Sequence

from lsprotocol import types as lsp

from galley.lsp.plain.code_actions import action
from galley.lsp.plain.sections import TOP, Reading, Section
from galley.store.sessions import SessionSummary
from galley.text.display import one_line
from galley.text.format import count, dollars


class SessionsContent:
    def __init__(self, summaries: Sequence[SessionSummary], current: str | None) -> None:
        about = (
            "# Code actions resume or delete the one under the cursor." if summaries else "# There are none."
        )
        self.sections = [Section(TOP, ("# Galley sessions", about))]
        self.sections += [_section(summary, summary.session == current) for summary in summaries]
        self._summaries = {summary.session: summary for summary in summaries}

    def actions(self, reading: Reading, line: int) -> list[lsp.CodeAction]:
        summary = self._summaries.get(reading.place(line)[0])
        if summary is None:
            return []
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
