"""Syntax errors, and which of them an edit is to blame for. Pure functions."""

import json
import os
import re
import tomllib
import warnings
from collections.abc import Sequence
from typing import NamedTuple

from galley.intel.grammars import extension_of, language_of
from galley.intel.source import one_line
from galley.intel.symbols import has_parser, parse
from galley.text.diff import Splice, diff, growth
from galley.text.lines import split_lines, with_newlines

# Galley may run on an older Python than the project does.
_NEWER_PYTHON = re.compile(
    r"""^\s*(type\s+\w+.*=|(async\s+)?(def|class)\s+\w+\s*\[|except\*?\s[^(]*,|lazy\s)|\b(?i:r?[ft]r?)["']"""
)
_ALLOWS_COMMENTS = re.compile(
    r"\.jsonc$|(^|/)([tj]sconfig[^/]*|\.?devcontainer|\.eslintrc|deno|biome|pyrightconfig|appsettings[^/]*)\.json$"
    r"|/\.(vscode|zed)/"
)
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_STRING_OR_LAST_COMMA = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|,(?=\s*+[\]}])')


class Fault(NamedTuple):
    """A syntax error. Lines count from 0."""

    line: int
    last_line: int
    message: str


def can_check(path: str) -> bool:
    is_built_in = extension_of(path) in (".py", ".pyi", ".json", ".jsonc", ".toml")
    return is_built_in or (bool(language_of(path)) and has_parser())


def faults(path: str, text: str) -> list[Fault]:
    return _faults(path, text, _allows_comments(path, ""))


def introduced(path: str, before: str, after: str) -> list[Fault]:
    """The syntax errors that an edit added.

    A parser can only guess after its first error. So in a file that was broken already, an error counts only
    if it is next to an edit that is itself away from the old errors.
    """
    comments = _allows_comments(path, before)
    found = _faults(path, after, comments)
    old = _faults(path, before, comments) if found and before.strip() else []
    if not old:
        return found
    splices = diff(split_lines(before), split_lines(after))
    known = [_moved(each.line, splices) for each in old]
    edited = [_moved(each.start, splices) for each in splices]
    sound = [span for span in edited if not any(_touch(span, each) for each in known)]
    return [
        fault
        for fault in found
        if not any(first <= fault.line <= last for first, last in known)
        and any(_touch(span, (fault.line, fault.last_line)) for span in sound)
    ]


def _faults(path: str, text: str, comments: bool) -> list[Fault]:
    text, language = with_newlines(text), language_of(path)
    try:
        if language == "python":
            return _python_faults(text)
        if language:
            return _tree_faults(text, language)
        if extension_of(path) == ".toml":
            tomllib.loads(text)
        else:
            plain = _STRING_OR_LAST_COMMA.sub(_blanked, _without_comments(text)) if comments else text
            json.loads(plain, parse_int=len)
    except json.JSONDecodeError as error:
        return [Fault(error.lineno - 1, error.lineno - 1, error.msg)]
    except tomllib.TOMLDecodeError as error:
        message, _, where = str(error).rpartition(" (at ")
        line = int(number[1]) - 1 if (number := re.match(r"line (\d+)", where)) else text.rstrip().count("\n")
        return [Fault(line, line, one_line(message))]
    except (RecursionError, MemoryError, ValueError):
        pass  # It is nested too deeply, or has too long a number, for the parser to say.
    return []


def _python_faults(text: str) -> list[Fault]:
    """The first error from Python's compiler, which understands indentation, and later ones from tree-sitter."""
    error = _compiler_error(text)
    if error is None:
        return []
    line = max(0, (error.lineno or 1) - 1)
    guessed = _tree_faults(text, "python") if has_parser() else []
    source = "".join(split_lines(text)[line : line + 1])
    may_be_newer = _NEWER_PYTHON.search(source) and not isinstance(error, IndentationError)
    if may_be_newer and not any(each.line <= line <= each.last_line for each in guessed):
        return guessed
    return [Fault(line, line, error.msg), *(each for each in guessed if each.line > line + 1)]


def _compiler_error(text: str) -> SyntaxError | None:
    """Compile the text, which runs none of it, and return the error if there is one."""
    with warnings.catch_warnings(action="ignore"):
        try:
            compile(text, "<draft>", "exec", dont_inherit=True)
        except SyntaxError as error:
            return error
        except (RecursionError, MemoryError):
            return SyntaxError("too deeply nested")
    return None


def _tree_faults(text: str, language: str) -> list[Fault]:
    found: list[Fault] = []
    # A token that the parser had to make up is an empty node.
    for node in parse(text, language).find_all(any=[{"kind": "ERROR"}, {"regex": "^$"}]):
        kind, extent = node.kind(), node.range()
        if kind == "ERROR":
            message = f"cannot parse `{one_line(node.text().strip().partition(chr(10))[0], 60)}`"
        elif not node.is_named() or kind.endswith("identifier"):
            message = "a name is missing" if node.is_named() else f"`{kind}` is missing"
        else:
            continue
        if not found or found[-1].line != extent.start.line:
            found.append(Fault(extent.start.line, extent.end.line, message))
    return found


def _allows_comments(path: str, before: str) -> bool:
    if extension_of(path) not in (".json", ".jsonc"):
        return False
    return bool(_ALLOWS_COMMENTS.search(path.replace(os.sep, "/"))) or _without_comments(before) != before


def _without_comments(text: str) -> str:
    return _STRING_OR_COMMENT.sub(_blanked, text) if "//" in text or "/*" in text else text


def _blanked(match: re.Match[str]) -> str:
    return match[1] or re.sub(r"[^\n]", " ", match[0])


def _moved(line: int, splices: Sequence[Splice]) -> tuple[int, int]:
    """Where an old line is after the splices: the first and last line that stand in its place."""
    shift = 0
    for each in splices:
        if line < each.start:
            break
        if line < each.end or line == each.start:
            last = each.start + shift + len(each.lines) - (line < each.end)
            return each.start + shift, max(each.start + shift, last)
        shift += growth(each)
    return line + shift, line + shift


def _touch(a: tuple[int, int], b: tuple[int, int]) -> bool:
    """Whether two line ranges overlap or are adjacent. A missing comma is only noticed on the next line."""
    return a[0] <= b[1] + 1 and b[0] <= a[1] + 1
