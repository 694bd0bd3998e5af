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
    assert await tools.ok("search", pattern="hit", glob="*.py") == (
        "No file fits that glob. Git-ignored files count only if path names them."
    )
    assert await tools.ok("search", pattern="hit", path="build") == "build/a.py:1:hit"
    assert "secret" in await tools.refused("search", pattern="hit", path=".env")


async def test_every_root_is_searched_and_no_link_leads_out(tmp_path):
    write_tree(tmp_path, {"two/b": "hit\n", "outside/c": "hit\n"})
    tools = FileTools(tmp_path / "one", {"a": "hit\n"}, other_roots=[tmp_path / "two"])
    (tools.root / "link").symlink_to(tmp_path / "outside")
    assert await tools.ok("search", pattern="hit") == f"a:1:hit\n{tools.root.parent.as_posix()}/two/b:1:hit"


async def test_many_results_come_in_pages_that_each_name_their_file(tmp_path):
    tools = FileTools(tmp_path, {"a": "hit\n" * 280})
    *first, note = (await tools.ok("search", pattern="hit")).split("\n")
    assert note == "[Results 1-200 of 280 in 1 file. Narrow the search, or go on with offset=201.]"
    assert first == ["a:1:hit", *(f"{line}:hit" for line in range(2, 201))]
    rest = (await tools.ok("search", pattern="hit", offset=201)).split("\n")
    assert rest == ["a:201:hit", *(f"{line}:hit" for line in range(202, 281))]
    assert "only 280" in await tools.refused("search", pattern="hit", offset=281)


async def test_one_file_with_many_matches_does_not_hide_the_others(tmp_path):
    tools = FileTools(tmp_path, {"a": "hit\n" * 500, "z": "hit\nhit\n"})
    assert (await tools.ok("search", pattern="hit")).split("\n")[97:] == [
        "98:hit",
        " [402 more]",
        "z:1:hit",
        "2:hit",
        "[Each file shows its first 98 matches. Give one file as path to see all.]",
    ]


async def test_pages_of_a_broad_search_reach_every_file(tmp_path):
    tools = FileTools(tmp_path, {f"f{index:02}": "hit\n" * 7 for index in range(90)})
    first, rest = [await tools.ok("search", pattern="hit", offset=offset) for offset in (1, 201)]
    assert first.endswith("[Results 1-200 of 270 in 90 files. Narrow the search, or go on with offset=201.]")
    assert rest.startswith("f66:3:hit\n [4 more]\nf67:1:hit\n")
    assert all(f"f{index:02}:1:hit" in first + rest for index in range(90))


@pytest.mark.parametrize("in_draft", [False, True])
@pytest.mark.parametrize(("start", "ending"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
async def test_lines_around_matches_come_once_each(tmp_path, in_draft, start, ending):
    text = start + "a hit hit b hit c d e hit".replace(" ", ending) + ending
    tools = FileTools(tmp_path, {"f": "old" if in_draft else text})
    if in_draft:
        tools.type("f", text)
    found = await tools.ok("search", pattern="hit", around=1)
    assert found.split() == ["f", "1-a", "2:hit", "3:hit", "4-b", "5:hit", "6-c", "8-e", "9:hit"]


@pytest.mark.parametrize(
    ("arguments", "is_noted"),
    [
        ({"pattern": "call("}, True),
        ({"pattern": r"absent\|call"}, True),
        ({"pattern": "call", "glob": "db/*.py"}, True),
        ({"pattern": "call", "glob": "src/db"}, True),
        ({"pattern": "call", "glob": "*.{c,py}, *.rs"}, True),
        ({"pattern": "call", "path": "src/db/*.py"}, False),
    ],
)
async def test_a_slip_with_one_meaning_is_searched_as_meant(tmp_path, arguments, is_noted):
    tools = FileTools(tmp_path, {"src/db/a.py": "call(1)\n"})
    *notes, found = (await tools.ok("search", **arguments)).split("\n")
    assert (found, len(notes)) == ("src/db/a.py:1:call(1)", is_noted)


async def test_what_was_meant_as_written_is_not_widened(tmp_path):
    tools = FileTools(tmp_path, {"db/a.py": "int or None\nx|y\n", "old/db/b.py": "hit x\n"})
    assert (await tools.ok("search", pattern="hit", glob="db/*.py")).startswith("No matches. Git-ignored")
    assert (await tools.ok("search", pattern=r"int \| None")).startswith("No matches.")
    assert await tools.ok("search", pattern=r"x\|y") == "db/a.py:2:x|y"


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
    assert (await tools.refused("search", pattern="f(")).startswith(
        "The pattern is not valid: unclosed group."
    )
    assert "within one line" in await tools.refused("search", pattern=r"a\nb")
    for pattern in ("a\nb", "a\\nb", "\0", "(?=a)", "\ud800"):
        assert "--" not in await tools.refused("search", pattern=pattern)
