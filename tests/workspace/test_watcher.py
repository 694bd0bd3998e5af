import asyncio
import errno
import os
import shutil
import threading
import time

import pytest
import watchfiles

from galley.workspace import tree, watcher
from galley.workspace.inotify import Inotify
from galley.workspace.mounts import Mounts
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace
from tests.sandbox.bench import for_real
from tests.support.files import write_tree
from tests.support.programs import require

FILES = {
    ".gitignore": "build/\n*.log\n",
    "a": "",
    "src/b": "",
    "src/deep/c": "",
    "build/x": "",
    "build/out/y": "",
}


class Watched:
    def __init__(self, root):
        self.root = write_tree(root.resolve(), FILES)
        (self.root / "empty/inner").mkdir(parents=True)
        self.workspace = Workspace(PathPolicy([self.root]))
        self.told = asyncio.Queue()
        self.workspace.listeners.append(self.told.put_nowait)
        self.watcher = watcher.Watcher(self.workspace)

    async def start(self):
        await self.watcher.changed_since(time.time())

    async def now(self):
        """A moment that the file system's coarser clock has reached too."""
        moment, probe = time.time(), self.root.parent / "clock"
        while probe.touch() or probe.stat().st_mtime <= moment:
            await asyncio.sleep(0.002)
        return moment

    async def since(self, moment):
        return sorted(map(self.workspace.policy.display, await self.watcher.changed_since(moment)))

    async def restart(self):
        """What happens from here until the next question is known only from the files' times."""
        await self.watcher.close()
        self.watcher = watcher.Watcher(self.workspace)

    async def tells(self, *names):
        """Wait until these have been reported, and give all that were."""
        seen = set()
        async with asyncio.timeout(20):
            while not seen.issuperset(names):
                seen.add(self.workspace.policy.display(await self.told.get()))
        return seen


@pytest.fixture(
    params=sorted({watcher.USES_WATCHFILES, True}), ids=lambda uses: "watchfiles" if uses else "inotify"
)
async def watched(tmp_path, monkeypatch, request):
    if request.param:
        monkeypatch.setattr(watcher, "USES_WATCHFILES", True)
        monkeypatch.setattr(Mounts, "is_local", lambda self, path: False)
    each = Watched(tmp_path / "root")
    yield each
    await each.watcher.close()


async def test_outside_changes_are_reported_but_not_ignored_ones(watched):
    await watched.start()
    moment = await watched.now()
    write_tree(watched.root, dict.fromkeys(["build/x", "z.log", ".git/index", ".galley/review"], "new"))
    write_tree(watched.root, dict.fromkeys(["a", "empty/inner/d", "saving"], "new"))
    os.replace(watched.root / "saving", watched.root / "src/b")
    (watched.root / "src/deep/c").unlink()
    names = ["a", "empty/inner/d", "src/b", "src/deep/c"]
    assert await watched.tells(*names) == set(names)
    assert await watched.since(moment) == names
    assert await watched.since(await watched.now()) == []


async def test_new_and_replaced_folders_are_followed(watched):
    await watched.start()
    shutil.rmtree(watched.root / "src")
    write_tree(watched.root, {"new/one/d": "", "src/deep/c": ""})
    await watched.tells("new/one/d", "src/b", "src/deep/c")
    moment = await watched.now()
    write_tree(watched.root, dict.fromkeys(["a", "new/one/d", "src/deep/c"], "again"))
    await watched.tells("a", "new/one/d", "src/deep/c")
    assert await watched.since(moment) == ["a", "new/one/d", "src/deep/c"]


UNLISTED = {
    "a new link": "ln -s a src/link",
    "a link in a folder of links": "ln -sfn ../../a links/only/here",
    "a link to elsewhere": "ln -sfn src/b link",
    "a link that is removed": "rm link",
    "a tracked file that is ignored": "echo new > build/x",
    "one that becomes tracked": "git add -f build/out/y; echo new > build/out/y",
    "a root that is swapped": "cd ..; mv root old; mv twin root",
    "a root that is made again": "cd ..; rm -rf root; cp -a twin root",
}


@pytest.mark.parametrize("line", UNLISTED.values(), ids=UNLISTED)
@pytest.mark.parametrize("is_watching", [True, False], ids=["watched", "scanned"])
async def test_what_a_listing_of_files_lacks_counts_too(watched, line, is_watching):
    require("git")
    links = "mkdir -p links/only; ln -s a link; ln -s nowhere links/only/here"
    for_real(watched.root, f"{links}; git init -q; git add -A; git add -f build/x; cp -a . ../twin")
    moment = await watched.now()
    assert await watched.since(moment) == []
    if not is_watching:
        await watched.restart()
    for_real(watched.root, line)
    assert await watched.since(moment)
    later = await watched.now()
    assert await watched.since(later) == []
    write_tree(watched.root, {"src/b": "saved"})
    assert await watched.since(later) == ["src/b"]


async def test_an_idle_watcher_follows_a_root_that_is_away_for_a_while(watched):
    await watched.start()
    watched.root.rename(away := watched.root.with_name("away"))
    await watched.tells("a")
    away.rename(watched.root)
    await watched.tells("a")
    write_tree(watched.root, {"src/new": "saved"})
    assert await watched.since(await watched.now()) == []
    await watched.tells("src/new")


async def test_a_moved_folder_changes_its_files(watched):
    await watched.start()
    moment = await watched.now()
    os.rename(watched.root / "src", watched.root / "lib")
    await watched.tells("lib/b")
    assert await watched.since(moment) == ["lib/b", "lib/deep/c", "src/b", "src/deep/c"]


async def test_an_answer_includes_a_change_of_a_moment_ago(watched):
    await watched.start()
    moment = await watched.now()
    (watched.root / "src/b").unlink()
    assert await watched.since(moment) == ["src/b"]


async def test_followed_files_are_reported_although_ignored(watched):
    await watched.start()
    names = ["build/x", "build/out/y", "build/not/yet"]
    watched.watcher.follow(str(watched.root / name) for name in names)
    moment = await watched.now()
    write_tree(watched.root, dict.fromkeys(names, "new"))
    await watched.tells(*names)
    assert await watched.since(moment) == []


async def refuse_watches(*folders, **options):
    raise OSError(errno.ENOSPC, "OS file watch limit reached")
    yield


LIMITS = {
    "the system's": [(watchfiles, "awatch", refuse_watches), (Inotify, "watch", lambda *_: False)],
    "our own": [(watcher, "MAX_DISPLAY_FOLDERS", 1)],
}


@pytest.mark.parametrize("patches", LIMITS.values(), ids=LIMITS)
async def test_past_a_limit_it_still_follows_and_answers(watched, monkeypatch, patches):
    for patch in patches:
        monkeypatch.setattr(*patch)
    await watched.start()
    watched.watcher.follow([str(watched.root / "src/deep/c")])
    moment = await watched.now()
    write_tree(watched.root, {"src/b": "new", "src/deep/c": "new"})
    await watched.tells("src/deep/c")
    assert await watched.since(moment) == ["src/b", "src/deep/c"]


async def test_a_flood_of_changes_hides_none_and_later_ones_are_still_reported(watched):
    await watched.start()
    moment = await watched.now()
    for number in range(20_000):
        os.utime(watched.root / ("a", "src/b")[number % 2])
    write_tree(watched.root, {"src/deep/c": "new"})
    assert "src/deep/c" in await watched.since(moment)
    write_tree(watched.root, {"src/later": "new"})
    await watched.tells("src/later")


async def test_it_answers_without_ever_having_started(watched):
    moment = await watched.now()
    assert await watched.since(moment) == []
    await watched.restart()
    write_tree(watched.root, {"src/new": "", "build/x": "new", "a": "new"})
    os.utime(watched.root / "a", (1, 1))
    assert await watched.since(moment) == ["a", "src/new"]


@pytest.mark.parametrize(("deleted", "folder"), [("a", "."), ("src/b", "src"), ("src/deep/c", "src/deep")])
async def test_a_scan_names_the_folder_of_a_deleted_file(watched, deleted, folder):
    moment = await watched.now()
    (watched.root / deleted).unlink()
    assert await watched.since(moment) == [folder]


@pytest.mark.parametrize("folder", ["package", "outer/package"])
async def test_a_scan_sees_a_deletion_that_leaves_only_ignored_files(watched, folder):
    write_tree(watched.root, {".gitignore": "*.log\n", f"{folder}/code": "", f"{folder}/old.log": ""})
    moment = await watched.now()
    write_tree(watched.root, {f"{folder}/new.log": ""})
    (watched.root / folder / "code").unlink()
    assert folder in await watched.since(moment)
    moment = await watched.now()
    write_tree(watched.root, {f"{folder}/newer.log": ""})
    assert await watched.since(moment) == []


async def test_galleys_own_folder_is_no_change(watched):
    moment = await watched.now()
    write_tree(watched.root, {".galley/review": ""})
    assert await watched.since(moment) == []


async def test_new_roots_are_picked_up(watched, tmp_path):
    await watched.start()
    other = write_tree(tmp_path.resolve() / "other", {"d": ""})
    watched.workspace.policy = PathPolicy([watched.root, other])
    assert await watched.since(await watched.now()) == []
    write_tree(other, {"d": "new"})
    await watched.tells((other / "d").as_posix())


async def test_a_moment_before_the_start_is_answered_from_a_scan_and_the_record(watched):
    moment = await watched.now()
    write_tree(watched.root, {"new/inner/d": ""})
    await watched.start()
    assert await watched.since(moment) == ["new/inner/d"]
    (watched.root / "src/b").unlink()
    assert await watched.since(moment) == ["new/inner/d", "src/b"]


async def test_in_a_tree_too_large_to_list_the_followed_files_are_still_reported(watched, monkeypatch):
    monkeypatch.setattr(tree, "MAX_ENTRIES", 1)
    await watched.start()
    watched.watcher.follow([str(watched.root / "a")])
    write_tree(watched.root, {"a": "new"})
    assert await watched.tells("a") == {"a"}
    assert await watched.since(await watched.now()) == ["."], "What cannot be known counts as changed."


IGNORED = {
    "echo > node_modules/one/index.js": ["node_modules"],
    "mkdir node_modules/two": ["node_modules"],
    "echo > .env": [".env"],
    "rm -r build": ["build"],
    "echo > data.log": ["data.log"],
    "echo > other.log; echo > build/x; mkdir node_modules/.vite node_modules/one/__pycache__": [],
}


@pytest.mark.parametrize("line", IGNORED)
async def test_ignored_paths_count_where_a_check_plainly_needs_them(watched, line):
    write_tree(watched.root, {"node_modules/one/index.js": "", ".gitignore": "build/\n*.log\n.env"})
    await watched.start()
    moment = await watched.now()
    # A sandbox makes the tree take in ignored folders. That alone is no change.
    cursor = watched.workspace.trees.cursor([str(watched.root)], lambda folder: True, threading.Event())
    cursor.read()
    assert await watched.since(moment) == []
    while not watched.told.empty():
        watched.told.get_nowait()

    for_real(watched.root, line)
    cursor.read()
    cursor.close()

    # Without inotify, an edit inside a package is known only once watchfiles has told of it.
    await watched.tells(*{"node_modules"}.intersection(IGNORED[line]))
    changed = await watched.watcher.changed_since(moment, "python load.py ./data.log")
    assert [*map(watched.workspace.policy.display, changed)] == IGNORED[line]
