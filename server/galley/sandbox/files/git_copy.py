"""The copy's own git folders. They borrow the real objects, and nothing in them leads back."""

import contextlib
import json
import os
import shutil
from collections.abc import Iterator

from galley.sandbox.scratch import is_folder, remove
from galley.workspace.disk import stamp_of
from galley.workspace.git import Repository

_SHARED = ("config", "packed-refs", "shallow", "refs", "reftable", "info", "logs/refs/stash")
_LEAD_BACK = ("commondir", "gitdir")


class GitCopy:
    def __init__(self, top: str) -> None:
        """`top` is the copy of the repository's top folder."""
        self._top = top
        self._folder = os.path.join(top, ".git")
        self._real: object = None
        self._own: object = None

    def sync(self, repository: Repository) -> bool:
        """Rebuild the git folder if the real one has changed, and say whether it did."""
        sources = dict(_sources(repository))
        real = {path: stamp_of(path) for path in sources.values()}
        if real == self._real and is_folder(self._folder):
            return False
        remove(self._folder)
        os.makedirs(os.path.join(self._folder, "refs"))
        for name, source in sources.items():
            target = os.path.join(self._folder, name)
            os.makedirs(os.path.dirname(target), exist_ok=True)
            with contextlib.suppress(FileNotFoundError):
                shutil.copy2(source, target)
        self._append("objects/info/alternates", os.path.join(repository.common, "objects") + "\n")
        # The files of the copy have the times that the index knows, but other inodes.
        settings = (
            f"\n[core]\nworktree = {json.dumps(self._top, ensure_ascii=False)}\nbare = false\nfsmonitor =\n"
            "checkStat = minimal\ntrustctime = false\n[gc]\nauto = 0\n[maintenance]\nauto = false\n"
        )
        for name in {"config"} | (sources.keys() & {"config.worktree"}):
            self._append(name, settings)
        self._real, self._own = real, self._stamps()
        return True

    def was_written(self) -> bool:
        """Whether a command changed the git folder. If so, the next `sync` rebuilds it."""
        if self._stamps() != self._own:
            self._real = None
        return self._real is None

    def _stamps(self) -> object:
        return {path: stamp_of(path) for path in _files(self._folder)}

    def _append(self, name: str, text: str) -> None:
        path = os.path.join(self._folder, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        with open(path, "ab") as file:
            file.write(os.fsencode(text))


def _sources(repository: Repository) -> Iterator[tuple[str, str]]:
    """Each file to copy, by its name in the git folder. A worktree's own come last, and win."""
    for name in _SHARED:
        for path in _files(os.path.join(repository.common, name)):
            yield path[len(repository.common) + 1 :], path
    for entry in os.scandir(repository.folder):
        if entry.is_file() and entry.name not in _LEAD_BACK and not entry.name.endswith(".lock"):
            yield entry.name, entry.path


def _files(top: str) -> Iterator[str]:
    if os.path.isfile(top):
        yield top
    for folder, _, names in os.walk(top):
        yield from (os.path.join(folder, name) for name in names if not name.endswith(".lock"))
