"""A proposal as a diff document, with its code actions and lenses. A hunk's id is the key of its section."""

import re
from collections.abc import Sequence
from functools import partial

from lsprotocol import types as lsp

from galley.app.review import Review
from galley.events import RunFinished
from galley.lsp.plain.code_actions import action, line_start
from galley.lsp.plain.hunk_edits import with_edits
from galley.lsp.plain.sections import TOP, Reading, Section, inline, quoted
from galley.proposal import Proposal, ProposedFile, ProposedHunk
from galley.text.display import one_line, visible
from galley.text.format import count, spending
from galley.text.lines import split_once, with_newlines

QUOTED_LINES = 40
TITLE = "# Galley review"
_HELP = (
    "# Code actions apply or discard a hunk, a file or all.",
    "# You can edit a hunk's + lines, or comment under it.",
)
CONFLICT = "# CONFLICT: you changed this too. - is your text, and + the draft's."
_RESOLUTIONS = {"mine": "Keep my text", "draft": "Take the draft's text", "redo": "Redo it on top of my text"}


class ReviewContent:
    def __init__(self, review: Review, proposal: Proposal) -> None:
        runner = review.session.runner
        self.sections = review_sections(proposal, runner.last_run, running=runner.running)
        self._review = review
        self._proposal = proposal
        self._has_checks = bool(review.client.settings.check)
        self._action = partial(action, session=proposal.session)
        self._places: dict[str, tuple[ProposedFile, ProposedHunk | None]] = {}
        for file in proposal.files:
            self._places |= {file_key(file): (file, None)} | {hunk.id: (file, hunk) for hunk in file.hunks}

    def seen(self) -> None:
        if self._proposal.revision == self._review.session.files.revision:
            self._review.mark_shown(self._proposal)

    def actions(self, reading: Reading, line: int) -> list[lsp.CodeAction]:
        file, hunk = self._places.get(reading.place(line)[0], (None, None))
        return [
            *self._on_typing(reading),
            *(self._on_hunk(reading, hunk) if hunk else ()),
            *(
                self._apply_or_discard(reading, f"this file ({one_line(file.path, 60)})", file.hunks)
                if file
                else ()
            ),
            *self._on_all(reading),
        ]

    def lenses(self, reading: Reading) -> list[lsp.CodeLens]:
        headings = {key: line for line, (key, _) in reversed(list(enumerate(reading.places)))}
        lenses = []
        for key, line in headings.items():
            file, hunk = self._places.get(key, (None, None))
            if file and hunk:
                actions = self._on_hunk(reading, hunk)
                if hunk.id in reading.edits:
                    actions = [*self._on_edit(reading, file), *actions]
            elif file:
                actions = self._apply_or_discard(reading, "this file", file.hunks)
            else:
                actions = [*self._on_typing(reading), *self._on_all(reading)] if key == TOP else []
            lenses += [lsp.CodeLens(range=line_start(line), command=each.command) for each in actions]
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

    def command_for(self, reading: Reading) -> tuple[str, object]:
        """The command that sends the user's comments, and its argument."""
        parts = []
        for key, comment in reading.typed().items():
            file, hunk = self._places.get(key, (None, None))
            if file and hunk:
                quote = "".join(split_once(hunk.diff)[:QUOTED_LINES])
                parts.append(f"On {file.path}:{hunk.line}: {comment}\n<hunk>\n{quote}</hunk>")
            else:
                parts.append(f"On {file.path}: {comment}" if file else comment)
        task = "\n\n".join(["Revise the draft from my comments.", *parts])
        return "galley.run", {"task": task, "session": self._proposal.session, "mode": "edit"}

    def _on_typing(self, reading: Reading) -> list[lsp.CodeAction]:
        """The actions that send what the user has typed: an edit for each file, and all the comments."""
        actions = [each for file in self._proposal.files for each in self._on_edit(reading, file)]
        return [*actions, action("Revise from my comments", "galley.send")] if reading.typed() else actions

    def _on_edit(self, reading: Reading, file: ProposedFile) -> list[lsp.CodeAction]:
        edits = [(hunk, reading.edits[hunk.id].new_side) for hunk in file.hunks if hunk.id in reading.edits]
        proposed = self._review.versions(file.path)[1] if edits else None
        base = proposed.text if proposed else ""
        if not edits or (text := with_edits(base, edits)) is None:
            return []
        title = f"Put my edit into the draft ({one_line(file.path, 60)})"
        return [self._action(title, "galley.edit", path=file.path, text=text, base=base)]

    def _on_hunk(self, reading: Reading, hunk: ProposedHunk) -> list[lsp.CodeAction]:
        actions = hunk_actions(self._proposal, hunk, can_apply=hunk.id in reading.intact)
        if self._has_checks and len(self._places) > 2 and hunk.id in reading.intact and not hunk.conflict:
            actions.append(
                self._action("Run the checks with this hunk alone", "galley.check", hunks=[hunk.id])
            )
        return actions

    def _on_all(self, reading: Reading) -> list[lsp.CodeAction]:
        actions = self._apply_or_discard(reading, "all", None) if self._proposal.hunks else []
        if self._proposal.setup and reading.intact.issuperset(
            [TOP, *(hunk.id for hunk in self._proposal.hunks)]
        ):
            title = "Apply all and run the set-up" if self._proposal.hunks else "Run the set-up"
            apply = self._action(
                f"{title}, unconfined", "galley.apply", revision=self._proposal.revision, setup=True
            )
            actions.insert(0, apply)
        if self._proposal.hunks and self._has_checks:
            actions.append(self._action("Run the checks", "galley.check"))
        if self._proposal.can_revert:
            actions.append(self._action("Revert the last apply", "galley.revert"))
        if self._proposal.can_undo_discard:
            actions.append(self._action("Bring back the last discard", "galley.undoDiscard"))
        return actions

    def _apply_or_discard(
        self, reading: Reading, what: str, hunks: Sequence[ProposedHunk] | None
    ) -> list[lsp.CodeAction]:
        """None stands for all hunks. Applying those leaves out the sensitive ones."""
        meant = hunks or self._proposal.hunks
        ids = [hunk.id for hunk in meant]
        title = f"Apply {what}{', which is sensitive' if hunks and hunks[0].sensitive else ''}"
        apply = self._action(title, "galley.apply", revision=self._proposal.revision, hunks=hunks and ids)
        discard = self._action(f"Discard {what}", "galley.discard", hunks=ids)
        # A user who has changed or deleted lines of a hunk expects something other than that hunk.
        can_apply = reading.intact.issuperset(ids) and not all(hunk.conflict for hunk in meant)
        return [apply, discard] if can_apply else [discard]


def hunk_actions(
    proposal: Proposal, hunk: ProposedHunk, *, can_apply: bool, title: str = "{}"
) -> list[lsp.CodeAction]:
    """What can be done with one hunk, in the review or in its source file. `title` is a template for the titles."""
    act = partial(action, session=proposal.session)
    if hunk.conflict:
        resolve = partial(act, command="galley.resolve", hunk=hunk.id)
        return [resolve(title.format(words), take=take) for take, words in _RESOLUTIONS.items()]
    words = f"Apply this hunk{', which is sensitive' * hunk.sensitive}"
    apply = act(title.format(words), "galley.apply", revision=proposal.revision, hunks=[hunk.id])
    discard = act(title.format("Discard this hunk"), "galley.discard", hunks=[hunk.id])
    return [apply, discard] if can_apply else [discard]


def _is_editable(file: ProposedFile, hunk: ProposedHunk) -> bool:
    """Whether the hunk's lines in the review are exactly those of the file, with no escapes."""
    is_text = file.editable and (hunk.kind == "lines" or file.change == "create")
    return is_text and not hunk.conflict and visible(diff := with_newlines(hunk.diff)) == diff


def file_key(file: ProposedFile) -> str:
    return f"file {file.path}"


def review_sections(proposal: Proposal, run: RunFinished | None, *, running: bool) -> list[Section]:
    sections = [Section(TOP, (TITLE, *_top(proposal, run, running)))]
    for file in proposal.files:
        what = {"create": " (new)", "delete": " (deleted)", "rename": " (renamed)", "edit": ""}[file.change]
        sections.append(Section(file_key(file), (f"diff {inline(file.path)}{what}",)))
        sections += [
            Section(hunk.id, hunk_lines(file, hunk), editable=_is_editable(file, hunk)) for hunk in file.hunks
        ]
    return sections


def _top(proposal: Proposal, run: RunFinished | None, running: bool) -> list[str]:
    size = f"{count(len(proposal.hunks), 'hunk')} in {count(len(proposal.files), 'file')}"
    if conflicts := sum(hunk.conflict for hunk in proposal.hunks):
        size += f", with {count(conflicts, 'conflict')}"
    lines = [f"# {size}. Nothing changes until you apply." if proposal.files else "# Nothing is pending."]
    if running:
        lines.append("# A run is under way, so this may still change.")
    elif run:
        lines += quoted(f"The run stopped. {run.reason}", "# ! ") if run.reason else ()
        lines += ["#", *quoted(run.summary, "# | "), "#"] if run.summary else ()
    if proposal.files or proposal.setup:
        lines += _evidence(proposal)
    if run and not running:
        lines.append(f"# Cost: {count(run.steps, 'step')}, {spending(run.usage)}")
    if proposal.can_revert:
        lines.append("# A code action reverts the last apply.")
    return [*lines, "#", *_HELP] if proposal.files else lines


def _evidence(proposal: Proposal) -> list[str]:
    lines = [f"# Checks: {inline(proposal.evidence)}"]
    for detail in proposal.details:
        lines += [f"#   {inline(detail.text)}", *(quoted(detail.output, "#   | ") if detail.output else ())]
    return lines


def hunk_lines(file: ProposedFile, hunk: ProposedHunk) -> tuple[str, ...]:
    if hunk.kind == "rename":
        body = [f"# Renames {inline(file.old_path)} to {inline(file.path)}"]
    else:
        body = _diff_lines(hunk.diff)
    span = body.pop(0) if body and body[0].startswith("@@") else "@@"
    remarks = []
    if hunk.conflict:
        remarks.append(CONFLICT)
    if hunk.sensitive:
        remarks.append("# SENSITIVE: it can run unasked or widen access, so “Apply all” leaves it out.")
    if hunk.origin:
        remarks.append(f"# Made by the command: {inline(hunk.origin)}")
    return (f"{span} hunk {hunk.id}", *remarks, *body)


def _diff_lines(diff: str) -> list[str]:
    """A CR is shown unless every line has it, since a line's ending may be all that changes."""
    lines = split_once(diff)
    ended = [line for line, after in zip(lines, (*lines[1:], " "), strict=True) if after[0] != "\\"]
    ending = "\r\n" if all(line.endswith("\r\n") for line in ended if line[0] in "+- ") else "\n"
    shown = [inline(line.removesuffix(ending).removesuffix("\n")) for line in lines]
    return [line if line.startswith(("+", "-", " ", "@@", "\\")) else f"# {line}" for line in shown]
