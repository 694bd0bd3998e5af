from galley.tools import folders
from tests.support.file_tools import FileTools
from tests.support.files import tree_state


async def test_a_move_never_overwrites(tmp_path):
    tools = FileTools(tmp_path, {"a": "a\n", "b": "b\n", "src/c": ""})
    assert "exists already" in await tools.refused("move_file", path="a", to="b")
    assert "exists already" in await tools.refused("move_file", path="a", to="a")
    assert "is a folder" in await tools.refused("move_file", path="a", to="src")
    assert "outside" in await tools.refused("move_file", path="a", to="../a")
    assert "does not exist" in await tools.refused("move_file", path="z", to="y")
    await tools.ok("delete_file", path="b")
    assert await tools.ok("move_file", path="a", to="b") == "Moved a to b."
    assert (tools.drafted("a"), tools.drafted("b").text) == (None, "a\n")


async def test_a_moved_file_can_be_rewritten_if_it_was_read(tmp_path):
    tools = FileTools(tmp_path, {"a": "a\n"})
    await tools.ok("read_file", path="a")
    await tools.ok("move_file", path="a", to="b")
    await tools.ok("write_file", path="b", content="b\n")
    assert (tools.drafted("a"), tools.drafted("b").text) == (None, "b\n")


async def test_a_link_itself_is_moved_or_deleted(tmp_path):
    tools = FileTools(tmp_path, {"src/a": "a\n"})
    (tools.root / "file").symlink_to("src/a")
    (tools.root / "folder").symlink_to("src")
    await tools.ok("move_file", path="file", to="moved")
    await tools.ok("delete_file", path="folder/")
    assert tools.drafted("moved").is_link and tools.drafted("folder") is None
    assert tools.drafted("src/a").text == "a\n"
    assert await tools.ok("read_file", path="moved") == "1|a"


async def test_a_folder_moves_as_the_view_has_it_without_ignored_files_or_secrets(tmp_path):
    names = ["src/a", "src/deep/b", "src/gone", "src/a.pyc", "src/.env"]
    tools = FileTools(tmp_path, {".gitignore": "*.pyc\n", **dict.fromkeys(names, "x\n")})
    (tools.root / "src/link").symlink_to("a")
    before = tree_state(tmp_path)
    await tools.ok("write_file", path="src/new", content="")
    await tools.ok("delete_file", path="src/gone")
    assert "4 files. Its ignored or secret" in await tools.ok("move_file", path="src", to="lib")
    assert await tools.ok("read_file", path="lib") == "a\ndeep/\nlink -> a\nnew"
    assert await tools.ok("read_file", path="src") == "a.pyc"
    assert tree_state(tmp_path) == before


async def test_a_folder_moves_whole_or_not_at_all(tmp_path):
    tools = FileTools(tmp_path, dict.fromkeys(["src/a", "src/b", "lib/b"], "x\n"))
    assert "lib/b exists" in await tools.refused("move_file", path="src", to="lib")
    assert "into itself" in await tools.refused("move_file", path="src", to="src/inner")


async def test_folders_that_are_not_deleted(tmp_path, monkeypatch):
    monkeypatch.setattr(folders, "MAX_FILES", 2)
    tools = FileTools(
        tmp_path, dict.fromkeys(["big/a", "big/b", "big/c", "nested/.git/HEAD", "nested/a"], "")
    )
    (tools.root / "empty").mkdir()
    for path, message in {".": "root", "big": "over 2 files", "nested": "git", "empty": "no files"}.items():
        assert message in await tools.refused("delete_file", path=path)
