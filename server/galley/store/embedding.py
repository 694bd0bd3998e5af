"""Sentence vectors from an ONNX model. Importing this needs the `semantic` extra."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy
import onnxruntime  # type: ignore[import-untyped]
from tokenizers import Tokenizer, Truncation

MAX_TOKENS = 256
SCALE = 127
"""A unit vector is stored in one signed byte a dimension."""
ROWS_AT_ONCE = 4096


class Embedder:
    def __init__(self, model: Path, tokenizer: Path) -> None:
        settings = Tokenizer.from_file(tokenizer)
        settings.padding, settings.truncation = None, Truncation(max_length=MAX_TOKENS)
        self._tokenizer = settings.compile()
        onnxruntime.disable_telemetry_events()
        options = onnxruntime.SessionOptions()
        # One short text gains little from more threads, and the user's editor needs the other cores.
        options.intra_op_num_threads = 1
        self._model = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def embed(self, text: str) -> bytes:
        ids = numpy.array([self._tokenizer.encode(text).ids], numpy.int64)
        inputs = {"input_ids": ids, "attention_mask": numpy.ones_like(ids), "token_type_ids": 0 * ids}
        mean = self._model.run(None, inputs)[0][0].mean(axis=0)
        return bytes(numpy.round(mean / numpy.linalg.norm(mean) * SCALE).astype(numpy.int8))

    def similarities(self, query: str, rows: Iterator[tuple[int, bytes]]) -> dict[int, float]:
        """The cosine between `query` and each stored vector, by id."""
        wanted = numpy.frombuffer(self.embed(query), numpy.int8).astype(numpy.float32) / SCALE**2
        found: dict[int, float] = {}
        while batch := dict(itertools.islice(rows, ROWS_AT_ONCE)):
            matrix = numpy.frombuffer(b"".join(batch.values()), numpy.int8).reshape(len(batch), -1)
            found.update(zip(batch, (matrix.astype(numpy.float32) @ wanted).tolist(), strict=True))
        return found
