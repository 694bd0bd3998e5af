"""Reverts after a formatter, after the editor's undo, and in part."""

import pytest

from galley.scripted.replies import call, reply
from tests.faults.unlucky import UnluckyEditor, edit
from tests.support.files import write_tree

CODE = "a( 1 ) \nb(2) \nc(3)\nd(4)\ne(5) \n"


@pytest.fixture
async def editor(root, server):
    write_tree(root, {"a.txt": CODE})
    editor = await UnluckyEditor(root).start()
    yield editor
    await editor.stop()


def trim_on_save(editor, typed=""):
    def trim(path):
        text = editor.text(path)
        editor.splice(path, 0, len(text), text.replace(" \n", "\n").replace("d(4)", "d(4)" + typed))

    editor.on_save = trim


async def propose(editor, server, *calls):
    server.add(reply(*calls), "Done.")
    await editor.run()
    return await hunks_of(editor)


async def hunks_of(editor):
    return [hunk for file in (await editor.command("galley.proposal"))["files"] for hunk in file["hunks"]]


@pytest.mark.parametrize("is_open", [True, False])
async def test_what_a_save_formats_belongs_to_the_apply(editor, server, root, is_open):
    if is_open:
        editor.open("a.txt")
    trim_on_save(editor)
    first, second = await propose(
        editor, server, edit("a.txt", "b(2)", "b(20)"), edit("a.txt", "e(5)", "e(50)")
    )
    await editor.command("galley.apply", hunks=[first["id"]])
    assert (root / "a.txt").read_text() == "a( 1 )\nb(20)\nc(3)\nd(4)\ne(5)\n"
    assert [(hunk["id"], hunk["conflict"]) for hunk in await hunks_of(editor)] == [(second["id"], False)]
    await editor.command("galley.apply")
    assert (root / "a.txt").read_text() == "a( 1 )\nb(20)\nc(3)\nd(4)\ne(50)\n"
    for _ in range(2):
        assert not (await editor.command("galley.revert"))["warning"]
    assert (root / "a.txt").read_text() == CODE
    assert await hunks_of(editor) == [first, second]


async def test_a_new_step_of_indentation_comes_and_goes_with_the_apply(editor, server, root):
    code = "if a:\n  b(1)\n  if c:\n    d(2)\n    e(3)\n"
    write_tree(root, {"b.txt": code})
    editor.on_save = lambda path: editor.splice(path, 0, len(code), editor.text(path).replace("  ", "    "))
    first, second = await propose(editor, server, edit("b.txt", "1", "7"), edit("b.txt", "3", "9"))
    await editor.command("galley.apply", hunks=[first["id"]])
    proposed = await editor.command("galley.file", path="b.txt")
    assert proposed["after"] == "if a:\n    b(7)\n    if c:\n        d(2)\n        e(9)\n"
    await editor.command("galley.revert")
    assert editor.text("b.txt") == code
    assert [hunk["diff"] for hunk in await hunks_of(editor)] == [first["diff"], second["diff"]]


async def test_a_revert_offers_later_work_but_not_the_formatters(editor, server):
    trim_on_save(editor)
    await propose(editor, server, edit("a.txt", "b(2)", "b(20)"))
    await editor.command("galley.apply")
    await propose(editor, server, edit("a.txt", "c(3)", "c(30)"))
    editor.type("a.txt", "# mine\n", after="c(3)\n")
    await editor.command("galley.revert")
    assert editor.text("a.txt") == "a( 1 ) \nb(2) \nc(3)\n# mine\nd(4)\ne(5) \n"
    proposed = await editor.command("galley.file", path="a.txt")
    assert proposed["after"] == "a( 1 ) \nb(20) \nc(30)\n# mine\nd(4)\ne(5) \n"


@pytest.mark.parametrize(
    ("line", "reverted", "offered"),
    [
        ("f(6)\n", f"{CODE}# mine\n", f"{CODE}f(6) \n# mine\n"),
        (
            "a( 1 )\n",
            "a( 1 )\n# mine\nb(2)\nc(3)\nd(4)\ne(5)\n",
            "a( 1 )\n# mine\nb(2)\nc(3)\nd(4)\ne(5)\nf(6)\n",
        ),
    ],
    ids=["beside the hunk", "among formatted lines"],
)
async def test_after_typing_a_revert_takes_back_all_of_the_formatting_or_none(
    editor, server, line, reverted, offered
):
    trim_on_save(editor)
    await propose(editor, server, edit("a.txt", "e(5) \n", "e(5) \nf(6) \n"))
    await editor.command("galley.apply")
    editor.type("a.txt", "# mine\n", after=line)
    report = await editor.command("galley.revert")
    proposed = await editor.command("galley.file", path="a.txt")
    assert (editor.text("a.txt"), proposed["after"]) == (reverted, offered)
    assert report["warning"] == ("formatting stays" in report["message"]) == (CODE not in reverted)


async def test_what_is_typed_during_a_slow_save_is_not_reverted(editor, server):
    editor.splice("a.txt", 0, len(editor.open("a.txt").text), CODE.replace("e(5) ", "e(5)"))
    editor.save()
    trim_on_save(editor, typed=" # mine")
    await propose(editor, server, edit("a.txt", "b(2)", "b(20)"))
    await editor.command("galley.apply")
    await editor.command("galley.revert")
    assert editor.text("a.txt") == "a( 1 ) \nb(2) \nc(3)\nd(4) # mine\ne(5)\n"


async def test_a_partial_revert_is_a_warning_in_the_report_and_the_transcript(editor, server):
    await propose(editor, server, edit("a.txt", "b(2)", "b(20)"))
    await editor.command("galley.apply")
    editor.type("a.txt", "0", after="b(20")
    report = await editor.command("galley.revert")
    note = (await editor.command("galley.transcript"))["items"][-1]
    assert (report["warning"], note["level"]) == (True, "warning")
    assert "in part" in report["message"] and "a.txt in part" in note["text"]


@pytest.mark.parametrize("undone", [CODE, CODE.replace("b(2)", "b(20)")], ids=["all of it", "the move alone"])
async def test_a_revert_after_the_editors_undo_puts_a_rename_back(editor, server, root, undone):
    hunks = await propose(
        editor, server, edit("a.txt", "b(2)", "b(20)"), call("move_file", path="a.txt", to="b.txt")
    )
    await editor.command("galley.apply")
    editor.close("b.txt")
    (root / "b.txt").unlink()
    (root / "a.txt").write_text(undone)
    assert not (await editor.command("galley.revert"))["warning"]
    assert (editor.text("a.txt"), await hunks_of(editor)) == (CODE, hunks)
    assert not (await editor.command("galley.proposal"))["canRevert"]


async def test_a_hunk_that_the_formatter_joins_to_a_conflict_outlives_a_revert(editor, server):
    editor.type("a.txt", "c(3) \nd(4) ", over="c(3)\nd(4)")
    edits = [("a( 1 )", "a(10)"), ("c(3)", "c(30)"), ("e(5) \n", "e(50) \n")]
    first, *_ = await propose(editor, server, *(edit("a.txt", *each) for each in edits))
    editor.type("a.txt", "3", after="c(3")
    editor.save()
    editor.on_save = lambda path: editor.splice(
        path, 0, len(editor.text(path)), editor.text(path).replace(" \n", "\n")
    )
    await hunks_of(editor)
    await editor.command("galley.apply", hunks=[first["id"]])
    await editor.command("galley.revert")
    assert "e(50)" in (await editor.command("galley.file", path="a.txt"))["after"]


async def test_undoing_a_formatted_revert_does_not_double_a_line_beside_a_conflict(editor, server):
    editor.type("a.txt", "d(4)\nf(6)\n", over="d(4)\n")
    await propose(editor, server, edit("a.txt", "d(4)", "added\nd(4)"), edit("a.txt", "f(6)", "f(60)"))
    editor.type("a.txt", "", over="d(4)\nf(6)\n")
    editor.save()
    trim_on_save(editor)
    addition, _ = await hunks_of(editor)
    await editor.command("galley.apply", hunks=[addition["id"]])
    applied = editor.text("a.txt")
    assert applied == "a( 1 )\nb(2)\nc(3)\nadded\ne(5)\n"
    await editor.command("galley.revert")
    assert editor.text("a.txt") == CODE.replace("d(4)\n", "")
    editor.type("a.txt", applied, over=editor.text("a.txt"))
    assert (await editor.command("galley.file", path="a.txt"))["after"].count("added") == 1
    assert [hunk["conflict"] for hunk in await hunks_of(editor)] == [True]
