"""Each editor's habits, against the bytes that end up saved."""

import pytest

from galley.scripted.replies import call, reply
from tests.lsp.scripts import edit, propose
from tests.support.editor import HABITS, ReplyError
from tests.support.files import tree_state

BEFORE = {
    "open.py": "\f🙂 = 'a\u2028b', 1\nend = 1",
    "open crlf.py": "\ufeffa = 1\r\nb = 1\r\n",
    "closed é.py": "a = 1\r\nb = 1\r\n",
    "bom.py": "\ufeffa = 1\n",
    "mixed.py": "a = 0\r\nb = 1\nc = 0\r\n",
    "latin.py": b"# caf\xe9\na = 1\n",
    "run.sh": "#!/bin/sh\na=1\n",
    "gone.py": "\ufeffx = 0\r\n",
    "old.py": "y = 1\r\n",
}
AFTER = {
    "open.py": "\f🙂 = 'a\u2028b', 2\nend = 1",
    "open crlf.py": "\ufeffa = 1\r\nb = 2\r\nc = 2\r\n",
    "closed é.py": "a = 1\r\nb = 2\r\n",
    "bom.py": "\ufeffa = 2\n",
    "mixed.py": "a = 0\r\nb = 2\nc = 0\r\n",
    "latin.py": b"# caf\xe9\na = 2\n",
    "run.sh": "#!/bin/sh\na=2\n",
    "pkg/moved.py": "y = 2\r\n",
    "pkg/new.py": "z = 2\n",
    "pkg/empty.py": "",
}


def contents(root):
    state = tree_state(root)
    return {name: data for name, (_, data) in state.items() if data is not None and ".galley" not in name}


def project_state(root):
    return {name: each for name, each in tree_state(root).items() if ".galley" not in name}


def edited_names(editor):
    steps = [step for edit in editor.edits for step in edit["documentChanges"] if step.get("edits")]
    paths = [editor.path(step["textDocument"]["uri"]) for step in steps]
    return {path.name for path in paths if path.parent.name != ".galley"}


async def apply(editor, command="galley.apply"):
    """Eglot is answered early, so the message is what every editor has in common."""
    told = len(editor.messages)
    report = await editor.command(command)
    if report is None:
        await editor.until(lambda: editor.messages[told:])
    return report


@pytest.mark.parametrize("kind", HABITS)
async def test_every_kind_of_change_arrives_byte_for_byte_and_is_taken_back(connect, server, root, kind):
    editor = await connect(BEFORE, kind)
    before = project_state(root)
    for name in ("open.py", "open crlf.py", "gone.py", "old.py"):
        editor.open(name)
    await propose(
        editor,
        server,
        edit("open.py", "', 1", "', 2"),
        edit("open crlf.py", "b = 1", "b = 2\nc = 2"),
        *(edit(name, "b = 1", "b = 2") for name in ("closed é.py", "mixed.py")),
        *(edit(name, "a = 1", "a = 2") for name in ("bom.py", "latin.py")),
        edit("run.sh", "a=1", "a=2"),
        call("delete_file", path="gone.py"),
        call("move_file", path="old.py", to="pkg/moved.py"),
        edit("pkg/moved.py", "1", "2"),
        call("write_file", path="pkg/new.py", content="z = 2\n"),
        call("write_file", path="pkg/empty.py", content=""),
    )
    assert project_state(root) == before and not editor.edits

    await apply(editor)
    assert (root / "open.py" in editor.modified()) == (kind in ("generic", "helix"))
    editor.save()
    assert contents(root) == {
        name: data if isinstance(data, bytes) else data.encode() for name, data in AFTER.items()
    }
    assert (await editor.command("galley.proposal"))["files"] == []
    closed = {"closed é.py", "run.sh", "new.py"} if kind in ("generic", "vscode") else set()
    assert edited_names(editor) - {"old.py"} == {"open.py", "open crlf.py"} | closed

    kinds = "".join("t" if step.get("edits") else " " for step in editor.edits[0]["documentChanges"])
    assert len(kinds.split()) <= 1, "VS Code needs the text edits side by side to undo them at once."

    await apply(editor, "galley.revert")
    editor.save(*(path for path in editor.modified() if path.exists()), "open.py")
    assert project_state(root) == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_an_edit_is_versioned_and_minimal(connect, server, encoding):
    editor = await connect({"a.py": "s = '🙂é', 'old'\n"}, encodings=(encoding,))
    editor.type("a.py", "\n")
    await propose(editor, server, edit("a.py", "'old'", "'new'"))
    span, version = editor.span("a.py", "old"), editor.open("a.py").version
    report = await editor.command("galley.apply")
    document = {"uri": editor.uri("a.py"), "version": version}
    assert editor.edits == [
        {"documentChanges": [{"textDocument": document, "edits": [{"range": span, "newText": "new"}]}]}
    ]
    assert report["unsaved"] == [] and editor.modified(), "The user's own unsaved text is not saved for them."


@pytest.mark.parametrize("kind", ["vscode", "neovim", "helix", "eglot"])
async def test_a_key_typed_while_the_edit_is_on_its_way_garbles_nothing(connect, server, kind):
    editor = await connect({"a.py": "a = 1\n", "b.py": "b = 1\n"}, kind)
    editor.open("a.py"), editor.open("b.py")
    await propose(editor, server, edit("a.py", "1", "2"), edit("b.py", "1", "2"))
    editor.close(editor.shown[0]) if editor.shown else None
    editor.before_edit = lambda: editor.type("b.py", "# typed\n")
    try:
        await apply(editor)
    except ReplyError as error:
        assert "did not take the edit" in str(error)
    assert editor.text("b.py") == "# typed\nb = 1\n"
    assert (await editor.command("galley.proposal"))["files"][-1]["path"] == "b.py"
    await apply(editor)
    assert (editor.text("a.py"), editor.text("b.py")) == ("a = 2\n", "# typed\nb = 2\n")


async def test_a_declined_edit_changes_nothing_not_even_what_galley_would_write_itself(connect, server, root):
    editor = await connect({"a.py": "a = 1\n", "bom.py": "\ufeffb = 1\n"})
    before = tree_state(root)
    proposal = await propose(editor, server, edit("a.py", "1", "2"), edit("bom.py", "1", "2"))
    editor.declines = True
    with pytest.raises(ReplyError, match="did not take the edit"):
        await editor.command("galley.apply")
    assert tree_state(root) == before
    assert (await editor.command("galley.proposal"))["files"] == proposal["files"]


@pytest.mark.parametrize("kind", ["neovim", "helix", "eglot"])
async def test_a_buffer_that_the_server_is_not_attached_to_is_left_alone(connect, server, root, kind):
    editor = await connect({"a.xyz": "one\ntwo\n"}, kind)
    editor.open("a.xyz", attached=False)
    editor.type("a.xyz", "unseen\n")
    await propose(editor, server, edit("a.xyz", "two", "2"))
    await apply(editor)
    assert (editor.text("a.xyz"), (root / "a.xyz").read_text()) == ("unseen\none\ntwo\n", "one\n2\n")


async def test_an_editor_that_cannot_rename_keeps_its_unsaved_text(connect, server, root):
    editor = await connect({"a.py": "a = 1\n"}, "eglot")
    editor.type("a.py", "# unsaved\n")
    await propose(editor, server, call("move_file", path="a.py", to="b.py"))
    with pytest.raises(ReplyError, match=r"Save and close a\.py"):
        await editor.command("galley.apply")
    assert contents(root) == {"a.py": b"a = 1\n"}


async def test_a_client_with_few_capabilities_gets_what_it_can_do(connect, server, root):
    editor = await connect({"a.py": "a = 1\n"}, document_changes=False, operations=())
    await propose(editor, server, edit("a.py", "1", "2"), call("write_file", path="b.py", content="b\n"))
    await editor.command("galley.apply")
    assert [list(edit["changes"]) for edit in editor.edits] == [[editor.uri("a.py")]]
    assert contents(root) == {"a.py": b"a = 2\n", "b.py": b"b\n"}


async def test_the_buffer_of_a_deleted_file_is_forgotten(connect, server):
    editor = await connect({"a.py": "a = 1\n"}, keeps_deleted=True)
    editor.open("a.py")
    await propose(editor, server, call("delete_file", path="a.py"))
    await editor.command("galley.apply")
    server.add(reply(call("read_file", path="a.py")), "Gone.")
    await editor.run()
    assert server.results[-1].is_error


async def test_a_workspace_opened_through_a_link_is_answered_in_its_own_spelling(connect, server, root):
    (link := root.with_name("link")).symlink_to(root)
    editor = await connect({"a.py": "a = 1\n", "b.py": "b = 1\n"}, folders=[link], root=link)
    editor.type("a.py", "5", over="1")
    proposal = await propose(editor, server, edit("a.py", "5", "6"), edit("b.py", "1", "2"))
    assert [file["uri"] for file in proposal["files"]] == [editor.uri("a.py"), editor.uri("b.py")]
    await editor.command("galley.apply")
    assert {path: buffer.text for path, buffer in editor.buffers.items()} == {
        link / "a.py": "a = 6\n",
        link / "b.py": "b = 2\n",
    }


@pytest.mark.parametrize("kind", ["vscode", "helix"])
async def test_a_key_typed_while_a_deletion_is_on_its_way_stops_it(connect, server, root, kind):
    editor = await connect({"a.py": "a = 1\n"}, kind)
    editor.open("a.py")
    await propose(editor, server, call("delete_file", path="a.py"))
    editor.before_edit = lambda: editor.type("a.py", "# typed\n")
    with pytest.raises(ReplyError, match="did not take the edit"):
        await editor.command("galley.apply")
    assert (editor.text("a.py"), (root / "a.py").exists()) == ("# typed\na = 1\n", True)


async def test_a_client_that_does_not_advertise_edits_gets_those_of_its_open_files(connect, server, root):
    editor = await connect({"a.py": "a = 1\n", "b.py": "b = 1\n"}, applies_edits=None, operations=())
    editor.type("a.py", "# unsaved\n")
    await propose(editor, server, edit("a.py", "a = 1", "a = 2"), edit("b.py", "b = 1", "b = 2"))
    await editor.command("galley.apply")
    assert (editor.text("a.py"), (root / "b.py").read_text()) == ("# unsaved\na = 2\n", "b = 2\n")


@pytest.mark.parametrize("name", ["mixed.py", "latin.py"])
async def test_an_open_file_that_the_editor_has_garbled_keeps_its_bytes(connect, server, root, name):
    editor = await connect({name: BEFORE[name]})
    before = (root / name).read_bytes()
    editor.open(name)
    await propose(editor, server, edit(name, "= 1", "= 2"))
    await editor.command("galley.apply")
    assert (root / name).read_bytes() == before.replace(b"= 1", b"= 2") and not editor.modified()
    await editor.command("galley.revert")
    assert (root / name).read_bytes() == before


async def test_a_file_that_was_opened_in_another_encoding_is_said_to_be_unsaved(connect, server):
    editor = await connect({"latin.py": BEFORE["latin.py"]})
    editor.type("latin.py", "é", over="\ufffd")
    await propose(editor, server, edit("latin.py", "= 1", "= 2"))
    assert "Not saved yet: latin.py" in (await editor.command("galley.apply"))["message"]


async def test_a_hunk_that_brings_a_bom_gives_no_second_one_to_a_file_whose_editor_hides_its_own(
    connect, server, root
):
    editor = await connect({"a.py": "a = 1\n"}, "vscode")
    await propose(editor, server, call("run_shell", command=r"printf '\357\273\277a = 2\n' > a.py"))
    (root / "a.py").write_bytes(before := b"\xef\xbb\xbfa = 1\n")
    editor.open("a.py")
    await editor.command("galley.proposal")
    await editor.command("galley.apply")
    assert (root / "a.py").read_bytes() == b"\xef\xbb\xbfa = 2\n"
    assert not (await editor.command("galley.proposal"))["files"]
    await editor.command("galley.revert")
    assert (root / "a.py").read_bytes() == before
