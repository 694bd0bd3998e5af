"""The session log: append-only JSON Lines. docs/storage.md describes the format.

No secret is written to the log, yet a draft must resume whole. So a record that has one is logged redacted, and
its exact form goes to a private file beside the log.
"""

import contextlib
import json
import os
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Annotated, Any

import msgspec

from galley.changes import File
from galley.errors import GalleyError
from galley.events import AnyEvent, DraftChanged, Event
from galley.text.lines import split_lines
from galley.text.redaction import Redactor
from galley.workspace.folders import make_private

FORMAT = 1
MAX_SEARCHED_CHARACTERS = 500_000
"""A longer file is taken to hold a secret, since searching it would keep the editor waiting."""

_Mode = Annotated[int, msgspec.Meta(ge=0, le=0o177777)]


class Header(msgspec.Struct):
    format: int
    session: str
    roots: list[str]


class LogContent(msgspec.Struct):
    header: Header
    events: list[AnyEvent]
    blobs: set[str]
    size: int
    """The bytes in whole lines. A crash may have left part of another."""


class LogWriter:
    """Appends events to a log. One that cannot be written is retried with the next, so a full disk leaves no gap."""

    def __init__(
        self, path: Path, session: str, roots: Sequence[str], existing: LogContent | None, redactor: Redactor
    ) -> None:
        self._redactor = redactor
        self._exact: list[bytes] = []
        self._path = path
        self._blobs = existing.blobs if existing else set()
        self._size = existing.size if existing else 0
        self._backlog = (
            [] if self._size else [_line(msgspec.to_builtins(Header(FORMAT, session, list(roots))))]
        )
        self._descriptor: int | None = None

    def append(self, event: Event, *, durable: bool = False) -> None:
        """A `durable` event is on the disk when this returns. If it raises, that event did not happen."""
        self._backlog.append(self._redacted(msgspec.to_builtins(event, enc_hook=self._reference)))
        try:
            self._flush(durable)
        except OSError as error:
            self._release()
            if durable:
                self._backlog.pop()
            raise GalleyError(
                f"Cannot write the session log in {self._path.parent}: {error.strerror}. Fix that and continue."
            ) from error

    def keep(self, file: File) -> None:
        """Queue a file's content, unless the log has it. It is written with the next event."""
        if file.digest not in self._blobs:
            self._blobs.add(file.digest)
            self._backlog.append(self._redacted({"blob": file.digest, "text": file.text}))

    def close(self) -> None:
        # A session without an event has no log.
        if len(self._backlog) > (not self._size):
            with contextlib.suppress(OSError):
                self._flush(durable=False)
        self._release()

    def _flush(self, durable: bool) -> None:
        data = memoryview(b"".join(self._backlog))
        descriptor, written = self._opened(), 0
        if self._exact:
            with open(
                exact_path(self._path), "ab", opener=lambda path, flags: os.open(path, flags, 0o600)
            ) as file:
                file.write(b"".join(self._exact))
                file.flush()
                os.fsync(file.fileno())
            self._exact.clear()
        while written < len(data):
            written += os.write(descriptor, data[written:])
        if durable:
            os.fsync(descriptor)
        self._size += len(data)
        self._backlog.clear()

    def _release(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)
            self._descriptor = None

    def _opened(self) -> int:
        if self._descriptor is None:
            make_private(self._path.parent)
            flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND | getattr(os, "O_BINARY", 0)
            self._descriptor = os.open(self._path, flags, 0o600)
            os.ftruncate(self._descriptor, self._size)
        return self._descriptor

    def _redacted(self, record: dict[str, Any]) -> bytes:
        if "blob" in record and len(record["text"]) > MAX_SEARCHED_CHARACTERS:
            redacted = record | {"text": "\n" * len(split_lines(record["text"]))}
        elif (redacted := self._redactor.redact_json(record)) is record:
            return _line(record)
        key = os.urandom(8).hex()
        # A crash may have left the last line unfinished, so each starts with a newline.
        self._exact.append(b"\n%b %b" % (key.encode(), _line(record)))
        return _line(redacted | {"exact": key})

    def _reference(self, file: File) -> dict[str, Any]:
        self.keep(file)
        return {"blob": file.digest, "mode": file.mode}


def exact_path(log: Path) -> Path:
    return log.with_suffix(".private")


def read_log(path: Path, only: Collection[type[Event]] = (), *, exact: bool = False) -> LogContent:
    """The whole log or, much faster, `only` some kinds of event, with their files left empty.

    With `exact`, records get their secrets back, as they must before a draft is used.
    """
    try:
        data = path.read_bytes()
    except OSError as error:
        raise GalleyError(f"Cannot read the session log {path}: {error.strerror}.") from error
    *lines, torn = data.split(b"\n")
    texts: dict[str, str] = {}
    originals = _originals(path) if exact else {}

    def dereference(_: type, reference: dict[str, Any]) -> File:
        return File("" if only else texts[reference["blob"]], msgspec.convert(reference["mode"], _Mode))

    number = 1
    try:
        header = _header(path, lines[0]) if lines else Header(FORMAT, path.stem, [])
        events = []
        for number, record in _records(lines, only):  # noqa: B007  The error message needs `number`.
            if exact and "exact" in record:
                if not (original := originals.get(str(record["exact"]).encode())):
                    raise GalleyError(f"This session needs {exact_path(path)}, which is missing or damaged.")
                record = json.loads(original)
            if "blob" in record:
                texts[record["blob"]] = msgspec.convert(record["text"], str)
            else:
                events.append(record)
        typed = msgspec.convert(events, list[AnyEvent], dec_hook=dereference)
    except (ValueError, KeyError, TypeError, RecursionError) as error:
        raise GalleyError(f"The session log {path} is damaged after line {number}: {error}.") from error
    if not only and not all(_is_sound(event) for event in typed if isinstance(event, DraftChanged)):
        raise GalleyError(f"The session log {path} is damaged: a change in it does not fit its file.")
    return LogContent(header, typed, set(texts), len(data) - len(torn))


def _originals(log: Path) -> dict[bytes, bytes]:
    with contextlib.suppress(OSError):
        return dict(line.partition(b" ")[::2] for line in exact_path(log).read_bytes().split(b"\n"))
    return {}


def _is_sound(event: DraftChanged) -> bool:
    return all(
        0 <= hunk.start <= hunk.end <= (len(split_lines(change.base.text)) if change.base and hunk.end else 0)
        for change in event.changes.values()
        if change
        for hunk in change.hunks
    )


def _header(path: Path, line: bytes) -> Header:
    record = json.loads(line)
    if record["format"] > FORMAT:
        raise GalleyError(f"The session log {path} is from a newer Galley. Upgrade Galley to open it.")
    return msgspec.convert(record, Header)


def _records(lines: list[bytes], only: Collection[type[Event]]) -> Iterator[tuple[int, dict[str, Any]]]:
    prefixes = tuple(_line({"type": kind.__struct_config__.tag})[:-2] for kind in only)
    for number, line in enumerate(lines[1:], 2):
        if not only or line.startswith(prefixes):
            yield number, json.loads(line.decode())


def _line(record: object) -> bytes:
    # Unlike msgspec's, this encoder keeps the lone surrogates that stand for bytes outside UTF-8.
    return json.dumps(record, separators=(",", ":")).encode() + b"\n"
