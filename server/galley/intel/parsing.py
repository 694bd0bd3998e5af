"""Where a text is parsed. Parsers hold the GIL, so a long text goes to a process of its own."""

import asyncio
import contextlib
import pickle
import sys
from collections.abc import Callable
from typing import TypeVar

from galley.errors import GalleyError
from galley.intel.grammars import language_of
from galley.intel.symbols import Symbol, symbols

INLINE_CHARACTERS = 128 << 10
"""About 15 ms of parsing."""
MAX_SECONDS = 5

_WORKER = "import pickle, sys; job, texts = pickle.load(sys.stdin.buffer); pickle.dump(job(*texts), sys.stdout.buffer)"

_T = TypeVar("_T")


def is_quick_to_parse(text: str) -> bool:
    """Finding a node's column takes as long as its line is, which makes minified code slow."""
    return len(text) <= min(INLINE_CHARACTERS, 10_000 + 200 * text.count("\n"))


async def parsed(job: Callable[..., _T], *texts: str) -> _T:
    """The result of `job(*texts)`, which is a pure function at the top of a module."""
    if all(map(is_quick_to_parse, texts)):
        return job(*texts)
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-c", _WORKER, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL
    )
    output = b""
    try:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(MAX_SECONDS):
                output, _ = await process.communicate(pickle.dumps((job, texts)))
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        raise GalleyError(f"The file could not be parsed within {MAX_SECONDS} seconds. Use search on it.")
    result: _T = pickle.loads(output)
    return result


async def symbols_in(path: str, text: str | None, only: str = "") -> list[Symbol]:
    """Empty for a file that cannot be parsed. Callers go through many files, so it lets the loop turn."""
    language = language_of(path)
    if not (language and text):
        return []
    # A request takes several turns of the loop, and should not meet a long parse between each two.
    await asyncio.sleep(0.001 if len(text) > 10_000 else 0)
    try:
        return await parsed(symbols, text, language, only)
    except GalleyError:
        return []
