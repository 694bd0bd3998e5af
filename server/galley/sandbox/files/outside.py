"""Finds what commands leave outside the project, in their private home and temporary folders."""

import functools
import os
import re
import stat
from collections.abc import Iterator, Mapping, Sequence

from galley.sandbox.scratch import is_folder, move_in, remove
from galley.workspace.policy import folders_above, is_within, outermost

# Ordinary test runs and installs write these, and nothing in them changes a result.
_PURE_CACHE = re.compile(
    r"/(__pycache__|pytest-of-[^/]*|node-compile-cache|v8-compile-cache[^/]*|jest_\w+|hsperfdata_[^/]*"
    r"|\.npm/_(cacache|logs|update-notifier[^/]*)|(\.cache|Library/Caches)/(pip|uv|go-build|ccache|fontconfig)"
    r"|\.galley/(GOCACHE|\w+CACHE_DIR|npm_config_cache)|\.config/go/telemetry|\.cargo/\.(package|global)-cache[^/]*)$"
)


class OutsideWrites:
    """Those folders outlast a command, so its writes are found by comparing them before and after."""

    def __init__(self, mount_roots: Sequence[str]) -> None:
        self.written: set[str] = set()
        """The outermost paths that all commands so far have written."""
        self.sources: list[str] = []
        """Where the files are that the latest command wrote."""
        self._mount_roots = mount_roots
        self._folders: Mapping[str, str] = {}
        self._before: dict[str, object] | None = None

    def begin(self, folders: Mapping[str, str]) -> None:
        """`folders` maps each folder that takes the writes to the real one that it stands for."""
        self._folders = folders
        self._before, self.sources = self._stamps(), []

    def end(self) -> set[str]:
        """The outermost paths that were written since `begin`, or nothing when asked again."""
        before, self._before = self._before, None
        if before is None:
            return set()
        written = [path for path, stamp in self._stamps().items() if before.get(path) != stamp]
        folders = self._folders.items()
        self.sources = [
            to + path[len(real) :] for path in written for to, real in folders if is_within(path, real)
        ]
        is_real = functools.cache(os.path.isdir)
        tops = {min((path, *(each for each in folders_above(path) if not is_real(each)))) for path in written}
        self.written |= tops
        return tops

    def leftovers(self) -> dict[str, str]:
        return {path: source for path in outermost(self.written) if (source := self._source_of(path))}

    def adopt(self, folders: Mapping[str, str], sources: Mapping[str, str]) -> None:
        """Move in what the commands of another back end wrote. `folders` are as for `begin`."""
        self._folders = folders
        for path, source in sources.items():
            if target := self._source_of(path):
                move_in(source, next(each for each in folders if is_within(target, each)), target)
                self.written.add(path)

    def _source_of(self, path: str) -> str | None:
        innermost = sorted(self._folders.items(), key=lambda pair: -len(pair[1]))
        return next((own + path[len(real) :] for own, real in innermost if is_within(path, real)), None)

    def clear(self) -> None:
        """Remove all that was written, but for caches."""
        for _, source, _ in reversed(list(self._entries())):
            if source not in self._folders and not (is_folder(source) and _names(source)):
                remove(source)
        self.written = set()

    def _stamps(self) -> dict[str, object]:
        """The status of each file and each new empty folder."""
        return {
            path: (status.st_ino, status.st_mode, status.st_size, status.st_mtime_ns)
            for path, source, status in self._entries()
            if not (stat.S_ISDIR(status.st_mode) and (_names(source) or os.path.isdir(path)))
        }

    def _entries(self) -> Iterator[tuple[str, str, os.stat_result]]:
        """Each real path, with where it is and its status. A folder comes before its content."""
        pending = [(real, source) for source, real in self._folders.items() if is_folder(source)]
        while pending:
            path, source = pending.pop()
            # The project itself may lie in such a folder, as in pytest's.
            if not _PURE_CACHE.search(path) or any(is_within(root, path) for root in self._mount_roots):
                yield path, source, (status := os.lstat(source))
                if stat.S_ISDIR(status.st_mode):
                    pending += [(f"{path}/{name}", f"{source}/{name}") for name in _names(source)]


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except PermissionError:
        return []
