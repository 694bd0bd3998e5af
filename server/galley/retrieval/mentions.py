"""Picking the file references, identifiers and quoted messages out of a task's text. Pure functions."""

import re
from typing import NamedTuple

MAX_CHARACTERS = 20_000
"""How much of a task is read. Of a longer one, such as a pasted log, the start and the end count."""
MAX_OF_A_KIND = 12

_PATH = r"(?:[A-Za-z]:)?[\w./\\@+-]{0,200}\w\.[A-Za-z]\w{0,9}"
_REFERENCE = re.compile(
    rf'File "(?P<quoted>[^"\n]{{1,300}})", line (?P<frame>\d{{1,9}})'
    rf"|(?<![\w./\\@+-])(?P<path>{_PATH})(?![\w(])(?:[:(](?P<line>\d{{1,9}})|(?P<test>(?:::\w+){{1,4}}))?"
)
_IDENTIFIER = re.compile(
    r"(?<![\w$.-])(?:--[a-z][\w-]{2,60}|[A-Za-z_$][\w$]{0,80}(?:(?:\.|::)[A-Za-z_$][\w$]{0,80}){0,5})"
)
_LOOKS_LIKE_CODE = re.compile(r"^--|_|[a-z]{2}\d|[a-z][A-Z]|[A-Z]{2}[a-z]{2}|\w\w(\.|::)\w\w")
_MESSAGE = re.compile(
    r"""(?<!\w)(["'`“])([^\n"'`“”]{12,200})(?:\1|”)|(?:Error|Exception|Warning): ([^\n"'`]{12,200})"""
)
_REACHES_CALLERS = re.compile(
    r"(?i)\b(renam|mov(e|ing)\b|inlin(e|ing)\b|callers?\b|call sites?\b|everywhere|usages|(its|all) use|signature)"
)


class FileReference(NamedTuple):
    """Something that may name a file: `app.py`, `app.py:12`, a traceback's frame, or `test_app.py::test_one`."""

    path: str
    line: int = 0
    symbol: tuple[str, ...] = ()


class Mentions(NamedTuple):
    files: list[FileReference]
    names: list[str]
    """Identifiers as written, such as `Cart.total` or `--dry-run`. Those in backticks or quotes come first."""
    messages: list[str]
    """Text that the program may print, and that would then stand in its source."""
    needs_every_use: bool
    """The task asks for a change that reaches the callers, such as a rename."""
    needs_documents: bool
    """It asks to update the manual or the type stubs too."""


def abridged(task: str) -> str:
    half = MAX_CHARACTERS // 2
    return task if len(task) <= MAX_CHARACTERS else f"{task[:half]}\n{task[-half:]}"


def mentions_in(task: str) -> Mentions:
    """`shop.cart` counts both as a file and as a name, since only the workspace can tell which it is."""
    task = re.sub(r"\b\w{1,10}://\S+", " ", abridged(task))
    files = [
        FileReference(
            (match["quoted"] or match["path"]).replace("\\", "/"),
            int(match["frame"] or match["line"] or 0),
            tuple((match["test"] or "").split("::")[1:]),
        )
        for match in _REFERENCE.finditer(task)
    ]
    # A Python traceback ends with the frame that failed, which matters most.
    frames = [each for each in files if each.line]
    files = [
        *(reversed(frames) if "Traceback" in task else frames),
        *(each for each in files if not each.line),
    ]
    prose = _REFERENCE.sub(lambda match: " " if _is_surely_a_file(match) else match[0], task)
    ticked, plain = [], []
    for match in _IDENTIFIER.finditer(prose):
        before, after = prose[match.start() - 1 : match.start()], prose[match.end() : match.end() + 1]
        if before and before in "`'\"" and after in (before, "("):
            ticked.append(match[0])
        elif after == "(" or _LOOKS_LIKE_CODE.search(match[0]):
            plain.append(match[0])
    messages = [(quoted or raised).strip() for _, quoted, raised in _MESSAGE.findall(task)]
    return Mentions(
        [*dict.fromkeys(files)][: 3 * MAX_OF_A_KIND],
        [each for each in dict.fromkeys([*ticked, *plain]) if len(each) > 2][:MAX_OF_A_KIND],
        [each for each in dict.fromkeys(messages) if " " in each and each.isprintable()][:MAX_OF_A_KIND],
        bool(_REACHES_CALLERS.search(task)),
        bool(
            re.search(r"(?i)\b(readme|docs|documentation|document (it|th)|examples|typings|stubs?\b)", task)
        ),
    )


def _is_surely_a_file(match: re.Match[str]) -> bool:
    return bool(match["quoted"] or match["line"] or match["test"] or re.search(r"[/\\]", match["path"]))
