"""Hunks in editors with no plugin: edited in the review document, and shown as hints in the source file."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from galley.lsp.plain.hunk_edits import new_side, with_edits
from galley.proposal import ProposedHunk
from galley.scripted.replies import call, reply
from galley.text.diff import Splice
from galley.text.lines import bare_lines, split_once
from galley.text.unified import unified
from tests.lsp.scripts import edit
from tests.lsp.test_plain import LINES, TWO_EDITS, document_with, last_message, reviewing

SOME_LINES = st.lists(st.sampled_from(["a", "b", "", "  c", "+d", "-e", "f  "]), max_size=5)


@settings(max_examples=200)
@given(SOME_LINES, SOME_LINES, SOME_LINES, SOME_LINES, SOME_LINES, st.sampled_from(["\n", "\r\n"]))
def test_an_edit_replaces_just_the_proposed_lines(above, old, proposed, typed, below, ending):
    def text(*parts):
        return [line + ending for part in ([], ["top"], *parts) for line in part]

    start = len(above) + 1
    splice = Splice(start, start + len(old), tuple(line + ending for line in ["new", *proposed]))
    diff = unified(text(above, old, below), [splice])
    sizes = {"line": start + 1, "new_line": start + 1, "removed": len(old), "added": len(splice.lines)}
    hunk = ProposedHunk(id="", diff=diff, conflict=False, sensitive=False, kind="lines", origin="", **sizes)
    written = bare_lines(split_once(diff))
    first = next(index for index, line in enumerate(written) if line.startswith("+"))
    rest = written[first + len(splice.lines) :]
    found = [*written[:first], "why?", *(f"+{line}" for line in typed), *rest]

    result = with_edits("".join(text(above, ["new"], proposed, below)), [(hunk, new_side(written, found))])
    assert result == "".join(text(above, typed, below))


@pytest.mark.parametrize("kind", ["neovim", "helix", "eglot"])
async def test_a_hunk_is_edited_in_the_review(connect, server, kind):
    editor = await connect({"a.py": LINES}, kind)
    editor.open("a.py")
    review = await reviewing(editor, server)
    editor.type(review, "+one = 1.0\n+extra = 0", over="+one = 1")
    editor.type(review, " line15", over="-line15")
    titles = await editor.actions(review, "+extra")
    assert [title for title in titles if title.startswith(("Apply", "Revise", "Refresh"))] == []

    await editor.choose("Put my edit into the draft (a.py)", review)
    expected = LINES.replace("line1 = 1\n", "one = 1.0\nextra = 0\n").replace(
        "15 = 15\n", "15 = 15\nfifteen = 15\n"
    )
    assert (await editor.command("galley.file", path="a.py"))["after"] == expected
    await editor.until(
        lambda: "-line15" not in editor.text(editor.shown[-1]) and "@@ -14" in editor.text(editor.shown[-1])
    )
    assert editor.text(editor.shown[-1]).count("+extra = 0") == 1
    # The document may have one more refresh on its way.
    async with asyncio.timeout(30):
        while not any("Apply all" in each for each in await editor.actions(editor.shown[-1])):
            await asyncio.sleep(0.02)
    await editor.choose("Apply all", editor.shown[-1])
    await editor.until(lambda: editor.text("a.py") == expected)


async def test_an_unsent_edit_outlasts_the_agents_next_edits(connect, server):
    editor = await connect({"a.py": LINES}, "neovim")
    review = await reviewing(editor, server)
    editor.type(review, "+one = 1.0", over="+one = 1")
    editor.type(review, "+fifteen = 15.0", over="+fifteen = 15")
    server.add(edit("a.py", "fifteen = 15", "FIFTEEN = 15"), "Louder.")
    await editor.command("galley.run", "Louder.")
    await document_with(editor, "Louder.")
    assert "+one = 1\n" not in editor.text(review)
    await editor.choose("Put my edit into the draft", review)
    await document_with(editor, "+one = 1.0")

    # The other one was made on lines that are gone, so it is a comment now.
    server.add("Seen.")
    await editor.choose("Revise from my comments", review)
    await document_with(editor, "Seen.")
    assert "+fifteen = 15.0" in last_message(server)


async def test_hunks_are_hints_with_actions_in_the_source(connect, server):
    editor = await connect({"a.py": LINES, "long.py": "x = 1\n", "closed.py": "y = 1\n"}, "helix")
    editor.open("a.py")
    editor.open("long.py")
    long = edit("long.py", "x = 1\n", LINES * 2)
    await reviewing(editor, server, reply(*TWO_EDITS.parts, long, edit("closed.py", "1", "2")))

    def hints(name="a.py"):
        found = editor.diagnostics.get(editor.path(name), [])
        return {each["range"]["start"]["line"]: each["message"] for each in found if each["severity"] != 3}

    await editor.until(hints)
    assert hints() == {
        1: "The draft replaces 1 line\n+one = 1",
        15: "The draft replaces 1 line\n+fifteen = 15",
    }
    assert not hints("closed.py")
    assert not [title for title in await editor.actions("a.py", "line7") if "hunk" in title]
    assert [title.split()[1] for title in await editor.actions("long.py") if "hunk" in title] == ["Discard"]

    editor.type("a.py", "# mine\n")
    editor.type("a.py", "line15 = 0", over="line15 = 15")
    await editor.until(lambda: "Conflict" in hints().get(16, ""))
    await editor.choose("Galley: Apply this hunk", "a.py", "line1 =")
    await editor.until(lambda: list(hints()) == [16])
    await editor.choose("Galley: Keep my text", "a.py", "line15")
    await editor.until(lambda: not hints())
    assert editor.text("a.py") == "# mine\n" + LINES.replace("line1 = 1", "one = 1").replace(
        "15 = 15", "15 = 0"
    )


async def test_a_menu_quotes_its_question_once(connect, server):
    editor = await connect({"a.py": "# galley: do more\n"}, "neovim")
    editor.open("a.py")
    server.add(call("run_shell", command="echo hello", access="network"))
    await editor.command("galley.run", "Go.")
    await editor.message("echo hello")
    first, *others = await editor.actions("a.py")
    assert first.startswith("Galley: Allow once: echo hello — ") and "not confined" in first
    answers = ["Allow in this session: echo", "Always allow: echo", "Deny"]
    assert others[:4] == [f"Galley: {each}" for each in (*answers, "cancel the run")]


@pytest.mark.parametrize(
    ("turn", "answer", "end"),
    [
        (call("run_shell", command="ls", access="network"), "Allow once", "not confined"),
        (
            call("ask_user", question=f"Is it {'long ' * 12}enough?", options=["yes", "no"]),
            "“yes”",
            "enough?",
        ),
    ],
)
async def test_a_question_that_a_menu_would_clip_is_answered_in_the_transcript(
    connect, server, turn, answer, end
):
    editor = await connect({"a.py": ""}, "helix")
    editor.open("a.py")
    server.add(turn)
    await editor.command("galley.run", "Go.")
    transcript = await document_with(editor, end)
    assert not any(answer in title for title in await editor.actions("a.py"))
    assert any(answer in title for title in await editor.actions(transcript))


async def test_a_project_without_sessions_offers_the_choices_only_beside_a_task(connect):
    editor = await connect({"a.py": "x = 1\n# galley: add y\n"}, "neovim")
    editor.open("a.py")
    assert await editor.actions("a.py", "x = 1") == {}
    assert "choose the model or mode" in str(list(await editor.actions("a.py", "add y")))


async def test_a_conflict_is_settled_and_then_applied(connect, server):
    editor = await connect({"a.py": LINES}, "neovim")
    editor.open("a.py")
    review = await reviewing(editor, server, edit("a.py", "line1 = 1", "one = 1"))
    editor.type("a.py", "line1 = 0", over="line1 = 1")
    await document_with(editor, "CONFLICT")
    assert not any("Apply" in title for title in await editor.actions(review, "CONFLICT"))
    (hint,) = await editor.until(
        lambda: [
            each for each in editor.diagnostics.get(editor.path("a.py"), ()) if "Conflict" in each["message"]
        ]
    )
    assert "tags" not in hint
    await editor.choose("Take the draft's text", review, "CONFLICT")
    await editor.message("will replace your text when you apply it")
    assert "line1 = 0" in editor.text("a.py")


async def test_hints_keep_their_indentation_in_an_editor_that_aligns_them_right(connect, server):
    editor = await connect({"a.py": LINES}, "helix")
    editor.open("a.py")
    await reviewing(editor, server, edit("a.py", "line1 = 1", "if one > 10:\n    pass"))
    (hint,) = await editor.until(lambda: editor.diagnostics.get(editor.path("a.py")))
    assert hint["message"].split("\n")[1:] == ["+if one > 10:", "+    pass" + "\N{NO-BREAK SPACE}" * 4]
