"""The review document's code actions, lenses and jumps to the source."""

import re
from collections.abc import Sequence

from lsprotocol import types as lsp

from galley.app.review import Review
from galley.lsp.plain.code_actions import action
from galley.lsp.plain.review_text import TITLE, file_key, review_sections
from galley.lsp.plain.sections import TOP, Reading, Section
from galley.proposal import Proposal, ProposedFile, ProposedHunk
from galley.text.display import one_line
from galley.text.lines import split_once

QUOTED_LINES = 40


class NoReview:
    sections = (Section(TOP, (TITLE, "# There is no session yet. Give Galley a task first.")),)

    def actions(self, reading: Reading, line: int) -> list[lsp.CodeAction]:
        return []


class ReviewContent:
    def __init__(self, review: Review, proposal: Proposal) -> None:
        self.session = session = review.session
        self._review = review
        self.sections = review_sections(proposal, session.runner.last_run, running=session.runner.running)
        self._proposal = proposal
        self._has_checks = bool(review.client.settings.check)
        self._places: dict[str, tuple[ProposedFile, ProposedHunk | None]] = {}
        for file in proposal.files:
            self._places |= {file_key(file): (file, None)} | {hunk.id: (file, hunk) for hunk in file.hunks}

    def seen(self) -> None:
        if self._proposal.revision == self.session.files.revision:
            self._review.mark_shown(self._proposal)

    def actions(self, reading: Reading, line: int) -> list[lsp.CodeAction]:
        file, hunk = self._places.get(reading.place(line)[0], (None, None))
        return [
            *self._on_comments(reading),
            *(self._on_hunk(reading, file, hunk) if file and hunk else ()),
            *(self._on_file(reading, file) if file else ()),
            *self._on_all(reading),
        ]

    def lenses(self, reading: Reading) -> list[lsp.CodeLens]:
        headings = {key: line for line, (key, _) in reversed(list(enumerate(reading.places)))}
        lenses = []
        for key, line in headings.items():
            file, hunk = self._places.get(key, (None, None))
            if file:
                actions = self._on_hunk(reading, file, hunk) if hunk else self._on_file(reading, file)
            else:
                actions = [*self._on_comments(reading), *self._on_all(reading)] if key == TOP else []
            at = lsp.Range(lsp.Position(line, 0), lsp.Position(line, 0))
            lenses += [lsp.CodeLens(range=at, command=each.command) for each in actions]
        return sorted(lenses, key=lambda lens: lens.range.start.line)

    def source(self, reading: Reading, line: int) -> tuple[str, int] | None:
        """The place that a line of the review is about: the path as the proposal has it, and a line from 0."""
        key, index = reading.place(line)
        file, _ = self._places.get(key, (None, None))
        if file is None or file.change == "create":
            return None
        lines, number = next(section.lines for section in self.sections if section.key == key), 0
        for position, text in enumerate(lines[: index + 1]):
            if span := re.match(r"@@ -(\d+)", text):
                number = max(0, int(span[1]) - 1)
            elif position < index:
                number += text.startswith((" ", "-"))
        return file.old_path, number

    def revision_task(self, reading: Reading) -> str:
        parts = []
        for key, comment in reading.typed().items():
            file, hunk = self._places.get(key, (None, None))
            if file and hunk:
                quote = "".join(split_once(hunk.diff)[:QUOTED_LINES])
                parts.append(f"On {file.path}:{hunk.line}: {comment}\n<hunk>\n{quote}</hunk>")
            else:
                parts.append(f"On {file.path}: {comment}" if file else comment)
        return "\n\n".join(["Revise the draft from my comments.", *parts])

    def _on_comments(self, reading: Reading) -> list[lsp.CodeAction]:
        return (
            [action("Revise from my comments", "galley.send", document="review")] if reading.typed() else []
        )

    def _on_hunk(self, reading: Reading, file: ProposedFile, hunk: ProposedHunk) -> list[lsp.CodeAction]:
        where, session = f"({one_line(file.path, 60)}:{hunk.line})", self.session.id
        if hunk.conflict:
            choices = {
                "mine": "Keep my text",
                "draft": "Take the draft's text",
                "redo": "Redo it on top of my text",
            }
            return [
                action(f"{title} {where}", "galley.resolve", session=session, hunk=hunk.id, take=take)
                for take, title in choices.items()
            ]
        actions = self._accept_or_not(reading, "this hunk", where, [hunk])
        if self._has_checks and len(self._places) > 2:
            actions.append(
                action(
                    "Run the checks with this hunk alone", "galley.check", session=session, hunks=[hunk.id]
                )
            )
        return actions

    def _on_file(self, reading: Reading, file: ProposedFile) -> list[lsp.CodeAction]:
        return self._accept_or_not(reading, "this file", f"({one_line(file.path, 60)})", file.hunks)

    def _accept_or_not(
        self, reading: Reading, what: str, where: str, hunks: Sequence[ProposedHunk]
    ) -> list[lsp.CodeAction]:
        ids, session = [hunk.id for hunk in hunks], self.session.id
        discard = action(f"Discard {what} {where}", "galley.discard", session=session, hunks=ids)
        # A user who has changed or deleted lines of a hunk expects something other than that hunk.
        if not reading.intact.issuperset(ids):
            return [discard]
        title = f"Apply {what} {where}{', which is sensitive' if hunks[0].sensitive else ''}"
        return [
            action(title, "galley.apply", session=session, revision=self._proposal.revision, hunks=ids),
            discard,
        ]

    def _on_all(self, reading: Reading) -> list[lsp.CodeAction]:
        proposal, session, actions = self._proposal, self.session.id, []
        if ids := [hunk.id for hunk in proposal.hunks]:
            if reading.intact.issuperset(ids):
                actions.append(
                    action("Apply all", "galley.apply", session=session, revision=proposal.revision)
                )
            actions.append(action("Discard all", "galley.discard", session=session, hunks=ids))
            if self._has_checks:
                actions.append(action("Run the checks", "galley.check", session=session))
        if proposal.can_revert:
            actions.append(action("Revert the last apply", "galley.revert", session=session))
        return actions
