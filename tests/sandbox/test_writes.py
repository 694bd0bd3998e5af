"""What a command sees, and what becomes of what it writes, on both back ends."""

import asyncio
import os
import shutil

import pytest

from galley.changes import EXECUTABLE, LINK, File
from galley.errors import GalleyError
from galley.sandbox import writes
from galley.sandbox.types import Command
from tests.sandbox.bench import GIT, commit_all, for_real
from tests.support.driver import until
from tests.support.files import tree_state, write_tree

FILES = {"a.txt": "a\n", "src/b.txt": "b\n", "src/deep/c.txt": "c\n", ".gitignore": "build/\n*.log\n"}
LIST = "find . -name .git -prune -o ! -type d -print | LC_ALL=C sort"


async def test_a_command_sees_the_snapshot_and_then_its_absence(either):
    bench = await either(FILES)
    before = tree_state(bench.root)
    bench.draft({"a.txt": "drafted\r\n", "src/deep/c.txt": None, "link": File("a.txt", LINK)})
    bench.draft({"né w/run": File("#!/bin/sh\necho ran\n", EXECUTABLE)})

    result = await bench.run("cat link; './né w/run'; ls src; pwd; echo oops >&2; exit 3")

    assert (result.exit_code, result.writes) == (3, ())
    assert (
        result.tail
        == "".join(bench.streamed).replace("\r", "")
        == f"drafted\nran\nb.txt\n{bench.root}\noops\n"
    )
    bench.snapshot.clear()
    assert await bench.output("cat a.txt src/deep/c.txt; ls") == "a\nc\na.txt\nsrc\n"
    assert tree_state(bench.root) == before


WRITES = {
    "sed -i.bak s/a/x/ a.txt; rm a.txt.bak": {"a.txt": "x\n"},
    "touch a.txt; cp src/b.txt t; mv t src/b.txt; mkfifo pipe": {},
    "rm -r src": {"src/b.txt": None, "src/deep/c.txt": None},
    "rm -r src; mkdir -p src/deep; echo b > src/b.txt": {"src/deep/c.txt": None},
    "mv src/deep moved": {"src/deep/c.txt": None, "moved/c.txt": "c\n"},
    "rm a.txt; mkdir a.txt; echo in > a.txt/in": {"a.txt": None, "a.txt/in": "in\n"},
    "rm -r src/deep; echo now > src/deep": {"src/deep/c.txt": None, "src/deep": "now\n"},
    "rm -r src/deep; ln -s .. src/deep": {"src/deep/c.txt": None, "src/deep": ".."},
    r"printf '\0\377' > data.bin": {"data.bin": "\0\udcff"},
    "chmod +x a.txt": {"a.txt": "a\n"},
    "pwd > where": {"where": "{root}\n"},
    "mkdir cache; echo '*' > cache/.gitignore; echo 1 > cache/x": {},
}


@pytest.mark.parametrize("line", WRITES)
async def test_writes_are_found_and_can_be_taken_back(either, line):
    bench = await either(FILES)
    before, listing = tree_state(bench.root), await bench.output(LIST)

    result = await bench.run(f"{line}; {LIST}")

    expected = {name: text and text.format(root=bench.root) for name, text in WRITES[line].items()}
    assert bench.written(result) == expected
    assert all(write.before_known for write in result.writes)
    assert tree_state(bench.root) == before
    if expected:
        again = await bench.run(LIST)
        assert (again.tail, again.writes) == (result.tail, ())
        bench.snapshot.clear()
        assert await bench.output(f"{LIST}; cat a.txt src/deep/c.txt") == listing + "a\nc\n"


async def test_writes_are_relative_to_the_snapshot(either):
    bench = await either(FILES)
    bench.draft({"a.txt": "drafted\n", "new.txt": "new\n", "gone/x": "x\n", "kept.log": "1\n"})

    result = await bench.run("echo more >> a.txt; rm -r gone; echo 2 >> kept.log")

    assert bench.written(result) == {"a.txt": "drafted\nmore\n", "gone/x": None, "kept.log": "1\n2\n"}
    assert result.writes[0].before == File("drafted\n")


async def test_a_folder_stays_if_the_command_left_it(either):
    bench = await either(FILES)

    await bench.output("rm src/deep/c.txt")
    await bench.output("cd src/deep")


async def test_real_changes_between_commands_are_seen(either):
    bench = await either(FILES)
    bench.draft({"src/deep/new.txt": "new\n"})
    await bench.output("true")
    for_real(bench.root, "echo A > a.txt; mv src lib; mkdir -p x/y; echo z > x/y/z")

    assert await bench.output("cat a.txt lib/deep/c.txt x/y/z src/deep/*") == "A\nc\nz\nnew\n"

    for_real(bench.root, "echo C > lib/deep/c.txt; rm -r x; mkdir x; echo y > x/y")
    result = await bench.run("cat lib/deep/c.txt x/y")
    assert (result.tail, result.writes) == ("C\ny\n", ())


async def test_a_project_that_was_replaced_whole_is_seen(either):
    bench = await either(FILES)
    await bench.output("true")
    shutil.rmtree(bench.root)
    write_tree(bench.root, {"a.txt": "again\n", "src/.env": "KEY=hunter2"})

    output = await bench.output("ls src; cat a.txt src/.env")

    assert output.startswith("again\n")
    assert "hunter2" not in output


async def test_a_file_that_changes_for_real_during_a_command_has_no_known_start(either):
    bench = await either(FILES)
    bench.on_output = lambda _: (bench.root / "a.txt").write_text("saved\n")

    result = await bench.run("echo x | tee -a a.txt src/b.txt")

    assert [write.before_known for write in result.writes] == [False, True]


async def test_ignored_writes_last_until_the_real_path_changes(either):
    bench = await either({**FILES, "build/old": "old\n", "build/gone": "gone\n"})
    before = tree_state(bench.root)

    result = await bench.run(
        "mkdir -p build/x empty; echo 1 > build/x/y; rm build/gone; echo 1 > src/run.log"
    )

    assert (result.writes, bench.names(result.ignored)) == ((), ["build", "src/run.log"])
    assert await bench.output("echo 2 >> build/x/y; ls build; cd empty") == "old\nx\n"
    assert await bench.output("cat build/x/y") == "1\n2\n"
    assert tree_state(bench.root) == before
    (bench.root / "build/old").write_text("rebuilt\n")
    assert await bench.output("ls build; cat build/old src/run.log") == "gone\nold\nrebuilt\n1\n"
    await bench.output("rm -r build; mkdir build; echo > build/only")
    assert await bench.output("ls build; rm -r build empty src/run.log") == "only\n"
    assert await bench.output("ls . src") == ".:\na.txt\nsrc\n\nsrc:\nb.txt\ndeep\n"


@pytest.mark.parametrize("how", ["time-out", "cancel"])
async def test_a_stopped_command_leaves_nothing_half_written(either, how):
    bench = await either(FILES)
    await bench.output("mkdir build; echo whole > build/kept")
    line = "echo half > build/x; (echo half; sleep 60) | tee build/kept a.txt new"
    running = asyncio.create_task(bench.run(line, timeout=0.8 if how == "time-out" else 60))
    if how == "cancel":
        await until(lambda: bench.streamed)
        running.cancel()
        await asyncio.wait([running])
    else:
        result = await running
        assert (result.exit_code, result.tail) == (None, "half\n")
        assert not result.writes
        assert "unfinished at the time-out" in result.notes[0]

    assert "half" not in (await bench.run("cat build/* a.txt new")).tail


async def test_a_time_out_keeps_the_edits_that_were_finished(either):
    bench = await either({"a": "", "b": "", "c": ""})

    first = await bench.run("echo done > a; rm b; sleep 60", timeout=2)
    second = await bench.run("echo new > d; (cat c; sleep 60) > moved & rm c; wait", timeout=2)

    assert (first.exit_code, bench.written(first)) == (None, {"a": "done\n", "b": None})
    assert bench.written(second) == {"d": "new\n"}
    assert await bench.output("ls") == "a\nc\nd\n"


async def test_too_many_writes_are_held_back(either, monkeypatch):
    monkeypatch.setattr(writes, "MAX_FILES", 5)
    bench = await either(FILES)

    result = await bench.run("rm -r src; mkdir out; touch out/{1..9}")

    assert "more than" in result.held_back
    assert not result.writes
    assert await bench.output("ls; cat src/deep/c.txt") == "a.txt\nsrc\nc\n"


async def test_a_folder_that_a_command_closes_is_open_for_the_next(either):
    bench = await either(FILES)

    result = await bench.run(
        "echo new > src/deep/c.txt; mkdir d; echo e > d/e; chmod 0 src/deep d; chmod 644 src"
    )

    assert bench.written(result) == {"src/deep/c.txt": "new\n", "d/e": "e\n"}
    # Root would get in regardless, so the modes are what counts.
    assert await bench.output("find . -type d ! -perm -700") == ""


async def test_refused_writes_never_join(either):
    bench = await either({**FILES, ".env": "KEY=hunter2\n"})

    result = await bench.run("echo 1 > .env; echo 1 > src/.env; echo 1 > fine; chmod 4755 fine")

    assert [(os.path.basename(each.path), each.after.mode) for each in result.writes] == [
        ("fine", EXECUTABLE)
    ]
    assert ".env, src/.env" in result.notes[0]
    assert "withholds" in await bench.output("cat .env; ! test -e src/.env")


SCRIPTS = {
    "undo.sh": "git checkout a.txt",
    "show.sh": "git show :a.txt > a.txt",
    "clean.sh": "git clean -fd",
    "older.sh": "git checkout HEAD~ a.txt",
    "tidy.sh": "rm drafted show.sh; mv untracked src; echo more >> src/untracked",
}
WIPE_OUTS = {
    "git stash": True,
    "git checkout .": True,
    "git reset --hard": True,
    "git clean -fd": True,
    "git show HEAD:a.txt > a.txt": True,
    "git checkout src": True,
    "bash undo.sh": True,
    "bash undo.sh; git add -A": True,
    "git checkout-index -f a.txt": True,
    "git rm -qf a.txt": True,
    "git mv -f .gitignore a.txt": True,
    "git diff a.txt | patch -Rp1": True,
    "git diff a.txt | git apply -R": True,
    "git checkout a.txt && echo more >> a.txt": True,
    "git -c alias.oops=restore oops a.txt": True,
    "bash show.sh": True,
    "bash clean.sh": True,
    "bash clean.sh src; echo new > new.txt": True,
    "bash older.sh": True,
    "bash -c 'rm untr*'": False,
    "bash -c 'rm -r src; find . -name \"un*\" -delete'": False,
    "bash tidy.sh": False,
    "git stash; git stash pop; echo more >> a.txt": False,
    "bash -c 'echo edited > a.txt; rm untracked'": False,
    "git stash; git stash pop": False,
    "git mv a.txt z.txt": False,
    "git rm -q .gitignore": False,
    "rm untracked; git status": False,
    "touch .gitignore; echo a > a.txt; rm untracked; git diff": False,
}


@pytest.mark.parametrize("line", WIPE_OUTS)
async def test_wiping_out_uncommitted_work_is_held_back(each_backend, line):
    bench = await each_backend({**FILES, **SCRIPTS, "a.txt": "older\n"})
    commit_all(bench.root)
    commit_all(write_tree(bench.root, FILES))
    write_tree(bench.root, {"a.txt": "saved but not committed\n", "untracked": "mine\n"})
    bench.draft({"src/b.txt": None, "drafted": "the agent's\n"})
    before = tree_state(bench.root)

    result = await bench.run(line.replace("git ", f"{GIT} "))

    assert result.exit_code == 0, result.tail
    assert ("wiped out" in result.held_back) == WIPE_OUTS[line]
    if WIPE_OUTS[line]:
        assert await bench.output("cat a.txt untracked; ls src") == "saved but not committed\nmine\ndeep\n"
    assert tree_state(bench.root) == before


async def test_taking_one_side_of_gits_conflict_wipes_nothing(each_backend):
    bench = await each_backend(FILES)
    commit_all(bench.root)
    sides = "git checkout -qb side; echo side > a.txt; git commit -qam S; git checkout -q -; echo own > a.txt"
    for_real(bench.root, f"{sides}; git commit -qam O; git merge side || true")

    result = await bench.run("git checkout --ours a.txt")

    assert (bench.written(result), result.held_back) == ({"a.txt": "own\n"}, "")


MOVES_OUT = {
    "mkdir build; mv a.txt build/": True,
    "mkdir build; mv src build/": True,
    "mv a.txt .env": True,
    "cat a.txt > renamed.log; rm a.txt": True,
    "mv a.txt ~/a.txt; echo new > new.txt": True,
    "cp a.txt ${TMPDIR:-/tmp}/copy-of-a && rm a.txt": True,
    "mv a.txt other.log; echo more >> other.log": True,
    "mkdir build; tar cf build/old.tar --remove-files src": True,
    "mkdir build; gzip -c a.txt > build/a.gz && rm a.txt": True,
    "gzip a.txt": False,
    "mv a.txt z.txt; echo more >> z.txt; mkdir build; echo 1 > build/a.txt": False,
    "rm a.txt; mkdir build; echo other > build/a.txt": False,
    "mkdir build; cp a.txt build/": False,
}


@pytest.mark.parametrize("line", MOVES_OUT)
async def test_a_move_that_would_arrive_as_a_deletion_is_held_back(each_backend, line):
    bench = await each_backend(FILES)

    result = await bench.run(line)

    assert result.exit_code == 0, result.tail
    assert ("only the deletion" in result.held_back) == MOVES_OUT[line]
    if MOVES_OUT[line]:
        assert await bench.output("cat a.txt src/b.txt; ls") == "a\nb\na.txt\nsrc\n"


async def test_so_is_that_of_an_empty_file(each_backend):
    bench = await each_backend(FILES | {"py.typed": ""})

    assert "only the deletion" in (await bench.run("mkdir build; mv py.typed build/")).held_back
    assert not (await bench.run("mkdir build; touch build/stamp; rm py.typed")).held_back


async def test_a_private_file_stays_private_through_a_move_and_an_edit(each_backend):
    bench = await each_backend(FILES)
    (bench.root / "a.txt").chmod(0o600)

    result = await bench.run("mv a.txt z.txt; echo more >> z.txt")

    assert [write.after and write.after.mode for write in result.writes] == [None, 0o100600]


LAYOUTS = {
    "plain": "git init -q; git add -A; git commit -qm First",
    "linked worktree": "mv ../'my project' ../main; cd ../main; git init -q; git add -A; git commit -qm First;"
    "git worktree add -qb work ../'my project'",
    "folder of a repository": "cd ..; git init -q; git add -A; git commit -qm First",
    "submodule": "mv ../'my project' ../origin; cd ../origin; git init -q; git add -A; git commit -qm First;"
    "cd ..; git init -q; git submodule -q add ./origin 'my project'",
}


@pytest.mark.parametrize("layout", LAYOUTS)
async def test_writes_to_git_last_for_one_command(each_backend, tmp_path, layout):
    for_real(write_tree(tmp_path / "my project", FILES), LAYOUTS[layout])
    bench = await each_backend()
    bench.draft({"a.txt": "drafted\n"})
    before = tree_state(tmp_path)

    result = await bench.run(
        f"git diff --name-only --relative; {GIT} commit -qam Second; git log --format=%s"
    )

    assert (result.tail, result.writes) == ("a.txt\nSecond\nFirst\n", ())
    assert ".git" in result.notes[0]
    result = await bench.run("git log --format=%s; git status --short")
    assert (result.tail, result.notes) == ("First\n M a.txt\n", ())
    assert tree_state(tmp_path) == before
    for_real(bench.root, "git commit -qm Real --allow-empty")
    assert await bench.output("git log --format=%s") == "Real\nFirst\n"


async def test_inner_repositories_have_their_own_rules_and_git_folders(either, tmp_path):
    commit_all(write_tree(tmp_path / "library", {"lib.txt": "lib\n", ".gitignore": "*.tmp\n"}))
    root = write_tree(tmp_path / "my project", {**FILES, "build/tracked": "1\n"})
    for_real(root, "git init -q; git submodule -q add ../library sub; git add -f .; git init -q nested")
    bench = await either()
    before = tree_state(tmp_path)

    result = await bench.run(
        "for each in {.,sub,nested}/x.{log,tmp} build/{tracked,other}; do echo > $each; done;"
        f"git -C nested add .; {GIT} -C sub commit -qm Second --allow-empty; git init -q made"
    )

    assert result.exit_code == 0, result.tail
    assert bench.names(result.ignored) == ["build/other", "sub/x.tmp", "x.log"]
    assert list(bench.written(result)) == [
        "build/tracked",
        "nested/x.log",
        "nested/x.tmp",
        "sub/x.log",
        "x.tmp",
    ]
    assert (
        await bench.output("git -C sub log --format=%s; git -C nested ls-files; ! ls -d made/.git 2>&-")
        == "First\n"
    )
    assert tree_state(tmp_path) == before


async def test_several_roots_keep_their_places(either, tmp_path):
    roots = [write_tree(tmp_path / name, {"name": f"{name}\n"}) for name in ("app", "lib", "far/a:b,c")]
    bench = await either(roots=roots)
    bench.draft({roots[1] / "name": "drafted\n"})
    before = tree_state(tmp_path)

    result = await bench.run(f"cat ../lib/name {roots[1]}/name; echo new > '{roots[2]}/name'")

    assert result.tail == "drafted\ndrafted\n"
    assert bench.written(result) == {"../far/a:b,c/name": "new\n"}
    assert tree_state(tmp_path) == before


async def test_absolute_paths_and_links_reach_the_draft(either):
    bench = await either(FILES)
    (bench.root / "absolute").symlink_to(bench.root / "src")
    bench.draft({"src/b.txt": "drafted\n"})
    escaped = str(bench.root).replace(" ", "\\ ")

    result = await bench.run(f"cat '{bench.root}/src/b.txt' {escaped}/src/b.txt; echo x >> absolute/b.txt")

    assert result.tail == "drafted\ndrafted\n"
    assert bench.written(result) == {"src/b.txt": "drafted\nx\n"}
    assert (bench.root / "src/b.txt").read_text() == "b\n"


async def test_a_home_folder_as_the_root(either, home):
    write_tree(home, {"notes": "mine\n", ".ssh/config": "hunter2", ".aws/credentials": "hunter2"})
    bench = await either(roots=[home])

    result = await bench.run("cat .ssh/config .aws/credentials; echo more >> notes")

    assert "hunter2" not in result.tail
    assert bench.written(result) == {"notes": "mine\nmore\n"}
    assert sorted(os.listdir(home)) == [".aws", ".ssh", "notes"]


@pytest.mark.parametrize(("word", "cause"), [("\0", "NUL"), ("x" * 200_000, "a script")], ids=["nul", "long"])
async def test_an_impossible_line_is_a_clear_error(each_backend, word, cause):
    line = f"echo {word}"
    with pytest.raises(GalleyError, match=cause):
        await (await each_backend()).run(line)


async def test_a_command_runs_in_a_folder_that_only_the_draft_has(each_backend):
    bench = await each_backend()
    bench.draft({"new/file": "x\n"})

    assert await bench.output("cat file", cwd="new") == "x\n"
    with pytest.raises(GalleyError, match="no folder missing"):
        await bench.run("true", cwd="missing")


async def test_a_drafted_path_outside_the_roots_is_left_alone(either, tmp_path):
    """A draft keeps its files when the editor closes their folder."""
    closed = write_tree(tmp_path / "closed", {"deleted": "mine\n", "edited": "mine\n"})
    (link := tmp_path / "link").symlink_to(closed)
    bench, before = await either(FILES), tree_state(closed)
    snapshot = {str(closed / "deleted"): None, str(link / "edited"): File("drafted\n")}

    for _ in range(2):
        await bench.sandbox.run_clean([Command("true", ".", 60)], snapshot, len)
        await bench.sandbox.run(Command("true", ".", 60), snapshot, len)
    await bench.sandbox.close()

    assert (tree_state(closed), link.is_symlink()) == (before, True)
