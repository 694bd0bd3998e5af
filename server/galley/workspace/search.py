"""Searching with ripgrep: the disk, with the draft and unsaved buffers laid over it."""

import asyncio
import contextlib
import os
import re
from bisect import bisect_right
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from wcmatch import glob

from galley.changes import File
from galley.errors import GalleyError
from galley.text.lines import uniform
from galley.workspace.disk import read_file
from galley.workspace.listing import list_files, run_ripgrep, walk_options
from galley.workspace.policy import PathPolicy, is_within, require_passable
from galley.workspace.secrets import compile_globs

MAX_OUTPUT_BYTES = 8 << 20
MAX_COLUMNS = 300

_FORMAT = (
    f"--heading --with-filename -n --null --crlf --max-columns={MAX_COLUMNS} --max-columns-preview".split()
)
_SIMPLE_NAME = r"[\w*.-]*(\{[\w*.-]+(,[\w*.-]+)+\})?[\w*.-]*"


class Found(NamedTuple):
    files: list[tuple[str, bytes]]
    """In order of path, each with its matches as lines of `NUMBER:TEXT`, which `matches` takes apart."""
    complete: bool
    laid_over: Collection[str] = ()
    """The files in which a bare CR ended a line. In the others, ripgrep counted newlines alone."""


def matches(block: bytes) -> Iterator[tuple[int, str]]:
    for line in block.split(b"\n"):
        number, _, text = line.partition(b":")
        if number.isdigit():
            yield int(number), text.decode(errors="replace").rstrip("\r")


@dataclass(frozen=True)
class Scope:
    """Where to look. `overlay` takes the place of the disk; None in it stands for a deleted file."""

    policy: PathPolicy
    overlay: Mapping[str, File | None]
    path: str | None = None
    glob: str = ""
    extensions: tuple[str, ...] = ()
    """File endings such as `.py`, in place of a glob."""

    async def files(self) -> Found:
        paths, complete = await list_files(self._targets, roots=self.policy.roots, options=self._name_filter)
        on_disk = dict.fromkeys([*paths, *filter(os.path.isfile, self._targets)], b"")
        return Found(
            await asyncio.to_thread(self._sorted, on_disk, dict.fromkeys(self._laid_over, b"")), complete
        )

    async def search(self, pattern: str) -> Found:
        require_passable(pattern, "A pattern")
        texts = {
            path: uniform(file.text).encode(errors="replace")
            for path, file in self._laid_over.items()
            if file.is_text
        }
        # ripgrep would wait for ever on a named pipe.
        real = [each for each in self._targets if os.path.isdir(each) or os.path.isfile(each)]
        runs = [self._run(pattern, [*walk_options(each, self.policy.roots), "--", each]) for each in real]
        runs += [self._run(pattern, ["-"], b"".join(texts.values()))] if texts or not real else []
        results = await asyncio.gather(*runs)
        on_disk = {path: block for blocks, _ in results for path, block in blocks.items()}
        laid_over = _by_file(on_disk.pop("<stdin>", b""), texts)
        files = await asyncio.to_thread(self._sorted, on_disk, laid_over)
        # ripgrep takes a file whose lines end in a bare CR for one line, so those are laid over and searched again.
        uncounted = [path for path, block in files if b"\r" in block and re.search(rb"\r[^\n]", block)]
        if uncounted and (again := await asyncio.to_thread(self._texts_on_disk, uncounted)):
            return await replace(self, overlay={**self.overlay, **again}).search(pattern)
        return Found(files, all(complete for _, complete in results), texts.keys())

    async def _run(self, pattern: str, where: list[str], given: bytes = b"") -> tuple[dict[str, bytes], bool]:
        """Each file's matches in one place, and whether those are all."""
        arguments = [*_FORMAT, *self._name_filter, f"--regexp={pattern}", *where]
        output, complete = await run_ripgrep(arguments, max_bytes=MAX_OUTPUT_BYTES, given=given)
        if not complete:
            # Which part came first is chance. Sorted, ripgrep uses one thread, but can stop early.
            output, _ = await run_ripgrep(
                ["--sort=path", *arguments], max_bytes=MAX_OUTPUT_BYTES, given=given
            )
            output = output[: output.rfind(b"\n", 0, MAX_OUTPUT_BYTES) + 1]
        sections = (section.partition(b"\0") for section in re.split(rb"\n\r?\n", output))
        return {os.fsdecode(name): block.rstrip(b"\n") for name, found, block in sections if found}, complete

    def _texts_on_disk(self, paths: Sequence[str]) -> dict[str, File]:
        texts, room = {}, MAX_OUTPUT_BYTES
        for path in paths:
            with contextlib.suppress(GalleyError):
                if room > 0 and path not in self.overlay and (file := read_file(path)) and file.is_text:
                    texts[path], room = file, room - len(file.text)
        return texts

    @property
    def _targets(self) -> Sequence[str]:
        return [self.path] if self.path else self.policy.roots

    @cached_property
    def _laid_over(self) -> dict[str, File]:
        return {
            path: file
            for path, file in self.overlay.items()
            if file and any(is_within(path, target) for target in self._targets)
        }

    def _sorted(self, on_disk: dict[str, bytes], laid_over: dict[str, bytes]) -> list[tuple[str, bytes]]:
        blocks = {path: block for path, block in on_disk.items() if path not in self.overlay} | laid_over
        fits, is_secret = self._glob_test(), self.policy.secrets.covers
        found = [(path, block) for path, block in blocks.items() if fits(path) and not is_secret(path)]
        return sorted(found, key=lambda each: each[0].split(os.sep))

    def _glob_test(self) -> Callable[[str], bool]:
        """Whether a path fits the glob. Given to ripgrep, it would bring ignored files back and miss the overlay."""
        if not self.glob:
            return lambda path: path.endswith(self.extensions or "")
        excluding, bases = self.glob.startswith("!"), {*self._targets, *self.policy.roots}
        inside = excluding or self.glob.endswith("/")
        expression = compile_globs(
            bases, [self.glob.removeprefix("!")], glob.BRACE | glob.CASE, inside=inside
        )
        return lambda path: bool(expression.match(path)) != excluding

    @property
    def _name_filter(self) -> list[str]:
        """Options that make ripgrep skip the files whose name alone rules them out."""
        if self.extensions:
            return [*(f"--type-add=wanted:*{each}" for each in self.extensions), "--type=wanted"]
        name = self.glob.rpartition("/")[2]
        if self.glob.startswith("!") or not name or "**" in name or not re.fullmatch(_SIMPLE_NAME, name):
            return []
        return [f"--type-add=wanted:{name}", "--type=wanted"]


def _by_file(block: bytes, texts: Mapping[str, bytes]) -> dict[str, bytes]:
    """Split the matches in the joined `texts` by file, with each file's own line numbers."""
    paths, starts = list(texts), [0, *accumulate(text.count(b"\n") for text in texts.values())]
    lines: dict[str, list[str]] = {}
    for number, text in matches(block):
        index = bisect_right(starts, number - 1) - 1
        lines.setdefault(paths[index], []).append(f"{number - starts[index]}:{text}")
    return {path: "\n".join(found).encode() for path, found in lines.items()}
