"""Converting between a file's real text and the form in which the model sees and writes it.

The model cannot see a BOM, line endings or bytes that are not UTF-8, so what it writes must not change them.
"""

from collections.abc import Callable, Sequence

from rapidfuzz.distance import Indel

from galley.text.alignment import EXACT_PAIRS
from galley.text.diff import diff
from galley.text.display import well_formed
from galley.text.lines import BOM, ending_near, ending_of, split_once, with_newlines


def quoted(text: str) -> str:
    """`text` as the model sees it. Lines keep their numbers, and characters their columns."""
    return well_formed(with_newlines(text))


def numbered(lines: Sequence[str], first: int, width: int = 200) -> str:
    """Lines as `read_file` shows them, for a message. `first` counts from 1."""
    bare = (well_formed(line.rstrip("\r\n").removeprefix(BOM)) for line in lines)
    return "\n".join(
        f"{number}|{line[:width]}{'…' * (len(line) > width)}" for number, line in enumerate(bare, first)
    )


def rewritten(text: str, content: str) -> str:
    """`content` as the new text of a file, with the BOM, endings and final newline that `text` has."""
    body, wanted = text.removeprefix(BOM), quoted(content)
    if not body:
        return text + content.removeprefix(BOM) if text else content
    lines = list(split_once(body))
    ending, unfinished = ending_near(lines, len(lines)), not ending_of(lines[-1])
    if unfinished:
        lines[-1] += ending
    wanted = wanted.removeprefix(BOM)
    if wanted and not wanted.endswith("\n"):
        wanted += "\n"
    result = carried(lines, split_once(quoted("".join(lines))), split_once(wanted), ending)
    if unfinished and result:
        result[-1] = result[-1].rstrip("\r\n")
    return text[: len(text) - len(body)] + "".join(result)


def retyped(text: str, content: str) -> str:
    """Like `rewritten`, for content from an editor, where the final newline is the user's to choose."""
    body = text.removeprefix(BOM)
    lines, wanted = split_once(body), split_once(quoted(content).removeprefix(BOM))
    result = carried(lines, split_once(quoted(body)), wanted, ending_near(lines, len(lines)))
    return text[: len(text) - len(body)] + "".join(result)


def carried(
    real: Sequence[str],
    old: Sequence[str],
    new: Sequence[str],
    ending: str,
    restyle: Callable[[str], str] = str,
) -> list[str]:
    """Carry the change from `old` to `new` over to the `real` lines, which `old` quotes one for one.

    A line that stays keeps its bytes. The others go through `restyle`, and take their neighbour's ending,
    or else `ending`.
    """
    result: list[str] = []
    position = 0
    undecodable = {quote: line for quote, line in zip(old, real, strict=True) if "\ufffd" in quote}
    for start, end, lines in diff(old, new):
        result += real[position:start]
        fresh = [undecodable.get(line) or restyle(line) for line in lines]
        if undecodable:
            fresh = list(split_once(_with_bytes_of("".join(real[start:end]), "".join(fresh))))
        for index, line in enumerate(fresh, start):
            neighbour = real[min(index, max(start, end - 1), len(real) - 1)] if real else ""
            result.append(line.rstrip("\r\n") + (ending_of(neighbour) or ending) if ending_of(line) else line)
        position = end
    result += real[position:]
    return result


def _with_bytes_of(real: str, new: str) -> str:
    """`new`, in which each U+FFFD that quotes an undecodable byte of `real` is that byte again."""
    if "\ufffd" not in new or len(real) * len(new) > EXACT_PAIRS:
        return new
    characters = list(new)
    for block in Indel.editops(well_formed(real), well_formed(new)).as_matching_blocks():
        for offset in range(block.size):
            if new[block.b + offset] == "\ufffd":
                characters[block.b + offset] = real[block.a + offset]
    return "".join(characters)
