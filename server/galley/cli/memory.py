"""`galley memory`."""

import argparse
import json
import sys
import time

import msgspec

from galley.cli import options
from galley.errors import UsageError
from galley.store.memory import Fact, Memory
from galley.terminal import status
from galley.text.display import visible

MAX_MATCHES = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "action",
        nargs="?",
        default="list",
        choices=("list", "search", "delete", "clear", "index"),
        help="list the facts (the default), search for WORDS, delete each KEY, clear them all, "
        "or index them for search by meaning, which downloads a model",
    )
    parser.add_argument("words", nargs="*", metavar="WORDS|KEY", help="for search and delete")
    parser.add_argument("--json", action="store_true", help="print the facts as JSON")


def run(arguments: argparse.Namespace) -> int:
    action, words = arguments.action, arguments.words
    if bool(words) != (action in ("search", "delete")):
        needs = {"search": "needs the words to look for", "delete": "needs a key"}
        raise UsageError(f"`galley memory {action}` {needs.get(action, 'takes nothing after it')}.")
    memory = Memory(options.current_folder())
    if action == "delete":
        if unknown := [key for key in dict.fromkeys(words) if not memory.forget(key)]:
            raise UsageError(f"There is no fact {unknown[0]!r}. Put a key that has spaces in quotes.")
    elif action == "clear":
        print(f"Facts deleted: {memory.forget_all():,}", file=sys.stderr)
    elif action == "index":
        memory.index_by_meaning(_show_progress)
        print("\r" * sys.stderr.isatty() + "Search by meaning is ready.", file=sys.stderr)
    else:
        _show(memory.recall(" ".join(words), MAX_MATCHES) if words else memory.newest(), arguments)
    return status.DONE


def _show_progress(count: int) -> None:
    if sys.stderr.isatty():
        print(f"\rIndexed {count:,}", end="", file=sys.stderr, flush=True)


def _show(facts: list[Fact], arguments: argparse.Namespace) -> None:
    if arguments.json:
        print(json.dumps(msgspec.to_builtins(facts), indent=2))
        return
    for fact in facts:
        value = visible(fact.value).replace("\n", "\n    ")
        print(f"{time.strftime('%Y-%m-%d', time.localtime(fact.time))}  {visible(fact.key)}\n    {value}")
    if not facts:
        print("No fact matches." if arguments.words else "Nothing is remembered here.", file=sys.stderr)
