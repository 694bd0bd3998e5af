"""A Python file's top level: the names that it binds and uses, and edits to its imports. Pure functions."""

import ast
import re
import symtable
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import NamedTuple

from galley.text.lines import split_lines

MAX_COLUMNS = 79

_Statement = ast.Import | ast.ImportFrom


class Import(NamedTuple):
    """One name of an import statement."""

    module: str
    """With its leading dots. Empty in `import name`."""
    name: str
    alias: str | None

    @property
    def binds(self) -> str:
        return self.alias or self.name.partition(".")[0]

    def __str__(self) -> str:
        return f"{self.name} as {self.alias}" if self.alias else self.name


class Module:
    """Its text has LF endings. Raises SyntaxError for one that this Python cannot parse."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._lines = split_lines(text)
        self._tree = ast.parse(text)

    @cached_property
    def imports(self) -> list[Import]:
        """Those at the top level, and under `if TYPE_CHECKING`."""
        return [each for node in self._import_blocks for one in _statements(node) for each in _imports(one)]

    @cached_property
    def defines(self) -> set[str]:
        """The names that it binds in any other way."""
        return {each.get_name() for each in self._scope.get_symbols() if each.is_local()}

    @cached_property
    def uses(self) -> set[str]:
        """The global names that it reads, also in quoted annotations and in `__all__`."""
        quoted = (word for text in _quoted_code(self._tree) for word in re.findall(r"(?<![\w.])\w+", text))
        guards = (each.test for each in self._import_blocks if isinstance(each, ast.If))
        return {*_globals_read(self._scope), *quoted, *(ast.unparse(each).split(".")[0] for each in guards)}

    def attributes_of(self, prefixes: Collection[str]) -> set[str]:
        """The names that stand after one of these words and a dot."""
        nodes = (each for each in ast.walk(self._tree) if isinstance(each, ast.Attribute))
        return {each.attr for each in nodes if ast.unparse(each.value).rpartition(".")[2] in prefixes}

    def header(self, own_name: str) -> str:
        """Its import statements alone, with the blank lines that part them into groups.

        What it defines under `if TYPE_CHECKING` does not exist when it runs. Another file can only import that under
        the same condition, so it stands here as such an import, from the module `own_name`.
        """
        text = "from typing import TYPE_CHECKING\n" * ("TYPE_CHECKING" in self.defines)
        for block in self._import_blocks:
            span = _span(block)
            text += "\n" * bool(text and not self._lines[span.start - 1].strip())
            if not (others := _besides_imports(block)):
                text += self._text(span)
                continue
            names = sorted(Module("\n".join(map(ast.unparse, others))).defines)
            imports = [
                *map(ast.unparse, _statements(block)),
                *(f"from {own_name} import {each}" for each in names),
            ]
            text += "".join(
                [self._lines[span.start], *(f"    {each}\n" for each in imports)] if imports else ()
            )
        return text

    def with_imports(self, change: Callable[[Import], Import | None], *, nested: bool = False) -> "Module":
        """Each import is replaced by what `change` gives for it, or dropped. `nested` includes those in functions."""
        lines = list(self._lines)
        for block in self._tree.body if nested else self._import_blocks:
            for statement in _statements(block):
                span = _span(statement)
                if (text := _rewritten(statement, self._lines, change)) is not None:
                    lines[span.start : span.stop] = [text, *[""] * (len(span) - 1)]
            span = _span(block)
            if isinstance(block, ast.If) and not "".join(lines[block.body[0].lineno - 1 : span.stop]).strip():
                lines[span.start : span.stop] = [""] * len(span)
        return Module(_without_gaps(lines))

    def without_prefixes(
        self, prefixes: Collection[str], names: Collection[str]
    ) -> tuple["Module", list[str]]:
        """With each `prefix.name` shortened to `name`. Also gives the names for which that was done."""
        lines, found = [each.encode() for each in self._lines], set()
        nodes = (
            each for each in ast.walk(self._tree) if isinstance(each, ast.Attribute) and each.attr in names
        )
        for node in sorted(nodes, key=lambda each: -each.col_offset):
            if ast.unparse(node.value) in prefixes and node.lineno == node.end_lineno:
                line = lines[node.lineno - 1]
                lines[node.lineno - 1] = (
                    line[: node.col_offset] + node.attr.encode() + line[node.end_col_offset :]
                )
                found.add(node.attr)
        return Module(b"".join(lines).decode()), sorted(found)

    def with_added(self, statements: str) -> "Module":
        """With these import statements after its own. One from `__future__` goes first, as Python demands."""
        future = "".join(re.findall(r"(?m)^from __future__ .*\n", statements))
        if future and future != statements:
            return self.with_added(future).with_added(statements.replace(future, ""))
        if not (statements := statements.strip("\n")):
            return self
        body = self._tree.body[ast.get_docstring(self._tree) is not None :]
        first_other = next((each.lineno for each in body if each not in self._import_blocks), len(self.text))
        leading = [each for each in body if isinstance(each, _Statement) and each.lineno < first_other]
        if leading and not future:
            at, last = _span(leading[-1]).stop, ast.unparse(leading[-1])
            starts_a_group = "__future__" in last or statements.startswith("from .") != last.startswith(
                "from ."
            )
            above, below = "\n" * starts_a_group, "\n"
        else:
            at = _span(body[0]).start if body else len(self._lines)
            while body and at and self._lines[at - 1].startswith("#") and "#!" not in self._lines[at - 1]:
                at -= 1
            above = "\n" * bool(at and self._lines[at - 1].strip())
            below = "\n\n" if leading else "\n\n\n" if body else "\n"
        return Module("".join([*self._lines[:at], above, statements, below, *self._lines[at:]]))

    @cached_property
    def _import_blocks(self) -> list[ast.stmt]:
        return [each for each in self._tree.body if isinstance(each, _Statement) or _is_for_types(each)]

    @cached_property
    def _scope(self) -> symtable.SymbolTable:
        # Leaving out the imports also leaves out `from __future__ import annotations`, which would hide names.
        parts = (
            _besides_imports(each) if each in self._import_blocks else [each] for each in self._tree.body
        )
        rest = [each for part in parts for each in part]
        return symtable.symtable(ast.unparse(ast.Module(rest, [])), "", "exec")

    def _text(self, span: range) -> str:
        return "".join(self._lines[span.start : span.stop])


def _span(node: ast.stmt) -> range:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return range(first - 1, node.end_lineno or node.lineno)


def _is_for_types(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING") and not node.orelse


def _besides_imports(block: ast.stmt) -> list[ast.stmt]:
    return [each for each in getattr(block, "body", ()) if not isinstance(each, _Statement)]


def _statements(node: ast.stmt) -> Iterator[_Statement]:
    return (each for each in ast.walk(node) if isinstance(each, _Statement))


def _imports(statement: _Statement) -> list[Import]:
    module = "." * statement.level + (statement.module or "") if isinstance(statement, ast.ImportFrom) else ""
    return [Import(module, each.name, each.asname) for each in statement.names]


def _globals_read(scope: symtable.SymbolTable) -> Iterator[str]:
    for each in scope.get_symbols():
        if each.is_declared_global() or (each.is_referenced() and each.is_global()):
            yield each.get_name()
    for child in scope.get_children():
        yield from _globals_read(child)


def _quoted_code(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        is_all = isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__"
        part = node if is_all else getattr(node, "annotation", None) or getattr(node, "returns", None)
        for each in ast.walk(part) if part else ():
            if isinstance(each, ast.Constant) and isinstance(each.value, str):
                yield each.value


def _rewritten(
    statement: _Statement, lines: tuple[str, ...], change: Callable[[Import], Import | None]
) -> str | None:
    """The statement's lines after the change, or None if it stays. Names that get another module split off."""
    before, span, aliases = _imports(statement), _span(statement), statement.names
    after = [change(each) for each in before]
    indent = lines[span.start][: statement.col_offset]
    rest = lines[span.stop - 1].encode()[statement.end_col_offset :].decode()
    if after == before or indent.strip() or rest.lstrip().startswith(";"):
        return None
    groups: dict[str, list[str]] = {}
    for each in filter(None, after):
        groups.setdefault(each.module, []).append(str(each))
    text = ""
    for module, names in groups.items():
        start = f"{indent}from {module} import " if module else f"{indent}import "
        if (
            module == before[0].module
            and len(span) > 2
            and len({each.lineno for each in aliases}) == len(aliases)
        ):
            # With a name on each line, the lines that stay keep their comments.
            gone = {
                one.lineno - 1 for one, old, new in zip(aliases, before, after, strict=True) if old != new
            }
            if gone.isdisjoint({span[0], span[-1]}):
                text += "".join(lines[at] for at in span if at not in gone)
                continue
        if module and len(start + ", ".join(names)) > MAX_COLUMNS:
            text += "".join([start, "(\n", *(f"{indent}    {each},\n" for each in names), indent, ")", rest])
        else:
            text += start + ", ".join(names) + rest
    return text


def _without_gaps(lines: list[str]) -> str:
    """Joins lines of which some were emptied, without doubling the blank lines around those."""
    return re.sub(
        r"(\A|\n+)\0+(\n*)",
        lambda gap: gap[1] and max(gap[1], "\n" + gap[2]),
        re.sub(r"\0\n+(?=\0)", "", "".join(line or "\0" for line in lines)),
    )
