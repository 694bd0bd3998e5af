"""Finding facts by meaning, once `galley memory index` has fetched the model. Nothing else downloads it."""

import importlib.util
import itertools
import threading
from collections.abc import Iterator
from sqlite3 import Connection
from typing import TYPE_CHECKING

from galley.errors import GalleyError, UsageError
from galley.workspace.folders import cache_folder, make_private

if TYPE_CHECKING:
    from galley.store.embedding import Embedder

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
"""Stored vectors belong to this model. Another one needs a new format of the store."""
FILES = ("onnx/model_quantized.onnx", "tokenizer.json")
LIBRARIES = ("huggingface_hub", "numpy", "onnxruntime", "tokenizers")

BATCH = 64
BATCHES_IN_A_RECALL = 4
LEAST_SIMILARITY = 0.2
KEYWORD_BONUS = 0.1
"""Added to the cosine of the best keyword match, since the model tells names and numbers apart poorly."""


class SemanticSearch:
    def __init__(self) -> None:
        self._folder = cache_folder() / "models" / REVISION
        self._embedder: Embedder | None = None
        self._loading = threading.Lock()

    def install(self) -> None:
        if not _has_libraries():
            raise UsageError("Search by meaning needs an extra: install `galley-agent[semantic]`.")
        from huggingface_hub import hf_hub_download

        for name in self._missing():
            try:
                hf_hub_download(MODEL, name, revision=REVISION, local_dir=make_private(self._folder))
            except Exception as error:  # The hub's client lets its HTTP library's errors through.
                raise GalleyError(f"Cannot download {MODEL} from Hugging Face: {error}") from error

    def rerank(self, database: Connection, query: str, by_keywords: list[int], limit: int) -> list[int]:
        """`by_keywords` joined with the facts nearest in meaning; without the model, as it is."""
        if self._missing() or not _has_libraries():
            return by_keywords
        for _ in itertools.islice(self.catch_up(database), BATCHES_IN_A_RECALL):
            pass
        similar = self._loaded().similarities(query, database.execute("SELECT id, vector FROM vectors"))
        scores = {fact: cosine for fact, cosine in similar.items() if cosine >= LEAST_SIMILARITY}
        # A fact that has no vector yet must not lose to every fact that has one.
        unknown = max(scores.values(), default=0)
        for place, fact in enumerate(by_keywords, 1):
            scores[fact] = similar.get(fact, unknown) + KEYWORD_BONUS / place
        return sorted(scores, key=scores.__getitem__, reverse=True)[:limit]

    def catch_up(self, database: Connection) -> Iterator[int]:
        """Embed the facts that have no vector, newest first. Gives the number done after each batch."""
        missing = database.execute("SELECT id FROM facts EXCEPT SELECT id FROM vectors").fetchall()[::-1]
        for start in range(0, len(missing), BATCH):
            vectors = [
                (self._loaded().embed(f"{key}: {value}"), *fact)
                for fact in missing[start : start + BATCH]
                for key, value in database.execute(
                    "SELECT key, value FROM facts WHERE id = ?", fact
                ).fetchall()
            ]
            with database:
                database.execute("BEGIN IMMEDIATE")
                database.executemany(
                    "INSERT OR IGNORE INTO vectors SELECT id, ? FROM facts WHERE id = ?", vectors
                )
            yield min(start + BATCH, len(missing))

    def _missing(self) -> list[str]:
        return [name for name in FILES if not (self._folder / name).exists()]

    def _loaded(self) -> "Embedder":
        from galley.store.embedding import Embedder

        with self._loading:
            try:
                self._embedder = self._embedder or Embedder(*(self._folder / name for name in FILES))
            except Exception as error:  # Both libraries raise a bare Exception for a bad file.
                raise GalleyError(
                    f"The model in {self._folder} is damaged. Delete that folder, and run `galley memory index`."
                ) from error
            return self._embedder


def _has_libraries() -> bool:
    return all(map(importlib.util.find_spec, LIBRARIES))
