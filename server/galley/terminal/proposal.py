"""A proposal on the screen: its files, the evidence for it, and its hunks."""

import difflib
import re
from collections.abc import Collection, Sequence

from rich.cells import cell_len

from galley.app.report import Report
from galley.proposal import Proposal, ProposedFile, ProposedHunk, Tone
from galley.terminal.screen import Screen, Span, Style
from galley.text.format import count
from galley.text.lines import ending_of, split_once

MAX_LISTED = 30
MAX_COMPARED_CHARACTERS = 600

TONES: dict[Tone, tuple[Style, str]] = {
    "good": ("green", "✓ "),
    "bad": ("red", "✗ "),
    "warning": ("yellow", "! "),
    "plain": ("dim", "  "),
}
_LINE_STYLES: dict[str, Style] = {"+": "green", "-": "red", " ": "plain"}


def show_summary(screen: Screen, proposal: Proposal) -> None:
    screen.gap()
    totals = f": {count(len(proposal.hunks), 'hunk')} in {count(len(proposal.files), 'file')}"
    screen.print(("bold", "Proposal"), totals)
    listed = proposal.files[:MAX_LISTED]
    column = min(44, max(cell_len(_name(file)) for file in listed))
    for file in listed:
        padding = " " * (column - cell_len(_name(file)))
        screen.print(
            ("dim", f"  {file.change:<7}"), _name(file), padding, *_size(file.hunks), *_flags(file.hunks)
        )
    if len(proposal.files) > len(listed):
        screen.print(("dim", f"  … and {count(len(proposal.files) - len(listed), 'more file')}"))
    mark = TONES[proposal.tone]
    screen.paragraph(proposal.evidence, mark[0], mark)
    for detail in proposal.details:
        screen.paragraph(detail.text, TONES[detail.tone][0], "  ")
        for line in detail.output.splitlines():
            # A failure's output may be cut short, but a command to be approved may not.
            (screen.brief if detail.tone == "bad" else screen.print)(("dim", f"    {line}"))


def show_commands(screen: Screen, commands: Sequence[str]) -> None:
    """Print them whole and unwrapped, so that they can be copied."""
    for command in commands:
        for line in command.split("\n"):
            screen.print(line)


def show_report(screen: Screen, report: Report) -> None:
    words = report.message.removesuffix("\n".join(report.setup)).rstrip()
    screen.paragraph(words, "yellow" if report.pending or report.warning else "green")
    show_commands(screen, report.setup)


def show_hunks(screen: Screen, proposal: Proposal, without: Collection[str] = ()) -> None:
    for file in proposal.files:
        for hunk in file.hunks:
            if hunk.id not in without:
                show_hunk(screen, file, hunk)


def show_hunk(screen: Screen, file: ProposedFile, hunk: ProposedHunk, place: str = "") -> None:
    screen.gap()
    where = f"{file.path}:{hunk.line}" if hunk.kind == "lines" else _name(file)
    change = f"  {file.change}" if hunk.kind == "file" else ""
    screen.print(("cyan", f"── {place}"), ("bold", where), ("dim", change), *_flags([hunk]))
    if hunk.origin:
        screen.brief(("dim", f"   made by the command {hunk.origin}"))
    if hunk.kind == "rename":
        screen.print(("yellow", "   " + hunk.diff.removesuffix("\n")))
    else:
        show_diff(screen, split_once(hunk.diff))
    if hunk.conflict:
        screen.paragraph("You changed this too. Lines with - are yours, and + the draft's.", "yellow", "   ")
    elif hunk.sensitive:
        text = "This can change Galley's settings, run without being asked, or lead out of the workspace."
        screen.paragraph(text, "yellow", "   ")


def show_diff(screen: Screen, lines: tuple[str, ...]) -> None:
    """Print a unified diff. Line endings show only where they differ, since that may be the whole change."""
    mixed = len({ending_of(line) for line in _ended_lines(lines)}) > 1
    texts = [line[1:].removesuffix("\n") if mixed else line[1:].rstrip("\r\n") for line in lines]
    number, partners = 0, _partners(lines)
    for index, line in enumerate(lines):
        if header := re.match(r"@@ -(\d+)", line):
            number = int(header[1])
            if index and lines[index - 1][0] in _LINE_STYLES:
                screen.print(("dim", "    …"))
        elif line[0] == "\\":
            screen.print(("dim", "        (no newline at the end of the file)"))
        elif line[0] not in _LINE_STYLES:
            screen.print(("yellow", "   " + line.removesuffix("\n")))
        else:
            mark = line[0]
            gutter = f"{number:>5} " if mark in " -" else " " * 6
            number += mark in " -"
            spans = _marked(mark, texts[index], texts[partners[index]] if index in partners else "")
            for piece in screen.wrapped(len(gutter) + 2, *spans):
                screen.print(("dim", gutter), (_LINE_STYLES[mark], f"{mark} "), piece)
                gutter = "    ↳ "


def _partners(lines: tuple[str, ...]) -> dict[int, int]:
    """For each removed line, the added one that takes its place, and the reverse."""
    partners: dict[int, int] = {}
    for run in re.finditer(r"(-+)\\?(\++)", "".join(line[0] for line in lines)):
        for old, new in zip(range(*run.span(1)), range(*run.span(2)), strict=False):
            partners |= {old: new, new: old}
    return partners


def _marked(mark: str, text: str, other: str) -> list[Span]:
    """A line in its colour. If it is much like the `other`, the words that differ are marked."""
    style = _LINE_STYLES[mark]
    if other and len(text) + len(other) <= MAX_COMPARED_CHARACTERS:
        words, others = (re.findall(r"\w+|\s+|.", each) for each in (text, other))
        matcher = difflib.SequenceMatcher(None, words, others, autojunk=False)
        if matcher.ratio() >= 0.5:
            changed: Style = "reverse red" if mark == "-" else "reverse green"
            return [
                (style if tag == "equal" else changed, "".join(words[start:end]))
                for tag, start, end, *_ in matcher.get_opcodes()
            ]
    return [(style, text)]


def _ended_lines(lines: tuple[str, ...]) -> list[str]:
    """The diff's lines that end in a newline in the file too."""
    following = (*lines[1:], " ")
    return [
        line for line, after in zip(lines, following, strict=True) if line[0] in "+- " and after[0] != "\\"
    ]


def _name(file: ProposedFile) -> str:
    return f"{file.old_path} -> {file.path}" if file.change == "rename" else file.path


def _size(hunks: list[ProposedHunk]) -> list[Span]:
    added, removed = sum(hunk.added for hunk in hunks), sum(hunk.removed for hunk in hunks)
    return [" ", ("green", f" +{added}" if added else ""), ("red", f" -{removed}" if removed else "")]


def _flags(hunks: list[ProposedHunk]) -> list[Span]:
    return [
        ("red", "  conflict" if any(hunk.conflict for hunk in hunks) else ""),
        ("yellow", "  sensitive" if any(hunk.sensitive for hunk in hunks) else ""),
    ]
