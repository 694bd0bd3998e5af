"""What a command line would run, as far as that can be known without running it."""

import re
import shlex
import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

from galley.intel.symbols import has_parser

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_PARSED_CHARS = 4_000
MAX_LINE_CHARS = 20_000
"""With a commit message, which is not parsed."""

_JOINING = {"program", "list", "pipeline", "redirected_statement"}
_OPERATORS = {"&&", "||", ";", "|", "|&"}
_LITERAL = {
    "command",
    "command_name",
    "word",
    "number",
    "string",
    "string_content",
    "raw_string",
    "concatenation",
    '"',
}
_HARMLESS_REDIRECTION = re.compile(r"[12]?>&[12]|[12&]?> ?/dev/null")
# Bash and the grammar do not always agree on what these start.
_DOUBTFUL = re.compile(r"[\\`$]")
_HERE_DOCUMENT = r"""<<(?P<quote>['"])(?P<end>\w+)(?P=quote)\n(?P<body>.*?)\n(?P=end)"""
_COMMIT = r"(?P<start>(?:[^\n]*?[;&|] *)?git commit [^\n;&|]*?\S)"
_AS_ARGUMENT = re.compile(rf"""{_COMMIT} +"\$\(cat ?{_HERE_DOCUMENT}\n *\)"(?!\S)""", re.DOTALL)
_AS_INPUT = re.compile(rf"{_COMMIT} *{_HERE_DOCUMENT}(?=\n|$)", re.DOTALL)
_PLAIN_WORDS = re.compile(r"[\w./-]+( +[\w./:,=@+-]+)*")
# These run whatever follows them, so that their name alone would allow anything.
_RUNNERS = re.compile(
    r"(ba|da|z|k|fi)?sh|(python|pypy|ruby|perl|php|lua)[\d.]*|py|node|deno|bunx?|npx|uvx|env|sudo|doas|xargs|time"
    r"|timeout|nohup|nice|exec|eval|command|source|\.|ssh|find|awk|sed|rm|cd|pwsh|powershell|cmd"
)
_TAKES_A_NAME = {"run", "exec", "-m", "x", "dlx", "tool", "compose"}
_ONE_KIND_OF_ACT = {
    "pytest",
    "ls",
    "cat",
    "head",
    "tail",
    "wc",
    "grep",
    "echo",
    "mypy",
    "tsc",
    "eslint",
    "jest",
}


class _UnsureError(Exception):
    pass


def parts_of(line: str) -> list[list[str]] | None:
    """The words of each command. None if the line does more than run them, or cannot be read for sure."""
    line = _without_commit_message(line) if len(line) <= MAX_LINE_CHARS else line
    is_text = line.replace("\n", "").replace("\t", "").isprintable()
    if len(line) > MAX_PARSED_CHARS or _DOUBTFUL.search(line) or not is_text:
        return None
    if not has_parser():
        return [line.split()] if _PLAIN_WORDS.fullmatch(line) else None
    from ast_grep_py import SgRoot

    try:
        return list(_commands(SgRoot(line, "bash").root())) or None
    except (_UnsureError, ValueError, RecursionError):
        return None


def _without_commit_message(line: str) -> str:
    """Put a plain word in the place of a commit message from a quoted here-document, in which nothing expands.

    Models write: `git commit -m "$(cat <<'EOF' ... EOF)"`, or `-F - <<'EOF' ... EOF`.
    """
    found = _AS_ARGUMENT.match(line) or _AS_INPUT.match(line)
    if not found or found["start"].count("<<") or not parts_of(found["start"]):
        return line
    # Some versions of bash end the text at a line that only starts with the delimiter. That of macOS ends it at a
    # parenthesis, and expands the rest.
    body = found["body"]
    if re.search(f"^{found['end']}", body, re.MULTILINE) or (
        sys.platform == "darwin" and ")" in body and re.search('["$`]', body)
    ):
        return line
    return f"{found['start']} text {line[found.end() :]}"


def is_covered(words: Sequence[str], prefixes: Iterable[str]) -> bool:
    """Whether the command starts with all the words of one of the prefixes."""
    for prefix in prefixes:
        try:
            start = shlex.split(prefix)
        except ValueError:
            continue
        if start and list(words[: len(start)]) == start:
            return True
    return False


def prefix_of(words: Sequence[str]) -> str | None:
    """What to remember of an approved command: `git status` and not `git`, `npm run test` and not `npm run`.

    None where even the whole command, as a prefix, would allow anything.
    """
    if words[0] in _ONE_KIND_OF_ACT:
        return words[0]
    count = 1
    while count < len(words) and words[count] in _TAKES_A_NAME:
        count += 1
    is_runner = _RUNNERS.fullmatch(re.split(r"[/\\]", words[0])[-1])
    name = words[count] if count < len(words) else ""
    if re.fullmatch(r"[a-z][\w:-]*", name) and not _RUNNERS.fullmatch(name) and (count > 1 or not is_runner):
        return shlex.join(words[: count + 1])
    is_open = (not name and (is_runner or count > 1 or words[0] == "git")) or _RUNNERS.fullmatch(words[-1])
    return None if is_open and words[-1] != "." else shlex.join(words)


def _commands(node: "SgNode") -> Iterator[list[str]]:
    kind = node.kind()
    if kind in _JOINING:
        for child in node.children():
            yield from _commands(child)
    elif kind == "command" and _is_literal(node):
        yield shlex.split(node.text())
    elif not node.text() or not (
        kind in _OPERATORS or (kind == "file_redirect" and _HARMLESS_REDIRECTION.fullmatch(node.text()))
    ):
        raise _UnsureError


def _is_literal(node: "SgNode") -> bool:
    """Braces would make several words of one, and a missing node stands for a syntax error."""
    is_plain = node.text() and not (node.kind() == "word" and re.search(r"[{}\s]", node.text()))
    return bool(is_plain) and node.kind() in _LITERAL and all(map(_is_literal, node.children()))
