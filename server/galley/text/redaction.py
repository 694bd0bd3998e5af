"""Replacing secrets in text with markers such as `[secret:3fa9c1d2]`, and putting them back."""

import bisect
import hashlib
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import Any

from rapidfuzz.distance import Postfix, Prefix

from galley.errors import GalleyError
from galley.text.secret_shapes import Span, looks_random, shaped_secrets

MARKER = re.compile(r"\[secret:[0-9a-f]{4,12}\]")
"""It has eight digits. One that the model has copied wrongly must not take a secret's place either."""
CONTEXT = 4000
"""How far from a cut a secret is looked for. No token and no line of a key is longer."""
LONG = 12
MAX_KNOWN = 2000
MAX_REMEMBERED_MARKERS = 20_000

_INTRODUCTION = re.compile(r"(pass(word|wd)?|pwd?|secret|token|key)( is)?\W{1,6}$", re.IGNORECASE)


class Redactor:
    """Finds the secrets that it was told of, and those that have a secret's shape.

    One secret always gets the same marker, so the model can quote it. `key` keeps the marker from being a hash
    against which a password could be guessed. Redacting keeps the number of lines, and doing it twice changes nothing.
    """

    def __init__(self, key: Callable[[], bytes]) -> None:
        self._key = key
        self._known: dict[str, None] = {}
        """It is replaced, never changed, because other threads read it."""
        self._secrets: dict[str, str] = {}

    def add(self, values: Iterable[str]) -> None:
        """Hide these values from now on. Each is within one line. Past `MAX_KNOWN`, the oldest are forgotten."""
        if new := [value for value in values if value not in self._known]:
            self._known = dict.fromkeys([*self._known, *new][-MAX_KNOWN:])

    def redact(self, text: str) -> str:
        return self.excerpt(text, 0, len(text))

    def excerpt(self, text: str, start: int, end: int) -> str:
        """`text[start:end]`, redacted. Cut with this: a secret on the cut is recognised whole, and hidden."""
        offset = max(0, start - CONTEXT)
        text, position, end, parts = text[offset : end + CONTEXT], start - offset, end - offset, []
        for first, last in self._spans(text):
            if last > position and first < end:
                parts += [text[position:first], self._marker(text[first:last])]
                position = last
        return "".join([*parts, text[position:end]])

    def redact_json(self, value: Any) -> Any:
        """A JSON value with its strings redacted, or the same object if it has no secret.

        The strings are searched as one text, so that a key is found in a list of lines.
        """
        strings: list[str] = []
        with_strings(value, strings.append)
        if (redacted := self.redact(text := "\n".join(strings))) == text:
            return value
        lines = iter(redacted.split("\n"))
        return with_strings(value, lambda old: "\n".join(islice(lines, old.count("\n") + 1)))

    def restore(self, text: str, original: str) -> str:
        """Put the secrets of `original` back in place of their markers in `text`. Any other marker is an error.

        With `original` = 'TOKEN = "ghp_abc…"', the text 'KEY = "[secret:3fa9c1d2]"' gives 'KEY = "ghp_abc…"'.
        """

        def secret_of(marker: re.Match[str]) -> str:
            if marker[0] not in self._secrets:
                self.redact(original)
            # The file may have the marker itself, as a test of this module does.
            for candidate in (marker[0], self._secrets.get(marker[0])):
                if candidate and candidate in original:
                    return candidate
            raise GalleyError(
                f"{marker[0]} stands for a secret that is hidden from you. It works only in an edit to a file that "
                "has that secret. Refer to the secret by its variable or its file, or let a command copy those lines."
            )

        return MARKER.sub(secret_of, text)

    def unfinished_from(self, text: str) -> int:
        """Where the end of a stream may be the start of a secret, or `len(text)`."""
        known, tail = sorted(self._known), max(0, len(text) - CONTEXT)
        line = max(tail, text.rfind("\n", tail) + 1)
        word = len(text) - len(text[line:].rsplit(" ", 1)[-1].rsplit("\r", 1)[-1])
        # Plain words and rows of dots are shown at once, as a prompt or a progress bar needs.
        is_plain = (len(text) - word < 16 and text[word:].isalpha()) or not any(map(str.isalnum, text[word:]))
        for start in range(line, len(text) if is_plain else word):
            index = bisect.bisect_left(known, text[start:])
            if index < len(known) and known[index].startswith(text[start:]):
                return start
        return len(text) if is_plain else word

    def _spans(self, text: str) -> list[Span]:
        """The secrets, and the markers that are there already, in order and without overlaps."""
        merged: list[Span] = []
        markers = (marker.span() for marker in MARKER.finditer(text))
        for first, last in sorted([*markers, *shaped_secrets(text), *self._known_in(text)]):
            if merged and first < merged[-1][1]:
                first, last = merged[-1][0], max(last, merged.pop()[1])
            merged.append((first, last))
        return merged

    def _known_in(self, text: str) -> Iterator[Span]:
        for value in self._known:
            yield from _ends_of(value, text) if len(value) >= LONG else _as_word(value, text)

    def _marker(self, secret: str) -> str:
        if MARKER.fullmatch(secret):
            return secret
        digest = hashlib.blake2b(secret.encode(errors="surrogatepass"), key=self._key(), digest_size=4)
        if len(self._secrets) >= MAX_REMEMBERED_MARKERS:
            self._secrets = {}
        self._secrets[marker := f"[secret:{digest.hexdigest()}]"] = secret
        return marker


class RedactedStream:
    """Redacts text that arrives in pieces, by holding back an end that may be the start of a secret."""

    def __init__(self, redactor: Redactor, before: str = "") -> None:
        """`before` is text that precedes the stream and is not to be shown."""
        self._redactor = redactor
        self._shown, self._held = before, ""

    def feed(self, piece: str, *, final: bool = False) -> str:
        """What can be shown now."""
        text = self._shown + self._held + piece
        end = len(text) if final else max(len(self._shown), self._redactor.unfinished_from(text))
        shown = self._redactor.excerpt(text, len(self._shown), end) if end > len(self._shown) else ""
        self._shown, self._held = text[max(0, end - CONTEXT) : end], text[end:]
        return shown


def with_strings(value: Any, change: Callable[[str], object]) -> Any:
    """A copy of a JSON value with each string changed. The data of images is left as it is."""
    if isinstance(value, dict) and value.get("type") != "base64":
        return {key: with_strings(each, change) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [with_strings(each, change) for each in value]
    return change(value) if isinstance(value, str) else value


def _as_word(value: str, text: str) -> Iterator[Span]:
    """Where a short value is a whole word.

    One in lower case may well be a name in the code, as with `DB_PASSWORD=shop`. So that counts only where it
    fills its line, or follows a word such as "password".
    """
    for start in _occurrences(value, text):
        end = start + len(value)
        before, after = text[max(0, start - 40) : start].rpartition("\n")[2], text[end : end + 1]
        if (before[-1:].isalnum() and not before.endswith("\\n")) or after.isalnum():
            continue
        if (
            not re.fullmatch("[a-z_-]+", value)
            or _INTRODUCTION.search(before)
            or (not before and after in "\r\n")
        ):
            yield start, end


def _ends_of(value: str, text: str) -> Iterator[Span]:
    """Where `text` has the value, or a random-looking start or end of it, as a program that abbreviates prints."""
    for start in _occurrences(value[:LONG], text):
        part = value[: Prefix.similarity(value, text[start : start + len(value)])]
        if part == value or looks_random(part):
            yield start, start + len(part)
    for end in (start + LONG for start in _occurrences(value[-LONG:], text)):
        part = value[-Postfix.similarity(value, text[max(0, end - len(value)) : end]) :]
        if looks_random(part):
            yield end - len(part), end


def _occurrences(word: str, text: str) -> Iterator[int]:
    start = text.find(word)
    while start >= 0:
        yield start
        start = text.find(word, start + len(word))
