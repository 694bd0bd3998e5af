import subprocess

import pytest

from galley.scripted.replies import call, reply
from tests.support.file_tools import FileTools
from tests.support.files import tree_state

SHIFT_JIS = "# 日本語の表示\nname = 'a'\n".encode("shift_jis")


async def test_an_edit_shows_where_it_landed_and_touches_no_file(tmp_path):
    tools = FileTools(tmp_path, {"run": b"#!/bin/sh\r\n# caf\xe9\r\none\r\ntwo\r\nthree"})
    before = tree_state(tmp_path)
    assert await tools.edit("run", "one", "1\n2") == "Edited run:\n2|# caf\ufffd\n3|1\n4|2\n5|two"
    assert tools.drafted("run").to_bytes() == b"#!/bin/sh\r\n# caf\xe9\r\n1\r\n2\r\ntwo\r\nthree"
    assert tools.drafted("run").mode == before["run"][0]
    assert tree_state(tmp_path) == before


async def test_a_new_file_gets_the_endings_that_git_is_told_to_give_it(tmp_path):
    tools = FileTools(tmp_path, {".gitattributes": "*.bat text eol=crlf\n"})
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    for name, text in (("new.bat", "a\r\nb\r\n"), ("new.sh", "a\nb\n")):
        await tools.ok("write_file", path=name, content="a\nb\n")
        assert tools.drafted(name).text == text


async def test_edits_apply_in_order_and_all_or_nothing(tmp_path):
    tools = FileTools(tmp_path, {"a": "x\nx\n"})
    edits = [{"old": "x", "new": "y", "all": True}, {"old": "y\ny", "new": "z"}]
    assert "edit 3 of 3" in await tools.refused(
        "edit_file", path="a", edits=[*edits, {"old": "q", "new": ""}]
    )
    await tools.ok("edit_file", path="a", edits=edits)
    assert tools.drafted("a").text == "z\n"


async def test_one_answer_names_several_failed_edits_and_whose_lines_it_counts(tmp_path):
    tools = FileTools(tmp_path, {"a": "one\nx\nx\n"})
    pairs = [("absent", ""), ("one", "1\n2"), ("one\nx", "y"), ("x", "y")]
    answer = await tools.refused("edit_file", path="a", edits=[{"old": a, "new": b} for a, b in pairs])
    assert "In edit 1 of 4, old fits nowhere" in answer
    assert "In edit 3 of 4, old fits the file, but not once the edits before it are made" in answer
    assert "In edit 4 of 4, after the edits before it (line numbers too), old fits 2 places" in answer


async def test_edits_that_come_as_a_json_string_are_made(tmp_path):
    tools = FileTools(tmp_path, {"a": "one\n"})
    await tools.ok("edit_file", path="a", edits='[{"old": "one", "new": "[1]"}]')
    assert tools.drafted("a").text == "[1]\n"
    assert "Wrong arguments" in await tools.refused("edit_file", path="a", edits='[{"old": ')


async def test_the_result_of_many_edits_is_short(tmp_path):
    tools = FileTools(tmp_path, {"a": "x\n1\n2\n3\n4\n" * 100})
    result = await tools.ok("edit_file", path="a", edits=[{"old": "x", "new": "y", "all": True}])
    assert "95 more" in result and len(result) < 200


async def test_a_closed_file_never_gets_two_encodings(tmp_path):
    tools = FileTools(tmp_path, {"a.py": SHIFT_JIS})
    edits = [{"old": "'a'", "new": "'名前'"}]
    assert "not UTF-8" in await tools.refused("edit_file", path="a.py", edits=edits)
    comment = (await tools.ok("read_file", path="a.py")).split("\n")[0].removeprefix("1|")
    assert "not UTF-8" in await tools.refused("write_file", path="a.py", content=f"{comment}\n名前\n")
    await tools.ok("write_file", path="a.py", content=f"{comment}\nname = 'b'\n")
    assert tools.drafted("a.py").to_bytes() == SHIFT_JIS.replace(b"'a'", b"'b'")


async def test_an_open_file_takes_any_text_since_its_editor_owns_the_encoding(tmp_path):
    tools = FileTools(tmp_path, {"a.py": SHIFT_JIS})
    tools.type("a.py", SHIFT_JIS.decode("shift_jis"))
    await tools.edit("a.py", "'a'", "'名前'")
    assert tools.drafted("a.py").text == "# 日本語の表示\nname = '名前'\n"


@pytest.mark.parametrize(
    ("path", "message"),
    [("new", "use write_file"), ("src", "is a folder"), ("src/b", "binary"), (".env", "secret")],
)
async def test_what_cannot_be_edited(tmp_path, path, message):
    tools = FileTools(tmp_path, {"src/b": b"a\0", ".env": "a"})
    assert message in await tools.refused("edit_file", path=path, edits=[{"old": "a", "new": "b"}])


async def test_an_edit_through_a_link_changes_its_target(tmp_path):
    tools = FileTools(tmp_path, {"real": "a\n"})
    (tools.root / "link").symlink_to("real")
    await tools.edit("link", "a", "b")
    assert (tools.drafted("real").text, tools.drafted("link").is_link) == ("b\n", True)


async def test_a_file_written_where_a_link_was_deleted_leaves_the_target(tmp_path):
    tools = FileTools(tmp_path, {"real": "a\n"})
    (tools.root / "link").symlink_to("real")
    await tools.ok("delete_file", path="link")
    await tools.ok("write_file", path="link", content="b\n")
    assert (tools.drafted("real").text, tools.drafted("link").text) == ("a\n", "b\n")


async def test_a_new_file_is_written_as_given_and_can_be_written_again(tmp_path):
    tools = FileTools(tmp_path, {"file": ""})
    assert await tools.ok("write_file", path="new/a.bat", content="a\r\n") == "Created new/a.bat, 1 line."
    await tools.ok("write_file", path="new/a.bat", content="b\n")
    assert tools.drafted("new/a.bat").text == "b\r\n"
    assert "is a folder" in await tools.refused("write_file", path="new", content="")
    assert "not a folder" in await tools.refused("write_file", path="file/a", content="")


async def test_a_rewrite_needs_a_read_and_keeps_the_files_habits(tmp_path):
    tools = FileTools(tmp_path, {"run": b"#!/bin/sh\r\ncaf\xe9\r\nold"})
    content = "#!/bin/sh\ncaf\ufffd\nnew\n"
    assert "have not read it" in await tools.refused("write_file", path="run", content=content)
    await tools.ok("read_file", path="run")
    await tools.ok("write_file", path="run", content=content)
    assert tools.drafted("run").to_bytes() == b"#!/bin/sh\r\ncaf\xe9\r\nnew"
    assert tools.drafted("run").mode == (tools.root / "run").stat().st_mode


async def test_a_read_that_showed_nothing_is_no_read(tmp_path):
    tools = FileTools(tmp_path, {"a": "one\n"})
    await tools.refused("read_file", path="a", offset=9)
    assert "have not read it" in await tools.refused("write_file", path="a", content="two\n")


async def test_a_rewrite_keeps_what_the_user_typed_since_the_read(tmp_path):
    tools = FileTools(tmp_path, {"a": "one\ntwo\n"})
    await tools.ok("read_file", path="a")
    tools.type("a", "typed\ntwo\n")
    assert "changes are kept" in await tools.ok("write_file", path="a", content="one\n2\n")
    assert tools.drafted("a").text == "typed\n2\n"


async def test_the_model_is_told_when_a_write_ends_in_a_conflict(tmp_path):
    tools = FileTools(tmp_path, {"a": "one\ntwo\n", "b": "one\n"})
    await tools.ok("read_file", path="a")
    await tools.ok("read_file", path="b")
    tools.type("a", "one\ntyped\n")
    (tools.root / "b").unlink()
    assert "Conflict near line 2" in await tools.ok("write_file", path="a", content="one\n2\n")
    assert "Conflict over the whole file" in await tools.ok("write_file", path="b", content="1\n")
    assert (tools.drafted("a").text, tools.drafted("b")) == ("one\ntyped\n", None)


async def test_placeholders_are_refused(tmp_path):
    tools = FileTools(tmp_path, {"a": "one\ntwo\nthree\n"})
    await tools.ok("read_file", path="a")
    assert "rest unchanged" in await tools.refused("write_file", path="a", content="1\n# rest unchanged\n")
    edits = [{"old": "two\nthree", "new": "// ... existing code ..."}]
    assert "existing code" in await tools.refused("edit_file", path="a", edits=edits)


async def test_an_edited_script_is_applied_and_reverted_with_its_mode_and_bytes(galley):
    driver = galley({"run": b"#!/bin/sh\r\n# caf\xe9\r\necho one"})
    before = tree_state(driver.root)["run"]
    edit = call("edit_file", path="run", edits=[{"old": "echo one", "new": "echo two\necho three"}])
    assert (await driver.run(reply(edit), reply("Done."))).outcome == "done"
    await driver.apply()
    assert tree_state(driver.root)["run"] == (before[0], b"#!/bin/sh\r\n# caf\xe9\r\necho two\r\necho three")
    await driver.review.revert()
    assert tree_state(driver.root)["run"] == before
