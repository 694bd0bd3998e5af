"""Writing the text of one of Galley's documents, and reading back what the user typed into it.

A document is a list of sections, each under a heading of its own. Text from the model or a file always stands behind
a mark that no heading starts with, so it cannot pose as one. Any line that Galley never wrote is the user's.
"""

import re
import textwrap
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from galley.lsp.plain.hunk_edits import new_side
from galley.text.display import visible
from galley.text.lines import bare_lines, split_once

TOP = ""
"""The key of the first section."""
WIDTH = 64
"""What is left for an indented command in a window of 80 columns."""
MODELINES = 5

Notes = Mapping[str, Sequence[str]]
"""The user's own lines, by the key of the section that they stand in."""


@dataclass(frozen=True)
class Section:
    key: str
    lines: tuple[str, ...]
    """The first is its heading."""
    for_typing: bool = False
    """All that follows its heading is the user's, blank lines too."""
    editable: bool = False
    """It is a hunk whose proposed lines the user may change."""


@dataclass(frozen=True)
class Edit:
    """An editable section that the user has changed."""

    section: Section
    lines: list[str]
    """The section as it now stands in the document."""
    new_side: list[str]


@dataclass
class Reading:
    """A document's text as it is now, matched against the sections that Galley wrote."""

    notes: dict[str, list[str]] = field(default_factory=dict)
    places: list[tuple[str, int]] = field(default_factory=list)
    """For each line: its section, and the index of the last line of that section that is at or above it."""
    intact: set[str] = field(default_factory=set)
    """The sections that still show every line of theirs."""
    edits: dict[str, Edit] = field(default_factory=dict)

    def place(self, line: int) -> tuple[str, int]:
        return self.places[min(line, len(self.places) - 1)] if self.places else (TOP, 0)

    def without(self, sent: Notes) -> "Reading":
        notes = {
            key: [line for line in lines if line not in sent.get(key, ())]
            for key, lines in self.notes.items()
        }
        edits = {
            key: replace(edit, lines=[line for line in edit.lines if line not in sent.get(key, ())])
            for key, edit in self.edits.items()
        }
        return replace(self, notes=notes, edits=edits)

    @property
    def has_unsent(self) -> bool:
        return bool(self.edits or self.typed())

    def typed(self) -> dict[str, str]:
        texts = {key: textwrap.dedent("\n".join(lines)).strip() for key, lines in self.notes.items()}
        return {key: text for key, text in texts.items() if text}


def quoted(text: str, mark: str) -> list[str]:
    """`text` as lines that start with `mark`. The editor wraps them, since only it knows its width."""
    return [(mark + line).rstrip() for line in visible(text).strip("\n").split("\n")]


def in_view(text: str) -> str:
    """`text` with its long lines broken, so that no part of it is off the screen where an editor does not wrap."""
    fill = textwrap.TextWrapper(WIDTH, subsequent_indent="  ", break_on_hyphens=False).fill
    return "\n".join(line if len(line) <= WIDTH else fill(line) for line in visible(text).split("\n"))


def inline(text: str) -> str:
    """A name or a command, whole and on one line."""
    return visible(text.replace("\r", "\\r")).replace("\n", "\\n")


class Layout:
    """Writes and reads one document. It remembers every line that it wrote, since an undo can bring any back."""

    def __init__(self) -> None:
        self._keys: dict[str, str] = {}
        self._written: set[str] = {""}

    def write(self, sections: Sequence[Section], notes: Notes, edits: Collection[Edit] = ()) -> str:
        """The document's text, with what the user has typed.

        Notes stay under their section, or move to the first if theirs is gone. An edited section stays as the user
        has it. If it has changed meanwhile, the user's lines that the new version lacks become notes.
        """
        keys, lines = {section.key for section in sections}, []
        homeless = [line for key, each in notes.items() if key not in keys for line in each]
        kept = {edit.section: edit.lines for edit in edits if edit.section in sections}
        shown = {line[1:] for section in sections for line in section.lines} if edits else set()
        for edit in (each for each in edits if each.section not in kept):
            typed = (line for line in edit.lines if line.startswith("+") and line not in edit.section.lines)
            homeless += [line for line in typed if line[1:] not in shown]
        for section in sections:
            own = section.lines
            self._keys[own[0].rstrip()] = section.key
            self._written.update(map(str.rstrip, own))
            lines += kept.get(section) or [*own, *notes.get(section.key, ())]
            lines += homeless if section.key == TOP else ()
            if section is not sections[-1] or (section.for_typing and not notes.get(section.key)):
                lines.append("")
        return "".join(f"{line}\n" for line in lines)

    def read(self, text: str, sections: Sequence[Section]) -> Reading:
        """Sort each line into Galley's or the user's. Trailing blanks are ignored: a save may strip them.

        With a section ("@@ hunk 1", "-a", "+b"), the lines "@@ hunk 1", "-a", "why?", "+b" give it the note
        "why?", and it is intact. Without the line "-a" it would not be.
        """
        current = {section.key: section for section in sections}
        reading, key = Reading(), TOP
        found: defaultdict[str, int] = defaultdict(int)
        standing: defaultdict[str, list[str]] = defaultdict(list)
        for line in bare_lines(split_once(text)):
            bare = line.rstrip()
            key = self._keys.get(bare, key)
            section = current.get(key)
            standing[key].append(line)
            expected = section.lines[found[key] : found[key] + 1] if section else ()
            if expected and expected[0].rstrip() == bare:
                found[key] += 1
            elif bare not in self._written or (section and section.for_typing):
                reading.notes.setdefault(key, []).append(line)
            reading.places.append((key, max(0, found[key] - 1)))
        reading.intact = {key for key, section in current.items() if found[key] == len(section.lines)}
        for section in sections:
            if section.editable and standing[section.key]:
                _read_edit(reading, section, standing[section.key])
        return reading


def _read_edit(reading: Reading, section: Section, lines: list[str]) -> None:
    """If the user has changed this hunk's proposed lines, take those as an edit and not as notes."""
    edited = new_side(section.lines, lines)
    if edited is not None and edited != new_side(section.lines, section.lines):
        reading.edits[section.key] = Edit(section, lines[: -1 if lines[-1] == "" else None], edited)
        reading.intact.discard(section.key)
        notes = reading.notes.get(section.key, [])
        notes[:] = [note for note in notes if not (note.startswith(("+", " ")) and note[1:] in edited)]


def without_modelines(sections: Sequence[Section]) -> list[Section]:
    """Escape Vim modelines and Emacs file variables, which could otherwise set options that hide text."""
    total, number, result = sum(len(section.lines) for section in sections), 0, []
    for section in sections:
        lines = list(section.lines)
        for index, line in enumerate(lines):
            if not MODELINES <= number + index < total - MODELINES:
                line = re.sub(r"(\s(?:[vV]im?[<=>]?\d*|ex)):(?=\s*\S)", r"\1\\x3a", line)
            if "variables:" in line.lower():
                line = re.sub(r"(?i)(local variables):", r"\1\\x3a", line)
            lines[index] = line
        number += len(lines)
        # An edit would put the escapes into the draft.
        editable = section.editable and tuple(lines) == section.lines
        result.append(replace(section, lines=tuple(lines), editable=editable))
    return result
