"""What differs on Windows. `make test-wine` runs these on Linux."""

import asyncio
import os
import sys
import threading

import psutil
import pytest

from galley.changes import File
from galley.events import ToolFinished
from galley.sandbox.files.relocation import Relocation
from galley.sandbox.shell import describe_shell
from galley.scripted.replies import call
from galley.workspace import disk
from galley.workspace.folders import config_folder, state_folder
from galley.workspace.policy import PathPolicy
from tests.support.driver import until
from tests.support.files import write_tree

only_windows = pytest.mark.skipif(sys.platform != "win32", reason="Only Windows is like this.")

PYTHON = f'"{sys.executable}"'
DAEMON = """
import subprocess, sys
quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
system = {"SYSTEMROOT": __import__("os").environ["SYSTEMROOT"]}
print(subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"], env=system, **quiet).pid)
"""


async def test_no_program_of_the_project_runs_unasked(galley, monkeypatch, tmp_path):
    """Windows looks in the current folder first, and so does any system with a relative entry in PATH."""
    mark, planted = tmp_path / "ran", {".git/HEAD": "", ".git/objects/x": "", "a.py": "one\n"}
    for name in ("git", "bwrap", "unshare", "bash", "cmd", "rg", "ty", "ruff", "sed"):
        planted |= {f"{name}.bat": f'@echo > "{mark}"\r\n', name: f'#!/bin/sh\necho > "{mark}"\n'}
    project = galley(planted)
    monkeypatch.chdir(project.root)
    monkeypatch.setenv("PATH", os.pathsep.join([".", "", os.environ["PATH"]]))
    monkeypatch.setenv("GALLEY_FIND_SERVERS", "1")

    await project.run(call("edit_file", path="a.py", edits=[{"old": "one", "new": "two"}]), *["Done."] * 3)
    await project.apply()

    assert (project.root / "a.py").read_text() == "two\n"
    assert not mark.exists()


async def test_the_users_own_skill_is_readable_where_config_and_state_share_a_folder(
    galley, monkeypatch, home
):
    for name in ("XDG_CONFIG_HOME", "XDG_STATE_HOME"):
        monkeypatch.setenv(name, str(home))
    assert config_folder() == state_folder()
    skill = {
        "SKILL.md": "---\nname: tidy\ndescription: Tidies.\n---\nRead more.md.\n",
        "more.md": "the rest\n",
    }
    write_tree(config_folder() / "skills/tidy", skill)
    project = galley()

    await project.run(call("read_file", path="skill:tidy/more.md"), "Done.")

    assert "the rest" in project.of(ToolFinished)[0].output
    covers = PathPolicy([project.root]).secrets.covers
    assert all(
        covers(str(state_folder() / name)) for name in ("workspaces/x", "config.toml", "skills/tidy/.env")
    )


@only_windows
def test_the_model_is_not_promised_a_bash_that_is_missing(monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert describe_shell().startswith("cmd.exe")


@only_windows
async def test_python_prints_any_character(open_bench):
    bench = await open_bench("unconfined copy", {"say.py": "print('é ✓')"})
    assert (await bench.output(f"{PYTHON} say.py")).strip().endswith("é ✓")


@only_windows
async def test_a_daemon_that_hides_ends_with_its_command(open_bench):
    bench = await open_bench("unconfined copy", {"daemon.py": DAEMON})
    pid = int((await bench.output(f"{PYTHON} daemon.py")).split()[-1])
    await until(lambda: pid not in psutil.pids())


@only_windows
async def test_files_past_260_characters_reach_the_copy(open_bench):
    bench = await open_bench("unconfined copy", {"show.py": "import sys; print(open(sys.argv[1]).read())"})
    name = "\\".join(["node_modules", *["d" * 50] * 5, "file"])
    write_tree(f"\\\\?\\{bench.root}", {name: "deep"})
    assert (await bench.output(f'{PYTHON} show.py "\\\\?\\{bench.root}\\{name}"')).strip().endswith("deep")


@only_windows
@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        (r"C:\Users\me\app\a.py", r"D:\copy\0\app\a.py"),
        (r"c:\Users\me\app", r"d:\copy\0\app"),
        ("c:/Users/me/app/src", "d:/copy/0/app/src"),
        ("/c/Users/me/app/src", "/d/copy/0/app/src"),
    ],
)
def test_each_spelling_of_the_project_leads_to_the_copy_and_back(spelling, expected):
    paths = Relocation([r"C:\Users\me\app"], r"D:\copy")
    assert paths.text_to_copy(f"cd {spelling} /c/Users/me/apple") == f"cd {expected} /c/Users/me/apple"
    assert any(expected.replace(copy, real) == spelling for copy, real in paths.spelt_back.items())


@only_windows
@pytest.mark.parametrize("let_go", [True, False], ids=["for a moment", "for good"])
async def test_a_file_that_another_program_holds_open_is_written(tmp_path, monkeypatch, let_go):
    path, tried, replace = write_tree(tmp_path, {"a": "old text"}) / "a", threading.Event(), os.replace

    def watched_replace(*paths):
        try:
            replace(*paths)
        finally:
            tried.set()

    monkeypatch.setattr(os, "replace", watched_replace)
    monkeypatch.setattr(disk, "HELD_OPEN_SECONDS", 60 if let_go else 0)
    with path.open() as held:
        writing = asyncio.create_task(asyncio.to_thread(disk.write_file, str(path), File("new")))
        await until(tried.is_set)
        if let_go:
            held.close()
        await writing
    assert (os.listdir(tmp_path), path.read_text()) == (["a"], "new")
