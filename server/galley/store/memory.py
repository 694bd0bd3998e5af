"""What Galley remembers about one workspace: facts by key, in SQLite. Every method blocks; use a thread."""

import contextlib
import sqlite3
import time
from collections.abc import Callable, Iterable, Iterator
from sqlite3 import Connection

from galley.errors import GalleyError
from galley.events import Data
from galley.store import keyword_search
from galley.store.semantic_search import SemanticSearch
from galley.store.sessions import workspace_folder
from galley.text.display import well_formed
from galley.workspace.folders import make_private

FORMAT = 1
MAX_KEY_CHARACTERS = 200
MAX_VALUE_CHARACTERS = 4000
LOCK_SECONDS = 10
BRIEFING_KEYS = 8

# Ids only grow, so they order facts by age, and a vector can never outlive the text that it was made from.
_SCHEMA = (
    "CREATE TABLE facts (id INTEGER PRIMARY KEY AUTOINCREMENT, key TEXT NOT NULL UNIQUE, value TEXT NOT NULL,"
    " time REAL NOT NULL)",
    "CREATE VIRTUAL TABLE words USING fts5(key, value, tokenize='porter unicode61 remove_diacritics 2')",
    "CREATE TABLE vectors (id INTEGER PRIMARY KEY, vector BLOB NOT NULL)",
    "CREATE TRIGGER forget AFTER DELETE ON facts BEGIN"
    " DELETE FROM words WHERE rowid = old.id; DELETE FROM vectors WHERE id = old.id; END",
    f"PRAGMA user_version = {FORMAT}",
)


class Fact(Data):
    key: str
    value: str
    time: float


def clean_key(key: str) -> str:
    return " ".join(well_formed(key).replace("\0", " ").split())


class Memory:
    """It holds nothing open between calls, so threads and processes can share a store, and none need close it."""

    def __init__(self, root: str) -> None:
        self.path = workspace_folder(root) / "memory.sqlite"
        self._semantic = SemanticSearch()

    def remember(self, facts: Iterable[tuple[str, str]]) -> None:
        """Store each value under its key, in place of an older one. All or nothing."""
        with self._writing() as database:
            for key, value in facts:
                key, value = clean_key(key), well_formed(value)
                if not 0 < len(key) <= MAX_KEY_CHARACTERS or len(value) > MAX_VALUE_CHARACTERS:
                    raise GalleyError(
                        f"A key takes 1 to {MAX_KEY_CHARACTERS} characters, and a value at most "
                        f"{MAX_VALUE_CHARACTERS:,}. Keep to one short fact."
                    )
                database.execute("DELETE FROM facts WHERE key = ?", (key,))
                added = database.execute(
                    "INSERT INTO facts VALUES (NULL, ?, ?, ?)", (key, value, time.time())
                )
                database.execute(
                    "INSERT INTO words (rowid, key, value) VALUES (?, ?, ?)",
                    (added.lastrowid, keyword_search.indexed(key), keyword_search.indexed(value)),
                )

    def forget(self, key: str) -> bool:
        """Delete a fact. False if there was none."""
        if not self.path.exists():
            return False
        with self._writing() as database:
            return database.execute("DELETE FROM facts WHERE key = ?", (clean_key(key),)).rowcount > 0

    def forget_all(self) -> int:
        """Delete every fact, also from the index and the free pages. Returns how many there were."""
        if not self.path.exists():
            return 0
        with self._writing() as database:
            count = database.execute("DELETE FROM facts").rowcount
            database.execute("INSERT INTO words (words) VALUES ('rebuild')")
        return count

    def newest(self, limit: int | None = None) -> list[Fact]:
        if not self.path.exists():
            return []
        with self._open() as database:
            rows = database.execute(
                "SELECT key, value, time FROM facts ORDER BY id DESC LIMIT ?", (limit or -1,)
            )
            return [Fact(*row) for row in rows]

    def recall(self, query: str, limit: int) -> list[Fact]:
        """The best matches first. A blank query gives the newest facts."""
        if not (query.strip() and self.path.exists()):
            return self.newest(limit)
        query = clean_key(query[:MAX_VALUE_CHARACTERS])
        with self._open() as database:
            named = [row[0] for row in database.execute("SELECT id FROM facts WHERE key = ?", (query,))]
            ranked = self._semantic.rerank(
                database, query, keyword_search.search(database, query, limit), limit
            )
            return [
                Fact(*row)
                for fact in list(dict.fromkeys([*named, *ranked]))[:limit]
                for row in database.execute("SELECT key, value, time FROM facts WHERE id = ?", (fact,))
            ]

    def index_by_meaning(self, progress: Callable[[int], None]) -> None:
        """Download the embedding model if need be, and give every fact its vector."""
        self._semantic.install()
        with self._open() as database:
            for count in self._semantic.catch_up(database):
                progress(count)

    def briefing(self) -> str:
        """A note for a session's first message. A store that cannot be read is reported when it is used."""
        try:
            keys = [fact.key[:60] for fact in self.newest(BRIEFING_KEYS + 1)]
        except GalleyError:
            return ""
        more = "; and more" if len(keys) > BRIEFING_KEYS else ""
        return f"Facts that you can `recall`: {'; '.join(keys[:BRIEFING_KEYS])}{more}" if keys else ""

    @contextlib.contextmanager
    def _writing(self) -> Iterator[Connection]:
        with self._open() as database, database:
            database.execute("PRAGMA secure_delete = ON")
            database.execute("BEGIN IMMEDIATE")
            yield database

    @contextlib.contextmanager
    def _open(self) -> Iterator[Connection]:
        try:
            if not self.path.exists():
                make_private(self.path.parent)
                self.path.touch(mode=0o600)
            with contextlib.closing(
                sqlite3.connect(self.path, LOCK_SECONDS, isolation_level=None)
            ) as database:
                self._prepare(database)
                yield database
        except (OSError, sqlite3.OperationalError) as error:
            raise GalleyError(f"Cannot use the memory in {self.path}: {error}.") from error
        except sqlite3.DatabaseError as error:
            raise GalleyError(f"{self.path} is damaged: {error}. Delete it to start afresh.") from error

    def _prepare(self, database: Connection) -> None:
        if not _format_of(database):
            with database:
                database.execute("BEGIN IMMEDIATE")
                # Another process may have made it while this one waited for the lock.
                for statement in () if _format_of(database) else _SCHEMA:
                    database.execute(statement)
        if _format_of(database) > FORMAT:
            raise GalleyError(f"{self.path} is from a newer Galley. Upgrade Galley to use it.")


def _format_of(database: Connection) -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])
