"""A short map of the workspace for a session's first message, built in the background."""

import asyncio
import contextlib
import heapq
import time
from collections import Counter, defaultdict
from collections.abc import Sequence

from galley.draft.draft import Draft
from galley.draft.view import View
from galley.errors import GalleyError
from galley.intel.grammars import language_of
from galley.intel.lookup import is_secondary
from galley.intel.outline import public_names
from galley.intel.parsing import Parser, is_minified
from galley.intel.source import read_source
from galley.text.display import visible
from galley.workspace.listing import list_files
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace

MAX_BYTES = 1500
MAX_LISTING_BYTES = 2 << 20
SMALL_PROJECT = 40
"""Up to this many files, each has a line with the names that it defines."""
MAX_NAMES = 8
MAX_PARSED_CHARACTERS = 128 << 10
"""The first request does not wait for the map, so a file that is slow to parse goes without its names."""
MAX_ENTRIES = 20
FRESH_SECONDS = 60

_TITLE = "Map of the workspace:"


class RepositoryMap:
    def __init__(self, workspace: Workspace) -> None:
        self.text = ""
        self._workspace = workspace
        self._task: asyncio.Task[None] | None = None
        self._started = 0.0

    def warm_up(self) -> None:
        """Build it, or build it again if it is old. The old one serves meanwhile."""
        if not self._task or (self._task.done() and time.monotonic() - self._started > FRESH_SECONDS):
            self._started = time.monotonic()
            self._task = asyncio.create_task(self._build(), name="repository map")

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _build(self) -> None:
        policy = self._workspace.policy
        with contextlib.suppress(GalleyError):
            paths, complete = await list_files(policy.roots[:1], max_bytes=MAX_LISTING_BYTES)
            lines = await self._files(paths) if len(paths) <= SMALL_PROJECT else []
            if not lines or _size(lines) > MAX_BYTES:
                lines = await asyncio.to_thread(_folders, policy, paths, complete)
            self.text = "\n".join([_TITLE, *lines]) if lines else ""

    async def _files(self, paths: Sequence[str]) -> list[str]:
        view, policy = View(self._workspace, Draft()), self._workspace.policy
        defined = {}
        parser = Parser()
        try:
            for path in sorted(path for path in paths if not policy.refusal(path)):
                text = (language_of(path) and read_source(view, path)) or ""
                is_short = len(text) <= MAX_PARSED_CHARACTERS and not is_minified(text)
                names = await parser.skim(public_names, path, text) if is_short else None
                defined[_shown(policy.display(path))] = names or []
        finally:
            await parser.close()
        for count in range(MAX_NAMES, -1, -1):
            lines = [_entry(name, names, count) for name, names in defined.items()]
            if _size(lines) <= MAX_BYTES:
                break
        return lines


def _entry(name: str, members: Sequence[str], count: int) -> str:
    more = " …" if len(members) > count else ""
    return f"{name}: {' '.join(members[:count])}{more}" if members and count else name


def _folders(policy: PathPolicy, paths: Sequence[str], complete: bool) -> list[str]:
    """A line lists a folder's subfolders, and its source files if room is left. Most code, tests aside, goes first."""
    weights: Counter[str] = Counter()
    children: defaultdict[str, set[str]] = defaultdict(set)
    files: defaultdict[str, list[str]] = defaultdict(list)
    for path in paths:
        if policy.secrets.covers(path):
            continue
        folder, _, name = policy.display(path).rpartition("/")
        if not folder or language_of(name):
            files[folder].append(name)
        weight = (1 if is_secondary(folder) else 10) if language_of(name) else 0
        while folder:
            weights[folder] += weight
            parent = folder.rpartition("/")[0]
            children[parent].add(folder)
            folder = parent
    lines: dict[str, str] = {}
    note = [] if complete else ["[The workspace is too large to map in full.]"]

    def fits(folder: str, with_files: bool) -> bool:
        inside = sorted(children[folder], key=lambda each: (-weights[each], each))[:MAX_ENTRIES]
        own = sorted(files[folder], key=lambda name: (name[0] in "._", name)) if with_files else []
        names = [*(each.rpartition("/")[2] + "/" for each in inside), *own[:MAX_ENTRIES]]
        more = ["…"] * (max(len(children[folder]), len(own)) > MAX_ENTRIES)
        line = " ".join([f"{_shown(folder or '.')}/:", *map(_shown, names), *more])
        if not names or _size([*(lines | {folder: line}).values(), *note]) > MAX_BYTES:
            return False
        lines[folder] = line
        return True

    pending = [(0, "")]
    while pending:
        folder = heapq.heappop(pending)[1]
        if fits(folder, with_files=not folder) or fits(folder, with_files=False):
            for each in children[folder]:
                if weights[each] and not is_secondary(each):
                    heapq.heappush(pending, (-weights[each], each))
    for folder in sorted(files, key=lambda each: (-weights[each], each))[:SMALL_PROJECT]:
        fits(folder, with_files=True)
    return [lines[key] for key in sorted(lines)] + note


def _shown(name: str) -> str:
    return visible(name).replace("\n", "\\n")[:80]


def _size(lines: Sequence[str]) -> int:
    return len("\n".join([_TITLE, *lines]).encode())
