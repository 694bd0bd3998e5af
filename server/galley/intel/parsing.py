"""Runs parsers. A long text goes to a worker process, where it has a time limit and cannot block the loop."""

import asyncio
from collections.abc import Callable
from typing import TypeVar, TypeVarTuple

from galley.errors import GalleyError
from galley.intel.grammars import language_of
from galley.process.workers import JobError, Pool

INLINE_CHARACTERS = 48 << 10
"""About 7 ms of parsing. A process takes 50 ms to start."""
MAX_SECONDS = 5

_T = TypeVar("_T")
_Arguments = TypeVarTuple("_Arguments")


class Parser:
    def __init__(self) -> None:
        self._pool = Pool()

    async def run(self, job: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
        """Return `job(*arguments)`. It must be a pure, module-level function with a small result."""
        await asyncio.sleep(0)  # Callers parse many files in a row.
        texts = [each for each in arguments if isinstance(each, str)]
        if max(map(len, texts), default=0) <= INLINE_CHARACTERS and not any(map(is_minified, texts)):
            return job(*arguments)
        try:
            return await self._pool.run(MAX_SECONDS, job, *arguments)
        except JobError as error:
            raise GalleyError(
                f"The file could not be parsed within {MAX_SECONDS} seconds. Use search on it."
            ) from error

    async def skim(
        self, job: Callable[[str, str, *_Arguments], _T], path: str, text: str | None, *more: *_Arguments
    ) -> _T | None:
        """`job(path, text, *more)` for a file that the model did not ask to parse. None if that cannot be done."""
        if not (text and language_of(path)):
            return None
        try:
            return await self.run(job, path, text, *more)
        except GalleyError:
            return None

    async def close(self) -> None:
        await self._pool.close()


def is_minified(text: str) -> bool:
    """Whether the lines are very long. That is slow to parse, since finding a column scans its line."""
    return len(text) > 10_000 + 200 * text.count("\n")
