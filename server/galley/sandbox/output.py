"""A command's output, in bounded memory and on bounded disk."""

import codecs
import re
from collections.abc import Callable, Mapping

from galley.text.lines import with_newlines
from galley.text.redaction import CONTEXT, Redactor

KEPT_BYTES = 2 << 20
"""How much of the start is kept, and how much of the end."""

_WORD = bytes(range(33, 127))
_CONTROL = re.compile(
    r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(\x07|\x1b\\)|[ -/]*[0-~])|[\x00-\x08\x0b-\x1f\x7f-\x9f]"
)


def plain(text: str) -> str:
    """The text without anything that a terminal would act on."""
    return _CONTROL.sub("", with_newlines(text))


class Capture:
    def __init__(self, replacements: Mapping[str, str], on_output: Callable[[str], None]) -> None:
        self._replacements = sorted(replacements.items(), key=lambda pair: -len(pair[0]))
        self._on_output = on_output
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._held = ""
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0

    def feed(self, data: bytes, final: bool = False) -> None:
        text = self._held + self._decode(data, final)
        cut = len(text) if final else self._safe_cut(text)
        text, self._held = text[:cut], text[cut:]
        for old, new in self._replacements:
            text = text.replace(old, new)
        if text:
            (self._head if len(self._head) < KEPT_BYTES else self._tail).extend(text.encode(errors="replace"))
            self._dropped += max(0, len(self._tail) - KEPT_BYTES)
            del self._tail[:-KEPT_BYTES]
            self._on_output(text)

    @property
    def start(self) -> str:
        """The start of the output, not yet redacted."""
        return self._head[:200_000].decode(errors="replace")

    def finish(self, tail_chars: int, redactor: Redactor) -> tuple[str, str]:
        """The tail, and the whole output if there was more. It is redacted first, so that no cut splits a secret."""
        gap = f"\n[{self._dropped:,} bytes were not kept.]\n" if self._dropped else ""
        head, tail = self._head, self._tail
        if gap:
            # The words beside the gap may be halves of secrets.
            head, tail = (
                head[:-CONTEXT] + head[-CONTEXT:].rstrip(_WORD),
                tail[:CONTEXT].lstrip(_WORD) + tail[CONTEXT:],
            )
        text = redactor.redact(plain((head + gap.encode() + tail).decode(errors="replace")))
        if len(text) <= tail_chars:
            return text, ""
        end = text[-tail_chars:]
        return end[end.find("\n", 0, tail_chars // 4) + 1 :], text

    def cleaned(self, data: bytes, redactor: Redactor) -> bytes:
        """A file that the command wrote, with real paths and without secrets, as its output is."""
        text = data.decode(errors="surrogateescape")
        for old, new in self._replacements:
            text = text.replace(old, new)
        return redactor.redact(text).encode(errors="surrogateescape")

    def _safe_cut(self, text: str) -> int:
        """Where to stop so that nothing to replace is split, whether it is complete or may yet be."""
        cut, settled = len(text), False
        while not settled:
            settled = True
            for old, _ in self._replacements:
                start = text.find(old[0], max(0, cut - len(old) + 1), cut)
                while start >= 0 and not old.startswith(text[start : start + len(old)]):
                    start = text.find(old[0], start + 1, cut)
                # Overlapping occurrences must not hold back an endless stream.
                if start >= 0 and len(text) - start <= 4 * len(self._replacements[0][0]):
                    cut, settled = start, False
        return cut
