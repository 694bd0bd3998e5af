"""Text from a file or the model, made safe to show: nothing in it can steer a terminal or hide."""

import re
import unicodedata

# Unicode files these under letters, marks or symbols, yet they are drawn as nothing.
_BLANK = "\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\uffa0"
# Format characters that Arabic, Syriac and Kaithi draw as signs.
_SIGNS = "\u0600\u0601\u0602\u0603\u0604\u0605\u06dd\u070f\u0890\u0891\u08e2\U000110bd\U000110cd"
_JOINERS = "\u200c\u200d"
_FLAGS = "|".join(
    "\U0001f3f4" + "".join(chr(0xE0000 + ord(letter)) for letter in region) + "\U000e007f"
    for region in ("gbeng", "gbsct", "gbwls")
)
# The three flags and the keycap are drawn, though each has parts that would not be by themselves.
_NOT_PLAIN = f"{_FLAGS}|\ufe0f\u20e3|[^\t\n -~]"


def well_formed(text: str) -> str:
    """`text` with U+FFFD for each lone surrogate, which is how a byte that is not UTF-8 is held."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def visible(text: str) -> str:
    """`text` with escapes such as `\\x1b` and `\\u202e` for the characters that would not show as they are."""
    return re.sub(
        _NOT_PLAIN,
        lambda match: match[0] if _shows(match) else _escaped(match[0]),
        text.replace("\r\n", "\n"),
    )


def one_line(text: str, limit: int | None = 100) -> str:
    """`text` as a title. A line break stays visible, since it can start another command. A cut gets an ellipsis."""
    head = text[: limit and 50 * limit]
    lines = (" ".join(line.split()) for line in visible(head).split("\n"))
    line = " ⏎ ".join(filter(None, lines))
    return line if limit is None or (len(line) <= limit and head == text) else line[: limit - 1] + "…"


def _shows(match: re.Match[str]) -> bool:
    character, before = match[0], match.string[match.start() - 1 : match.start()]
    if len(character) > 1:
        return True
    if _is_selector(character):
        return before > "~" and _is_drawn(before) and not _is_selector(before)
    if character in _JOINERS:
        # Emoji, Persian and Indic scripts need these after their own characters. Latin letters never do.
        return before >= "\u0600" and _is_drawn(before)
    return _is_drawn(character)


def _is_selector(character: str) -> bool:
    return "\ufe00" <= character <= "\ufe0f" or "\U000e0100" <= character <= "\U000e01ef"


def _is_drawn(character: str) -> bool:
    category = unicodedata.category(character)
    if category == "Cn":
        # An emoji or a letter newer than this Python, unless its block is reserved for invisible ones.
        return not (character == "\u2065" or "\ufff0" <= character <= "\uffff" or character >= "\U000e0000")
    return character in _SIGNS or (category not in ("Cc", "Cf", "Cs", "Zl", "Zp") and character not in _BLANK)


def _escaped(character: str) -> str:
    if "\udc80" <= character <= "\udcff":
        return f"\\x{ord(character) - 0xDC00:02x}"
    return character.encode("unicode_escape").decode()
