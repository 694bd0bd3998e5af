import os

import pytest

from galley.changes import LINK, File
from galley.errors import GalleyError
from galley.workspace import disk
from galley.workspace.buffer import Buffer
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace
from tests.support.files import tree_state, write_tree


def test_a_write_keeps_the_mode_and_hard_links(tmp_path):
    write_tree(tmp_path, {"run": "#!/bin/sh\n", "one": "a longer text"})
    os.link(tmp_path / "one", tmp_path / "two")
    before = tree_state(tmp_path)
    for name in ("run", "one"):
        disk.write_file(str(tmp_path / name), File("caf\udce9", before[name][0]))
    assert tree_state(tmp_path) == {name: (mode, b"caf\xe9") for name, (mode, _) in before.items()}


def test_a_link_is_replaced_and_not_written_through(tmp_path):
    write_tree(tmp_path, {"target": "kept"})
    disk.write_file(str(tmp_path / "link"), File("target", LINK))
    assert disk.read_file(str(tmp_path / "link")) == File("target", LINK)
    disk.write_file(str(tmp_path / "link"), File("new"))
    assert [content for _, content in tree_state(tmp_path).values()] == [b"new", b"kept"]


def test_a_failed_write_leaves_nothing_behind(tmp_path):
    before = tree_state(write_tree(tmp_path, {"folder/a": ""}))
    with pytest.raises(OSError):
        disk.write_file(str(tmp_path / "folder"), File("new"))
    assert tree_state(tmp_path) == before


def test_the_cache_sees_a_change_that_keeps_size_and_time(tmp_path):
    path = write_tree(tmp_path, {"a": "one"}) / "a"
    cache, status = disk.DiskCache(), path.stat()
    assert cache.read(str(path)) is cache.read(str(path))
    path.write_text("two")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert cache.read(str(path)).text == "two"


def test_a_file_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(disk, "MAX_FILE_BYTES", 2)
    with pytest.raises(GalleyError, match="over the limit"):
        disk.read_file(str(write_tree(tmp_path, {"a": "one"}) / "a"))


@pytest.mark.parametrize(
    ("text", "unsaved"), [("a\nb\n", False), ("a\nb", False), ("a\nc\n", True), ("", True)]
)
def test_opening_a_file_does_not_make_it_unsaved(tmp_path, text, unsaved):
    workspace = Workspace(PathPolicy([write_tree(tmp_path, {"a": "\ufeffa\r\nb\r\n"})]))
    workspace.buffers[path := workspace.policy.resolve("a")] = Buffer(text, 1)
    assert workspace.unsaved() == [path] * unsaved
