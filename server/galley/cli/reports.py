"""What the commands that report on logs share: tables, their cells, checked numbers and files of results."""

import argparse
import math
import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TypeVar

from rich.cells import cell_len

from galley.errors import GalleyError
from galley.events import Outcome
from galley.terminal.screen import Screen, Span
from galley.text.format import dollars

SHORT_MOMENT = "%b %d %H:%M"

_Number = TypeVar("_Number", int, float)


def show_table(
    screen: Screen, alignments: str, heading: Sequence[str], rows: Sequence[Sequence[Span]]
) -> None:
    """`alignments` has `<` or `>` for each column."""
    table = [[("dim", title) for title in heading], *rows]
    texts = [[cell[1] if isinstance(cell, tuple) else str(cell) for cell in row] for row in table]
    widths = [max(map(cell_len, column)) for column in zip(*texts, strict=True)]
    for row, row_texts in zip(table, texts, strict=True):
        spans: list[Span] = []
        for cell, text, width, alignment in zip(row, row_texts, widths, alignments, strict=True):
            padding = " " * (width - cell_len(text))
            spans += [cell, padding + "  "] if alignment == "<" else [padding, cell, "  "]
        screen.brief(*spans[:-1])


def percent(rate: float | None) -> str:
    return "-" if rate is None else f"{rate:.0%}"


def price(cost: float | None) -> str:
    return "?" if cost is None else dollars(cost)


def short_run(run: str) -> str:
    """Enough of a run's id to name it in `--rewind` and `--run`."""
    return run[:8]


def moment(seconds: float, layout: str = "%Y-%m-%d %H:%M") -> str:
    return time.strftime(layout, time.localtime(seconds))


def outcome_cell(outcome: Outcome | None) -> Span:
    return "plain" if outcome == "done" else "yellow", outcome or "unfinished"


def number(kind: type[_Number], least: float, most: float = math.inf) -> Callable[[str], _Number]:
    """An argparse type for a number in a range."""

    def convert(text: str) -> _Number:
        span = f"of at least {least:g}" if most == math.inf else f"from {least:g} to {most:g}"
        complaint = argparse.ArgumentTypeError(
            f"give a {'whole ' * (kind is int)}number {span}, not {text!r}"
        )
        try:
            value = kind(text)
        except ValueError:
            raise complaint from None
        if not (least <= value <= most and value < 1e15):
            raise complaint
        return value

    return convert


def write_report(path: Path, text: str) -> None:
    """Write a file of results. A new one is private, like the log that it comes from."""
    try:
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            file.write(text.encode())
    except OSError as error:
        raise GalleyError(f"Cannot write {path}: {error.strerror}.") from error
