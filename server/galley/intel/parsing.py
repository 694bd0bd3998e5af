"""Where a text is parsed. Parsers hold the GIL, so a long text goes to a process of its own.

As a program, this module is that process.
"""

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

_T = TypeVar("_T")


async def parsed(job: Callable[..., _T], *texts: str) -> _T:
    """The result of `job(*texts)`, which is a pure function at the top of a module."""
    if max(map(len, texts)) <= INLINE_CHARACTERS:
        return job(*texts)
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", __name__, stdin=pipe, stdout=pipe, stderr=asyncio.subprocess.DEVNULL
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


async def symbols_in(path: str, text: str | None) -> list[Symbol]:
    """Empty for a file that cannot be parsed. Callers go through many files, so it lets the loop turn."""
    language = language_of(path)
    if not (language and text):
        return []
    await asyncio.sleep(0)
    try:
        return await parsed(symbols, text, language)
    except GalleyError:
        return []


if __name__ == "__main__":
    _job, _texts = pickle.load(sys.stdin.buffer)
    pickle.dump(_job(*_texts), sys.stdout.buffer)
