"""Workspaces of unusual shapes and sizes."""

import datetime
import os
import subprocess

import pytest

from galley.scripted.replies import call, reply
from tests.faults.leftovers import assert_no_process
from tests.faults.unlucky import edit
from tests.support.files import tree_state, write_tree

FILES = {"a.txt": "one\n"}


def git(folder, *arguments):
    identity = [
        "-c",
        "user.name=Test",
        "-c",
        "user.email=test@example.com",
        "-c",
        "protocol.file.allow=always",
    ]
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


def repository(folder):
    git(write_tree(folder, FILES), "init", "--template=")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "First")
    return folder


def with_submodule(root):
    git(repository(root), "submodule", "add", str(repository(root.parent / "library")), "inner")
    return "inner"


def with_empty_repository(root):
    git(write_tree(repository(root) / "inner", FILES), "init", "--template=")
    return "inner"


def linked_worktree(root):
    git(repository(root.parent / "main"), "worktree", "add", "-b", "topic", str(root))
    return "."


def no_git(root):
    write_tree(root, FILES)
    return "."


@pytest.mark.parametrize(
    "sandbox", ["auto", pytest.param("copy", marks=pytest.mark.opt_in)], ids=["overlay", "copy"]
)
@pytest.mark.parametrize("shape", [with_submodule, with_empty_repository, linked_worktree, no_git])
async def test_no_git_folder_changes_even_when_killed(connect, server, root, shape, sandbox):
    folder = shape(root)
    before = tree_state(root.parent)
    editor = await connect(arguments=["--set", f'sandbox="{sandbox}"'])
    commit = "git add a.txt; git -c user.name=T -c user.email=t@example.com commit -m Two; git branch other"
    server.add(
        edit(f"{folder}/a.txt", "one", "two"),
        call("run_shell", command=f"cd {folder}; echo more >> a.txt; {commit}"),
        call("run_shell", command=f"cd {folder}; {commit}; echo waiting; sleep 600"),
    )
    session = (await editor.command("galley.run", "Go."))["session"]
    await editor.until(lambda: any("waiting\n" in each.get("text", "") for each in editor.events))
    await editor.kill()
    await assert_no_process(root)
    assert tree_state(root.parent) == before

    editor = await connect()
    await editor.look(session)
    await editor.command("galley.apply")
    name = (root / folder / "a.txt").relative_to(root.parent).as_posix()
    assert tree_state(root.parent) == before | {name: (before[name][0], b"two\nmore\n")}


async def test_tools_and_an_apply_cover_three_folders(galley, tmp_path):
    roots = [write_tree(tmp_path / name, FILES) for name in ("r1", "r2", "r3")]
    project, paths = galley(roots=roots, allowed=["shell"]), [str(root / "a.txt") for root in roots]
    looks = call("search", pattern="two"), call("run_shell", command=f"cat {' '.join(paths)}")
    await project.run(reply(*(edit(path, "one", "two") for path in paths)), reply(*looks), "Done.")
    assert [result.text.count("two") for result in project.server.results[-2:]] == [3, 3]
    await project.apply()
    assert [(root / "a.txt").read_text() for root in roots] == ["two\n"] * 3


async def test_the_cached_prefix_outlasts_a_commit_and_holds_no_date(galley, root):
    # Without rules, the prefix is shorter than the least that the API caches.
    project = galley(roots=[repository(write_tree(root, {"AGENTS.md": "Keep lines short.\n" * 100}))])
    await project.run(call("read_file", path="a.txt"), "Done.")
    git(write_tree(root, {"b.txt": ""}), "checkout", "-b", "other")
    git(root, "commit", "--allow-empty", "-m", "Second")
    await project.run("Done.")
    *_, earlier, later = project.server.requests
    assert later["system"] == earlier["system"]
    assert later.usage["cache_read_input_tokens"] >= earlier.usage["cache_read_input_tokens"] > 0
    assert str(datetime.date.today()) not in str(later["system"])


@pytest.mark.opt_in
@pytest.mark.timeout(900)
@pytest.mark.parametrize("is_home", [False, True], ids=["project", "home"])
async def test_half_a_million_files_hold_up_neither_the_first_request_nor_a_cancel(
    connect, server, root, monkeypatch, is_home
):
    for number in range(500_000):
        if number % 100 == 0:
            (folder := root / f"d{number // 10_000}" / f"e{number}").mkdir(parents=True)
        os.close(os.open(folder / f"file{number}.py", os.O_CREAT))
    if is_home:
        monkeypatch.setenv("HOME", str(root))
    editor = await connect(FILES)
    server.add(edit("a.txt", "one", "two"), call("search", glob="*.py"), call("search", pattern="absent"))
    await editor.command("galley.run", "Go.")
    await editor.until(lambda: sum(each["type"] == "tool_started" for each in editor.events) == 3, 120)
    await editor.command("galley.cancel")
    assert (await editor.finished())["outcome"] == "cancelled"
    _, second, third = server.requests
    started = (await editor.event("run_started"))["time"]
    delay = next(each["time"] for each in editor.events if each["type"] == "request_started") - started
    print(f"The first request after {delay:.2f} s; a listing took {third.arrived - second.arrived:.2f} s.")
    assert len(server.results[1].text) < 20_000 and not server.results[1].is_error
    await editor.command("galley.proposal")
    await editor.command("galley.apply")
    assert (root / "a.txt").read_text() == "two\n"
    await editor.stop()
    await assert_no_process(root)
    subprocess.run(["rm", "-r", str(root)], check=True)
