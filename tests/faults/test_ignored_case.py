"""A file system that ignores case, as macOS's and Windows' do. On Linux it is an exFAT image."""

import contextlib
import os
import subprocess

import pytest

from galley.events import ToolFinished
from galley.scripted.replies import call, reply
from galley.workspace.case import ignores_case
from tests.faults.unlucky import edit
from tests.support.files import write_tree
from tests.support.programs import require

FILES = {"Foo.py": "a = 1\n", "Src/b.py": "b = 1\n"}


@pytest.fixture
def folder(tmp_path):
    if ignores_case(str(write_tree(tmp_path / "own", FILES))):
        yield tmp_path / "own"
        return
    image, point = tmp_path / "image", tmp_path / "mounted"
    point.mkdir()
    image.write_bytes(bytes(4 << 20))
    subprocess.run([require("mkfs.exfat"), image], check=True, capture_output=True)
    with contextlib.ExitStack() as undo:
        loop = subprocess.run([require("losetup"), "--find", "--show", image], capture_output=True, text=True)
        if loop.returncode:
            pytest.skip(f"Only root can attach an image: {loop.stderr}")
        undo.callback(subprocess.run, ["losetup", "--detach", device := loop.stdout.strip()])
        if subprocess.run([require("mount.exfat-fuse"), device, point], capture_output=True).returncode:
            pytest.skip("FUSE cannot mount the image here.")
        undo.callback(subprocess.run, ["umount", "--lazy", point])
        yield write_tree(point / "project", FILES)


def listing(folder):
    paths = (os.path.join(top, name) for top, _, names in os.walk(folder) for name in names)
    return {os.path.relpath(path, folder).replace(os.sep, "/"): (folder / path).read_text() for path in paths}


def move(path, to):
    return call("move_file", path=path, to=to)


RENAMED = {"foo.py": "a = 1\n", "Src/b.py": "b = 1\n"}
CASES = {
    "a rename": ([move("Foo.py", "foo.py")], RENAMED),
    "a rename and an edit": (
        [move("Foo.py", "foo.py"), edit("FOO.py", "1", "2")],
        RENAMED | {"foo.py": "a = 2\n"},
    ),
    "a deletion and a new file": (
        [call("delete_file", path="foo.py"), call("write_file", path="foo.py", content="a = 1\n")],
        RENAMED,
    ),
    "a command's rename": ([call("run_shell", command="mv Foo.py t && mv t foo.py")], RENAMED),
    "an edit under another spelling": ([edit("src/B.py", "1", "2")], FILES | {"Src/b.py": "b = 2\n"}),
    "a new file in a folder that is spelled otherwise": (
        [call("write_file", path="src/New.py", content="c = 1\n"), edit("SRC/new.py", "1", "2")],
        FILES | {"Src/New.py": "c = 2\n"},
    ),
}


@pytest.mark.parametrize(("calls", "result"), CASES.values(), ids=CASES)
async def test_a_change_applies_and_reverts(folder, galley, calls, result):
    project = galley(roots=[folder], allowed=["shell"])
    await project.run(reply(*calls), "Done.")
    assert not [each.output for each in project.of(ToolFinished) if each.is_error]
    assert listing(folder) == FILES
    assert not (await project.apply()).warning
    assert (listing(folder), await project.hunks()) == (result, [])
    assert not (await project.review.revert()).warning
    assert listing(folder) == FILES


async def test_the_case_of_a_folder_changes_only_on_the_host(folder, galley):
    project, line = galley(roots=[folder], allowed=["shell", "host"]), "mv Src t && mv t src"
    await project.run(call("run_shell", command=line), "Done.")
    assert "held back" in project.of(ToolFinished)[0].output and await project.hunks() == []
    await project.run(call("run_shell", command=line, access="host"), edit("Src/b.py", "1", "2"), "Done.")
    await project.apply()
    assert listing(folder) == {"Foo.py": "a = 1\n", "src/b.py": "b = 2\n"}


async def test_two_names_for_one_place_are_refused(folder, galley):
    project = galley(roots=[folder], allowed=["shell"])
    await project.run(move("Src", "src"), move("Src/b.py", "FOO.py"), "Done.")
    folder_refused, file_refused = project.of(ToolFinished)
    assert "ignores case" in folder_refused.output and "Foo.py exists" in file_refused.output
    assert await project.hunks() == []
