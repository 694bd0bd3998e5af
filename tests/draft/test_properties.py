"""Seeded properties of one file's draft."""

from hypothesis import given, settings
from hypothesis import strategies as st

from galley.changes import File
from galley.draft.hunks import with_hunks
from galley.draft.rebase import Rebased, merge3, rebase
from galley.text.lines import split_lines

BASES = st.lists(st.sampled_from(["a\n", "b\n", "}\n", "\n", "c\r\n", "\x0cd\udce9\n"]), max_size=12)


@st.composite
def edited(draw, lines, mark):
    """`lines` after a few edits. Every new line carries `mark`, and is unique."""
    lines = list(lines)
    for number in range(draw(st.integers(0, 4))):
        start = draw(st.integers(0, len(lines)))
        lines[start : start + draw(st.integers(0, 2))] = [
            f"{mark}{number}.{n}\n" for n in range(draw(st.integers(0, 2)))
        ]
    text = "".join(lines)
    return File(text.rstrip("\r\n") if draw(st.integers(0, 5)) == 0 else text)


@st.composite
def situations(draw):
    """A base, what the agent made of it, what the user made of it, and some of the hunks."""
    lines = draw(BASES)
    base, target, mine = File("".join(lines)), draw(edited(lines, "agent")), draw(edited(lines, "user"))
    view = rebase(Rebased(base).with_content("f", target, ""), mine)
    return base, target, view, {hunk.id for hunk in view.hunks if not hunk.conflict and draw(st.booleans())}


def marked(file, mark):
    return [line.rstrip("\r\n") for line in split_lines(file.text) if line.startswith(mark)]


@settings(max_examples=400)
@given(situations())
def test_any_subset_of_hunks_keeps_the_users_lines_and_leaves_the_others_pending(situation):
    _, _, view, chosen = situation
    rest = view.after(chosen)
    assert marked(rest.current, "user") == marked(view.current, "user")
    brought = [line.rstrip("\r\n") for hunk in view.hunks if hunk.id in chosen for line in hunk.lines]
    assert marked(rest.current, "agent") == [line for line in brought if line.startswith("agent")]
    assert marked(rest.merged, "agent") == marked(view.merged, "agent")
    assert len({hunk.id for hunk in view.hunks}) == len(view.hunks)


@settings(max_examples=400)
@given(situations())
def test_on_an_unchanged_file_hunks_apply_in_any_order_and_touch_no_other_byte(situation):
    base, target, _, chosen = situation
    view = rebase(Rebased(base).with_content("f", target, ""), base)
    expected = list(split_lines(base.text))
    for hunk in reversed(view.hunks):
        if hunk.id in chosen:
            expected[hunk.start : hunk.end] = hunk.lines
    rest = view.after(chosen)
    assert rest.current.text == "".join(expected)
    assert rebase(rest.to_change(rest.hunks), rest.current).merged == target


@settings(max_examples=400)
@given(situations())
def test_apply_then_revert_is_the_identity(situation):
    _, _, view, chosen = situation
    after = view.after(chosen).current
    assert merge3(after, view.current, after).merged == view.current


@settings(max_examples=400)
@given(situations())
def test_storing_a_view_again_neither_settles_a_conflict_nor_changes_what_tools_see(situation):
    _, _, view, _ = situation
    again = rebase(view.to_change(view.hunks), view.current)
    assert marked(again.merged, "user") == marked(view.current, "user")
    assert marked(with_hunks(view.current, again.hunks), "agent") == marked(
        with_hunks(view.current, view.hunks), "agent"
    )
    assert again.merged == view.merged
