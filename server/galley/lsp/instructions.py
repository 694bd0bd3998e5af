"""Finding comments such as `# galley: add retries`, in any comment syntax. They are offered as tasks, never run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from galley.text.lines import BOM, ending_of

MAX_LINES = 20
MAX_LINE_CHARACTERS = 5000

# Where one opener starts another, the longer stands first.
_BLOCKS = {
    "{{/*": "*/}}",
    "{{!--": "--}}",
    "{{!": "}}",
    "{/*": "*/}",
    "/**": "*/",
    "/*": "*/",
    "<!--": "-->",
    "<%--": "--%>",
    "<%#": "%>",
    "--[[": "]]",
    "(*": "*)",
    "{-": "-}",
    "{#": "#}",
    "<#": "#>",
    "#=": "=#",
    "#|": "|#",
    "@*": "*@",
    '"""': '"""',
    "'''": "'''",
}
_TO_THE_END = r"#+|//+!?|--+|;+|%+|(?<!\S)!+"
# After code, these are operators or quotes.
_WHOLE_LINE = r"\*|(?:\"|'+)(?= )|\.\.|::|rem\b|dnl\b"


@dataclass(frozen=True)
class Instruction:
    text: str
    line_count: int
    remainder: str
    """The text of its lines once the comment is removed."""


def instruction_at(lines: Sequence[str]) -> Instruction | None:
    """The instruction that starts in the first of these lines."""
    if not lines or len(lines[0]) > MAX_LINE_CHARACTERS or "galley:" not in lines[0].lower():
        return None
    blocks = "|".join(map(re.escape, _BLOCKS))
    pattern = rf"(?:(?P<block>{blocks})|{_TO_THE_END}|^[ \t{BOM}]*(?P<whole>{_WHOLE_LINE}))[ \t]*galley:"
    for match in re.finditer(pattern, lines[0], re.IGNORECASE):
        before, rest = (
            lines[0][: match.start("whole") if match["whole"] else match.start()],
            lines[0][match.end() :],
        )
        if not _in_string(before, rest):
            found = (
                _block(before, rest, lines, _BLOCKS[match["block"]])
                if match["block"]
                else _line(before, rest)
            )
            return found if found and found.text else None
    return None


def _in_string(before: str, rest: str) -> bool:
    return any(before.count(quote) % 2 and quote in rest for quote in "\"'`")


def _line(before: str, rest: str) -> Instruction:
    # The last line of a block comment keeps the mark that closes it.
    closer = re.search(r"(\*/|-->)\s*$", rest)
    cut = closer.start() if closer else len(rest) - len(ending_of(rest))
    return Instruction(rest[:cut].strip(), 1, _joined(before, rest[cut:]))


def _block(before: str, rest: str, lines: Sequence[str], closer: str) -> Instruction | None:
    words = []
    for count, line in enumerate((rest, *lines[1:MAX_LINES]), 1):
        inside, closed, after = line.partition(closer)
        words.append(inside.strip().removeprefix("* ").strip())
        if closed:
            return Instruction(" ".join(filter(None, words)), count, _joined(before, after))
    return None


def _joined(before: str, after: str) -> str:
    if after.strip():
        return before + (after.lstrip(" \t") if before[-1:] in ("", " ", "\t") else after)
    code = before.rstrip(" \t")
    return code if code in ("", BOM) else code + ending_of(after)
