import pytest

from galley.workspace import search
from tests.support.file_tools import FileTools
from tests.support.files import write_tree

NAMES = [".hidden.py", "a.py", "b.c", "src/c.py", "src/deep/d.h", "tests/e.py"]


async def test_the_draft_and_buffers_stand_in_for_the_disk(tmp_path):
    tools = FileTools(
        tmp_path, dict.fromkeys(["deleted", "disk", "edited", "moved", "typed"], "x\nhit old\n")
    )
    await tools.ok("delete_file", path="deleted")
    await tools.edit("edited", "old", "new")
    await tools.ok("move_file", path="moved", to="new/place")
    await tools.ok("write_file", path="created", content="hit")
    tools.type("typed", "hit typed\n")
    assert (await tools.ok("search", pattern="hit")).split("\n") == [
        "created:1:hit",
        "disk:2:hit old",
        "edited:2:hit new",
        "new/place:2:hit old",
        "typed:1:hit typed",
    ]
    assert await tools.ok("search") == "created\ndisk\nedited\nnew/place\ntyped"
    assert await tools.ok("search", pattern="hit", path="new") == "new/place:2:hit old"
    assert await tools.ok("search", pattern="hit", path="typed") == "typed:1:hit typed"
    assert await tools.ok("search", pattern="nothing", path="new") == "No matches."
    assert "deleted" in await tools.refused("search", pattern="hit", path="deleted")


@pytest.mark.parametrize("in_draft", [False, True])
@pytest.mark.parametrize(
    ("glob", "path", "found"),
    [
        ("*.py", "", ".hidden.py a.py src/c.py tests/e.py"),
        ("*.{c,h}", "", "b.c src/deep/d.h"),
        ("src/*", "", "src/c.py"),
        ("./src/**", "", "src/c.py src/deep/d.h"),
        ("**/deep/", "", "src/deep/d.h"),
        ("deep/*.h", "src", "src/deep/d.h"),
        ("src/*.py", "src", "src/c.py"),
        ("!src", "", ".hidden.py a.py b.c tests/e.py"),
        ("[ab].*", "", "a.py b.c"),
    ],
)
async def test_globs_mean_the_same_on_disk_and_in_the_draft(tmp_path, in_draft, glob, path, found):
    (root := tmp_path / "a [b] {c,d}").mkdir()
    tools = FileTools(root, {} if in_draft else dict.fromkeys(NAMES, "hit\n"))
    for name in NAMES if in_draft else ():
        await tools.ok("write_file", path=name, content="hit\n")
    assert (await tools.ok("search", glob=glob, path=path)).split() == found.split()
    hits = await tools.ok("search", pattern="hit", glob=glob, path=path)
    assert hits.split() == [f"{name}:1:hit" for name in found.split()]


async def test_files_as_people_save_them_match_alike(tmp_path):
    texts = {"bom": "\ufeffé hit\n", "crlf": "é hit\r\n", "open end": "é hit", "ü": "é hit\n"}
    tools = FileTools(tmp_path, {**texts, "binary": "\0\né hit\n"})
    for name, text in texts.items():
        tools.type(f"z {name}", text)
    found = await tools.ok("search", pattern=r"^\p{L} hit$")
    names = sorted([*texts, *(f"z {name}" for name in texts)])
    assert found.split("\n") == [f"{name}:1:é hit" for name in names]


async def test_secrets_and_ignored_files_are_neither_matched_nor_listed(tmp_path):
    names = [".env", ".env.example", ".git/config", ".galley/review", "build/a.py", "gen.py", "keys/id_rsa"]
    tools = FileTools(tmp_path, {".gitignore": "build/\ngen.py\n", **dict.fromkeys(names, "hit\n")})
    tools.type(".env", "hit typed\n")
    for glob in ("", "*", "**/*"):
        assert await tools.ok("search", pattern="hit", glob=glob) == ".env.example:1:hit"
        assert await tools.ok("search", glob=glob) == ".env.example\n.gitignore"
    assert await tools.ok("search", pattern="hit", glob="*.py") == "No matches."
    assert await tools.ok("search", pattern="hit", path="build") == "build/a.py:1:hit"
    assert "secret" in await tools.refused("search", pattern="hit", path=".env")


async def test_every_root_is_searched_and_no_link_leads_out(tmp_path):
    write_tree(tmp_path, {"two/b": "hit\n", "outside/c": "hit\n"})
    tools = FileTools(tmp_path / "one", {"a": "hit\n"}, other_roots=[tmp_path / "two"])
    (tools.root / "link").symlink_to(tmp_path / "outside")
    assert await tools.ok("search", pattern="hit") == f"a:1:hit\n{tools.root.parent.as_posix()}/two/b:1:hit"


async def test_many_results_come_in_pages(tmp_path):
    tools = FileTools(tmp_path, {f"{index:02}": "hit\n" * 7 for index in range(40)})
    *first, note = (await tools.ok("search", pattern="hit")).split("\n")
    assert note == "[Results 1-200 of 280 in 40 files. Narrow the search, or go on with offset=201.]"
    rest = (await tools.ok("search", pattern="hit", offset=201)).split("\n")
    assert first + rest == [f"{index:02}:{line}:hit" for index in range(40) for line in range(1, 8)]
    assert "only 280" in await tools.refused("search", pattern="hit", offset=281)


async def test_enormous_output_is_cut_at_the_same_place_each_time(tmp_path, monkeypatch):
    monkeypatch.setattr(search, "MAX_OUTPUT_BYTES", 5000)
    tools = FileTools(tmp_path, {f"{index:02}": "hit\n" * 300 for index in range(40)})
    await tools.ok("write_file", path="0", content="hit\n")
    (result,) = {await tools.ok("search", pattern="hit") for _ in range(3)}
    assert result.startswith("0:1:hit\n00:1:hit\n") and " of over " in result


async def test_an_enormous_line_is_cut(tmp_path):
    assert len(await FileTools(tmp_path, {"a": "hit" * 100_000}).ok("search", pattern="hit")) < 400


async def test_patterns_are_only_patterns(tmp_path):
    tools = FileTools(tmp_path, {"a": "--version\n", "binary": "\0--version\n"})
    assert await tools.ok("search", pattern="--version") == "a:1:--version"
    assert await tools.ok("search", pattern="version", path="binary") == "No matches."
    assert "unclosed group" in await tools.refused("search", pattern="f(")
    for pattern in ("a\nb", "a\\nb", "\0", "(?=a)", "\ud800"):
        assert "--" not in await tools.refused("search", pattern=pattern)
