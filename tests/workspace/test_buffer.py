import random
import re

import pytest

from galley.changes import REGULAR
from galley.text.positions import index_of, width
from galley.workspace.buffer import Buffer

PIECES = ["a", "bc", "é", "語", "😀", "\n", "\r\n", "\r", "\f", "\u2028", "\x85", "\ufeff"]
UNITS = {
    "utf-8": lambda character: len(character.encode()),
    "utf-16": lambda character: 1 + (ord(character) > 0xFFFF),
    "utf-32": lambda character: 1,
}


def places(text, encoding):
    """Every position that an editor may send, with its offset in the text, worked out character by character."""
    found, line, column = [], 0, 0
    for piece in re.finditer(r"\r\n|.", text, re.DOTALL):
        found.append(((line, column), piece.start()))
        if piece[0] in ("\n", "\r", "\r\n"):
            found.append(((line, column + 7), piece.start()))
            line, column = line + 1, 0
        else:
            column += UNITS[encoding](piece[0])
    return [
        *found,
        *((position, len(text)) for position in [(line, column), (line, column + 7), (line + 3, 0)]),
    ]


@pytest.mark.parametrize("encoding", UNITS)
def test_the_mirror_equals_the_editors_text_under_any_edits(encoding):
    rng = random.Random(1)
    for _ in range(150):
        text = "".join(rng.choices(PIECES, k=rng.randrange(15)))
        buffer = Buffer(text, 1)
        for _ in range(30):
            (start, first), (end, last) = sorted(rng.choices(places(text, encoding), k=2))
            typed = "".join(rng.choices(PIECES, k=rng.randrange(6)))
            buffer.replace(start, end, typed, encoding)
            text = text[:first] + typed + text[last:]
            assert buffer.file(REGULAR).text == text


@pytest.mark.parametrize("encoding", UNITS)
def test_columns_convert_both_ways(encoding):
    line = "a😀\fé\ud83d語"
    assert [index_of(line, width(line[:index], encoding), encoding) for index in range(7)] == [*range(7)]


def test_a_lone_surrogate_is_as_wide_as_editors_count_it():
    assert [width("\ud83d", encoding) for encoding in UNITS] == [3, 1, 1]


def test_an_emoji_typed_in_two_halves_is_one_character():
    buffer = Buffer("a😀b", 1)
    buffer.replace((0, 2), (0, 3), "\ude01", "utf-16")
    assert buffer.file(REGULAR).text == "a😁b"
