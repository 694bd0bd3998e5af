"""The review document's parser, against proposals that imitate its structure and users who edit it."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from galley.events import RunFinished, Usage
from galley.lsp.plain.review import file_key, review_sections
from galley.lsp.plain.sections import TOP, Layout, without_modelines
from galley.proposal import Detail, Proposal, ProposedFile, ProposedHunk
from galley.text.diff import Splice
from galley.text.display import visible
from galley.text.lines import split_once
from galley.text.unified import unified

POSES = [
    "# Galley review",
    "diff a.py",
    "@@ -1,1 +1,1 @@ hunk h0",
    "@@ hunk h1",
    " vim: set fdm=marker:",
    "Local Variables:",
]
PIECES = [
    *POSES,
    "\n",
    "\r\n",
    "\r",
    "x",
    " ",
    "+",
    "-",
    "#",
    "\x1b[8m",
    "\u202e",
    "\u2028",
    "\f",
    "\udce9",
    "🙂",
]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
COMMENTS = st.sampled_from(
    ["why?", "- shorter", "+1 from me", "# not this", "@@ hm", "diff is wrong", "  indented"]
)


@st.composite
def sections(draw):
    files, ids = [], (f"h{number}" for number in range(99))
    for number in range(draw(st.integers(0, 3))):
        path, hunks = f"{draw(TEXTS)}{number}", []
        for kind in draw(st.lists(st.sampled_from(["lines", "rename"]), min_size=1, max_size=3)):
            old = split_once(draw(TEXTS))
            diff = unified(old, [Splice(0, len(old), split_once(draw(TEXTS)))])
            flags = {"conflict": draw(st.booleans()), "sensitive": draw(st.booleans()), "origin": draw(TEXTS)}
            hunks.append(
                ProposedHunk(
                    id=next(ids), diff=diff, kind=kind, line=1, new_line=1, removed=0, added=0, **flags
                )
            )
        files.append(ProposedFile(path=path, old_path=draw(TEXTS), change="edit", hunks=hunks, digest=""))
    details = [Detail(text=draw(TEXTS), output=draw(TEXTS))]
    proposal = Proposal(files=files, evidence=draw(TEXTS), details=details)
    run = RunFinished(outcome="done", summary=draw(TEXTS), reason=draw(TEXTS), usage=Usage())
    return files, without_modelines(review_sections(proposal, run, running=False))


def written(document):
    layout = Layout()
    return layout, layout.write(document, {})


@settings(max_examples=80)
@given(sections())
def test_no_text_poses_as_structure_or_hides(example):
    files, document = example
    layout, text = written(document)
    lines, reading = split_once(text), layout.read(text, document)
    keys = [TOP, *(key for file in files for key in (file_key(file), *(hunk.id for hunk in file.hunks)))]
    assert [key for key, _ in reading.places] == [each.key for each in document for _ in (*each.lines, "")][
        :-1
    ]
    assert (reading.notes, reading.intact) == ({}, set(keys))
    assert sum(line.startswith(("diff ", "@@", "# Galley review")) for line in lines) == len(keys)
    assert visible(text) == text and len(text.splitlines()) == len(lines)
    assert "Local Variables:" not in text and not re.search(" vim: set", "".join((*lines[:5], *lines[-5:])))


@settings(max_examples=80)
@given(sections(), st.lists(st.tuples(st.integers(0), COMMENTS), max_size=4), st.booleans())
def test_comments_belong_to_the_section_above_them_and_survive_a_rewrite(example, comments, stripped_on_save):
    _, document = example
    layout, text = written(document)
    lines = [
        (key, line, False)
        for (key, _), line in zip(layout.read(text, document).places, split_once(text), strict=True)
    ]
    for position, comment in comments:
        index = position % len(lines)
        lines.insert(index + 1, (lines[index][0], f"{comment}\n", True))
    edited = "".join(f"{line.rstrip()}\r\n" if stripped_on_save else line for _, line, _ in lines)
    expected = {}
    for key, line, is_comment in lines:
        if is_comment:
            expected.setdefault(key, []).append(line.rstrip())

    reading = layout.read(edited, document)
    assert (reading.notes, len(reading.intact)) == (expected, len(document))
    assert layout.read(layout.write(document, reading.notes), document).notes == expected
    without_hunks = layout.read(layout.write(document[:1], reading.notes), document[:1])
    assert sorted(without_hunks.notes.get(TOP, [])) == sorted(comment for _, comment in comments)


@settings(max_examples=80)
@given(sections(), st.integers(0), st.integers(0), TEXTS)
def test_after_any_damage_an_intact_section_still_shows_all_its_lines(example, a, b, typed):
    _, document = example
    layout, text = written(document)
    start, end = sorted(each % (len(text) + 1) for each in (a, b))
    damaged = text[:start] + typed + text[end:]
    reading, present = layout.read(damaged, document), [line.rstrip() for line in split_once(damaged)]
    assert len(reading.places) == len(present)
    for section in document:
        if section.key in reading.intact:
            rest = iter(present)
            assert all(line.rstrip() in rest for line in section.lines)
