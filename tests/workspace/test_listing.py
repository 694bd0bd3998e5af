import asyncio
import os

import psutil
import pytest

from galley.workspace.listing import list_files, ripgrep, run_ripgrep
from tests.support.files import write_tree


@pytest.mark.parametrize("git", [{}, {"root/.git/HEAD": ""}], ids=["without git", "with git"])
async def test_what_is_listed(tmp_path, monkeypatch, git):
    listed = [".gitignore", ".hidden", ".ignore", "src/.gitignore", "src/é b"]
    unlisted = ["a.log", "build/a", "src/local", ".galley/a", "nested/.git"]
    write_tree(tmp_path / "root", dict.fromkeys(listed + unlisted, "local\n"))
    rules = {"root/.gitignore": "*.log\nbuild/\n", "root/.ignore": "src\n", ".gitignore": "*\n"}
    write_tree(tmp_path, {**git, **rules, "config": "--no-ignore\n"})
    monkeypatch.setenv("RIPGREP_CONFIG_PATH", str(tmp_path / "config"))
    monkeypatch.setenv("PATH", "")
    ripgrep.cache_clear()
    root = str(tmp_path / "root")
    paths, complete = await list_files([root])
    assert complete and sorted(paths) == [os.path.join(root, *name.split("/")) for name in listed]
    inner = await list_files([os.path.join(root, "src")], roots=[root])
    assert sorted(inner.paths) == sorted(paths)[-2:]


async def test_a_listing_past_its_limit_says_so(tmp_path):
    write_tree(tmp_path, {str(index): "" for index in range(50)})
    paths, complete = await list_files([str(tmp_path)], max_bytes=100)
    assert not complete and all(map(os.path.isfile, paths))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="a pipe is what keeps ripgrep waiting")
async def test_cancelling_or_running_out_of_time_ends_the_process(tmp_path):
    os.mkfifo(pipe := str(tmp_path / "pipe"))
    others = psutil.Process().children()
    assert not (await run_ripgrep(["x", pipe], max_bytes=100, seconds=0.05))[1]
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(run_ripgrep(["x", pipe], max_bytes=100), 0.1)
    assert set(psutil.Process().children()) <= set(others)
