"""The review, and the user's unsaved text."""

import asyncio
import sys

import acp
import pytest

from galley.scripted.replies import call, reply
from tests.support.dependencies import with_npm, with_pip
from tests.support.files import write_tree

EDIT = call("edit_file", path="a.txt", edits=[{"old": "one", "new": "ONE"}])


def typing(editor, text, then):
    def choose():
        editor.unsaved["a.txt"] = text
        return then

    return choose


async def test_typing_before_and_during_the_review_survives_apply_and_revert(start, server):
    editor = await start(allowed=["shell"])
    editor.unsaved["a.txt"] = "one\ntwo\nunsaved\n"
    server.add(call("read_file", path="a.txt"), EDIT, call("run_shell", command="cat a.txt"), "Done.")
    await editor.prompt("Do it", choose=[typing(editor, "one\ntwo\nunsaved\nlater\n", "apply")])
    assert "unsaved" in server.results[0].text and "ONE\ntwo\nunsaved" in server.results[2].text
    assert editor.text("a.txt") == "ONE\ntwo\nunsaved\nlater\n" and editor.written == ["a.txt"]
    editor.unsaved["a.txt"] = "ONE\ntwo\nunsaved\nlater\nlast\n"
    await editor.prompt("/revert")
    assert editor.text("a.txt") == "one\ntwo\nunsaved\nlater\nlast\n"


@pytest.mark.parametrize(
    ("typed", "result"), [("one\ntwo\nlate\n", "ONE\ntwo\nlate\n"), ("mine\ntwo\nthree\n", None)]
)
async def test_a_key_pressed_as_the_apply_starts_is_kept(start, server, typed, result):
    editor = await start()
    server.add(EDIT, "Done.")

    def choose():
        editor.after_read = lambda: editor.written or editor.unsaved.update({"a.txt": typed})
        return "apply"

    await editor.prompt("Do it", choose=[choose])
    assert editor.text("a.txt") == (result or "one\ntwo\nthree\n")
    assert editor.unsaved == ({} if result else {"a.txt": typed})


@pytest.mark.parametrize(
    ("answers", "first"), [(["mine"], "mine"), (["later"], "mine"), (["draft", "apply"], "ONE")]
)
async def test_typing_on_the_same_line_is_a_conflict_to_decide(start, server, answers, first):
    editor = await start()
    server.add(EDIT, "Done.")
    await editor.prompt("Do it", choose=[typing(editor, "mine\ntwo\nthree\n", "apply"), *answers])
    assert editor.asked[1].title.startswith("Conflict in a.txt")
    assert editor.unsaved.get("a.txt", editor.text("a.txt")) == f"{first}\ntwo\nthree\n"


async def test_each_sensitive_hunk_is_named_in_a_request_of_its_own(start, server):
    editor = await start()
    server.add(
        reply(EDIT, *(call("write_file", path=f".vscode/{name}", content="x\u202e") for name in "ab")), "Ok"
    )
    await editor.prompt("Do it", choose=["apply", "discard", "apply"])
    assert ".vscode" not in editor.asked[0].model_dump_json()
    assert "sensitive hunk to .vscode/a" in editor.asked[1].title
    assert editor.asked[2].content[-1].new_text == "x\\u202e"
    assert [path.name for path in (editor.root / ".vscode").iterdir()] == ["b"]


async def test_what_the_client_cannot_carry_keeps_its_bytes(start, server):
    editor = await start()
    files = {"crlf": b"one\r\ntwo\r\n", "bom": b"\xef\xbb\xbfone\n", "latin": b"one\ncaf\xe9\n"}
    write_tree(editor.root, {**files, "gone": "x\n"})
    edits = [call("edit_file", path=name, edits=[{"old": "one", "new": "ONE"}]) for name in files]
    others = call("move_file", path="a.txt", to="b/c.txt"), call("delete_file", path="gone")
    server.add(reply(*edits, *others, call("write_file", path="new", content="é😀\n")), "Done.")
    await editor.prompt("Do it", choose=["apply"])
    assert all(
        (editor.root / name).read_bytes() == old.replace(b"one", b"ONE") for name, old in files.items()
    )
    assert sorted(path.name for path in editor.root.iterdir()) == ["b", "bom", "crlf", "latin", "new"]
    assert editor.written == ["new"] and editor.text("new") == "é😀\n"
    assert all(
        part in editor.asked[0].model_dump_json() for part in ("rename a.txt to b/c.txt", "gone: delete")
    )


@pytest.mark.parametrize(
    ("read", "write", "saved"), [(False, True, "ONE"), (False, False, "ONE"), (True, False, "one")]
)
async def test_a_buffer_that_cannot_be_read_and_written_is_left_alone(start, server, read, write, saved):
    editor = await start(read=read, write=write)
    editor.unsaved["a.txt"] = "one\ntwo\ntyped\n"
    server.add(EDIT, "Done.")
    await editor.prompt("Do it", choose=["apply"])
    assert not editor.written and editor.text("a.txt") == f"{saved}\ntwo\nthree\n"
    assert ("Save a.txt first" in editor.said) == read


async def test_a_write_counts_only_once_the_file_has_changed(start, server, monkeypatch):
    monkeypatch.setattr("galley.apply.deliver.ARRIVAL_SECONDS", 0.05)
    editor = await start()
    server.add(EDIT, "Done.")

    def refuse(path, text):
        raise acp.RequestError(1, "read-only")

    for editor.save, words in ((refuse, "read-only"), (lambda path, text: None, "Not changed: a.txt")):
        await editor.prompt("/review" if editor.asked else "Do it", choose=["apply"])
        assert words in editor.said
    editor.save = lambda path, text: path.write_text(text.replace("ONE", "Formatted"))
    await editor.prompt("/review", choose=["apply"])
    await editor.prompt("/review")
    assert "Applied 1 hunk" in editor.said and "The draft is empty" in editor.said


async def test_a_cancel_ends_a_review_that_the_client_never_answers(start, server):
    editor = await start(check=["grep ONE a.txt"], allowed=["shell"])
    server.add(EDIT, "Done.")

    async def cancel_and_go_silent():
        await editor.agent.cancel(editor.session)
        await asyncio.Event().wait()

    assert await editor.prompt("Do it", choose=[cancel_and_go_silent]) == "cancelled"
    assert "The check passes" in editor.asked[0].content[0].content.text
    editor.unsaved["a.txt"] = "mine\ntwo\nthree\n"
    await editor.prompt("/check")
    assert "fails" in editor.said
    await editor.prompt("/discard\nnot needed")
    assert "Discarded" in editor.said and editor.text("a.txt").startswith("one")


async def test_an_apply_that_a_cancel_crosses_is_finished_and_reported(start, server):
    editor, cancels = await start(), []
    server.add(EDIT, "Done.")

    def save_and_cancel(path, text):
        path.write_text(text)
        cancels.append(asyncio.create_task(editor.agent.cancel(editor.session)))

    editor.save = save_and_cancel
    assert await editor.prompt("Do it", choose=["apply"]) == "cancelled"
    assert "Applied 1 hunk" in editor.said and editor.of("tool_call_update")[-1].status == "completed"


async def test_a_file_stays_unsaved_when_the_client_stops_answering(start, server):
    editor = await start()
    editor.unsaved["a.txt"] = "one\ntwo\ntyped\n"
    server.add(EDIT, "Done.")

    def refuse():
        raise acp.RequestError.internal_error()

    def choose():
        editor.after_read = refuse
        return "apply"

    await editor.prompt("Do it", choose=[choose])
    assert editor.text("a.txt") == "one\ntwo\nthree\n" and "Save a.txt first" in editor.said


@pytest.mark.skipif(sys.platform == "win32", reason="Links need a privilege")
async def test_paths_are_spelled_as_the_client_opened_them(start, server, editor, tmp_path):
    (tmp_path / "link").symlink_to(editor.root)
    editor.root = tmp_path / "link"
    await start()
    editor.unsaved["a.txt"] = "one\ntyped\n"
    server.add(EDIT, "Done.")
    await editor.prompt("Do it", choose=["apply"])
    assert editor.text("a.txt") == "ONE\ntyped\n"


async def test_typing_in_a_crlf_file_merges_although_the_client_gives_lf(start, server):
    editor = await start()
    write_tree(editor.root, {"a.txt": b"one\r\ntwo\r\nthree\r\n"})
    server.add(EDIT, "Done.")
    await editor.prompt("Do it", choose=[typing(editor, "one\ntwo\ntyped\n", "apply")])
    assert editor.written == ["a.txt"] and editor.text("a.txt") == "ONE\ntwo\ntyped\n"


@pytest.mark.parametrize(
    ("manager", "choice"), [(with_pip, "setup"), (with_npm, "setup"), (with_pip, "apply")]
)
async def test_an_install_is_offered_with_the_changes(start, editor, server, manager, choice):
    task = manager(editor.root)
    await start(allowed=["shell"], check=[task.check])
    server.add(*task.turns)
    await editor.prompt("Add it.", choose=[choice])
    assert task.install in str(editor.asked[0].content)
    assert (task.passes(), f"```sh\n{task.install}\n```" in editor.said) == (
        choice == "setup",
        choice != "setup",
    )
