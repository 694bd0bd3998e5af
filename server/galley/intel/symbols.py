"""The definitions in one text, and the places where it uses a name. Pure functions over ast-grep."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from importlib.util import find_spec
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from galley.errors import GalleyError
from galley.intel.grammars import GRAMMARS, language_of
from galley.intel.source import one_line
from galley.text.lines import with_newlines

if TYPE_CHECKING:
    from ast_grep_py import SgNode

MAX_DEPTH = 20

# What is declared inside these is local, though they have no name themselves.
_ANONYMOUS = (
    "lambda", "arrow_function", "function_expression", "func_literal", "closure_expression",
    "lambda_expression", "do_block", "static_initializer", "for_statement", "object_type",
)  # fmt: skip
_FUNCTION_VALUES = ("arrow_function", "function_expression", "generator_function", "class")
_STANDS_FOR_FOLDER = ("__init__", "index", "mod", "lib", "main")
_NAME = re.compile(r"[\w$#~][\w$?!=]*|operator.+")


class Place(NamedTuple):
    """Both count from 0, and the column is in characters."""

    line: int
    column: int


class Symbol(NamedTuple):
    name: str
    place: Place
    """Where the name stands."""
    first_line: int
    """That of its first decorator, if it has any."""
    last_line: int
    heading: str
    """The definition up to its body."""
    parents: tuple[str, ...]
    depth: int
    is_value: bool


class Tree(NamedTuple):
    root: "SgNode"
    language: str


def parts_of(name: str) -> list[str]:
    """Split a qualified name: `Class.method`, `Class::method` or `Class#method`."""
    return [
        part for part in re.split(r"\.prototype\.|\.|::|(?<=\w)#", name.strip().removesuffix("()")) if part
    ]


def module_name(path: str) -> str:
    """The word by which other files import it."""
    folder, name = os.path.split(path)
    stem = name.partition(".")[0]
    return os.path.basename(folder) if stem in _STANDS_FOR_FOLDER else stem


def has_parser() -> bool:
    """False on the platforms for which ast-grep has no wheel."""
    return find_spec("ast_grep_py") is not None


def require_parser() -> None:
    if not has_parser():
        raise GalleyError("Galley has no parser on this machine. Use search and read_file.")


def parse(text: str, language: str) -> "SgNode":
    require_parser()
    from ast_grep_py import SgRoot

    return SgRoot(with_newlines(text), language).root()


def tree_of(path: str, text: str) -> Tree | None:
    language = language_of(path)
    return Tree(parse(text, language), language) if language and text and has_parser() else None


def symbols(path: str, text: str) -> list[Symbol]:
    return [*symbols_in(tree_of(path, text))]


def named(path: str, text: str, parts: list[str], limit: int | None = None) -> list[Symbol]:
    """The definitions of a name. `parts` is its classes or module, then the name: `["Cart", "total"]`."""
    module, folders = module_name(path), re.split(r"[/\\]", path)

    def fits(symbol: Symbol) -> bool:
        full = [module, *symbol.parents, symbol.name]
        return full[-len(parts) :] == parts[-len(full) :] and all(
            each in folders for each in parts[: -len(full)]
        )

    return [*islice(filter(fits, symbols_in(tree_of(path, text), word=parts[-1])), limit)]


def symbols_in(
    tree: Tree | None, *, word: str = "", at: Callable[[int, int], bool] = lambda first, last: True
) -> Iterator[Symbol]:
    """The definitions in order, with nested functions but no local variables.

    Only those are given whose text has `word`, and whose first and last line satisfy `at`.
    """
    if tree is None:
        return
    grammar = GRAMMARS[tree.language]
    containers, values = grammar.containers.split(), grammar.values.split()
    kinds = [*containers, *grammar.functions.split(), *values]
    if grammar is GRAMMARS["javascript"]:
        kinds += ["assignment_expression", "pair"]
    around: list[tuple[int, Symbol, bool]] = []
    for node in tree.root.find_all(any=[{"kind": kind} for kind in kinds], regex=_escaped(word)):
        extent = node.range()
        if not at(extent.start.line, extent.end.line):
            continue
        kind = node.kind()
        while around and around[-1][0] <= extent.start.index:
            around.pop()
        if len(around) > MAX_DEPTH:
            continue
        holds_function = (
            value := node.field("value") or node.field("right")
        ) and value.kind() in _FUNCTION_VALUES
        is_value = kind in values and not holds_function
        if is_value and ((around and not around[-1][2]) or _is_local(node)):
            continue
        if kind in ("assignment_expression", "pair") and not holds_function:
            continue
        if kind.endswith("_specifier") and not node.field("body"):
            continue
        for name in _names(node):
            *qualifiers, last = parts_of(name.text()) or [""]
            if not _NAME.fullmatch(last):
                continue
            end = name.range().end
            outer = (*around[-1][1].parents, around[-1][1].name) if around else ()
            symbol = Symbol(
                last,
                Place(end.line, end.column - len(last)),
                _with_decorators(node).range().start.line,
                extent.end.line - (extent.end.column == 0),
                _heading(node, name),
                (*outer, *_receiver(node), *qualifiers),
                len(around),
                is_value and not _is_prototype(node),
            )
            yield symbol
            if not is_value:
                around.append((extent.end.index, symbol, kind in containers or kind == "type_definition"))


def definition_lines(lines: Sequence[str], symbol: Symbol) -> range:
    """A definition's lines, from 0, with the decorators and comments right above it."""
    first = symbol.first_line
    while first and lines[first - 1].lstrip().startswith(("@", "#", "//", "/*", "*")):
        first -= 1
    return range(first, symbol.last_line + 1)


def uses(text: str, language: str, name: str) -> list[Place]:
    """Where `name` stands as code, and not in a comment or a string."""
    nodes = parse(text, language).find_all(regex=f"^{_escaped(name)}$")
    starts = (
        node.range().start
        for node in nodes
        if node.is_leaf() and not re.search("string|comment", node.kind())
    )
    return [Place(start.line, start.column) for start in starts]


def word_regex(name: str) -> str:
    """For ripgrep and for Python: the name as a whole word, though it may start with `$` or end in `?`."""
    start, end = (r"\b" if re.match(r"\w", each) else "" for each in (name[:1], name[-1:]))
    return f"{start}{_escaped(name)}{end}"


def _escaped(name: str) -> str:
    """Escape a name for a regex. `re.escape` escapes more characters than Rust's engine accepts."""
    return re.sub(r"[\\.+*?()|\[\]{}^$]", r"\\\g<0>", name)


def _with_decorators(node: "SgNode") -> "SgNode":
    parent = node.parent()
    return parent if parent and parent.kind() in ("decorated_definition", "export_statement") else node


def _is_local(node: "SgNode") -> bool:
    return any(each.kind() in _ANONYMOUS for each in node.ancestors())


def _is_prototype(node: "SgNode") -> bool:
    declarator = node.field("declarator")
    return declarator is not None and "(" in declarator.text().partition("=")[0]


def _names(node: "SgNode") -> Iterator["SgNode"]:
    for field in ("name", "declarator", "left", "property", "key", "type"):
        if children := node.field_children(field):
            if field == "type" and node.kind() != "impl_item":
                return
            for child in children:
                # C wraps a name in its pointers and parameters, and Rust a type in its arguments.
                while inner := _unwrapped(child):
                    child = inner
                yield child
            return


def _unwrapped(node: "SgNode") -> "SgNode | None":
    if node.kind().endswith("_declarator"):
        return node.field("declarator") or next(iter(node.named_children()), None)
    return node.field("type") if node.kind() == "generic_type" else None


def _receiver(node: "SgNode") -> list[str]:
    """The type that a Go method belongs to, if the node is one."""
    receiver = node.field("receiver")
    name = receiver and receiver.find(kind="type_identifier")
    return [name.text()] if name else []


def _heading(node: "SgNode", name: "SgNode") -> str:
    """The definition's signature as one line, without the decorators or annotations above it."""
    text, start = node.text(), node.range().start
    value = node.field("value") or node.field("right")
    body = node.field("body") or (value and value.field("body"))
    first = text.rfind("\n", 0, name.range().start.index - start.index) + 1
    if body:
        last = body.range().start.index - start.index
        comments = (
            each.range().start.index - start.index for each in node.children() if each.kind() == "comment"
        )
        last = min([last, *(each for each in comments if each > first)])
        return one_line(text[first:last]).rstrip(":{ ")
    return one_line(text[first:].partition("\n")[0]).rstrip(";{ ")
