"""An eval task, and reading one from its folder. docs/evals.md describes the folder."""

import hashlib
import os
import re
import tomllib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import msgspec
from msgspec import Meta

from galley.changes import File
from galley.errors import GalleyError, UsageError, what_is_invalid
from galley.settings import Settings, Table
from galley.tools.builtin import tools_for
from galley.workspace.disk import read_file
from galley.workspace.policy import is_internal

BUNDLED = Path(__file__).parent.parent / "tasks"
DEFINITION, SOLUTION = "task.toml", "solution.toml"
MAX_FILES = 2000
MAX_BYTES = 50 << 20

_T = TypeVar("_T")
_Text = Annotated[str, Meta(pattern=r"\S")]
_Count = Annotated[int, Meta(ge=0)]


class Typing(Table, frozen=True, kw_only=True):
    """The user replaces `old` with `new` in an open buffer, and does not save."""

    path: str
    old: Annotated[str, Meta(min_length=1)]
    new: str
    when: Literal["before", "read", "edited"] = "before"


class Expectation(Table, frozen=True, kw_only=True):
    """How many calls there should be of one kind. By default, at least one."""

    why: _Text
    tool: str | tuple[str, ...]
    input: str = ""
    after_edits: bool = False
    min: _Count | None = None
    max: _Count | None = None

    @property
    def tools(self) -> tuple[str, ...]:
        return (self.tool,) if isinstance(self.tool, str) else self.tool

    def allows(self, calls: int) -> bool:
        fewest = int(self.max is None) if self.min is None else self.min
        return calls >= fewest and (self.max is None or calls <= self.max)


class Definition(Table, frozen=True, kw_only=True):
    prompt: _Text
    mode: Literal["edit", "ask"] = "edit"
    active: str | None = None
    selection: tuple[Annotated[int, Meta(gt=0)], Annotated[int, Meta(gt=0)]] | None = None
    typing: tuple[Typing, ...] = ()
    replies: tuple[_Text, ...] = ()
    check: tuple[_Text, ...] = ()
    test: _Text | None = None
    timeout: Annotated[float, Meta(gt=0, le=3600)] = 60
    answer: tuple[str, ...] = ()
    unchanged: tuple[str, ...] = ()
    expect: tuple[Expectation, ...] = ()


class Solution(Table, frozen=True, kw_only=True):
    answer: _Text = "Done."
    calls: tuple[dict[str, Any], ...] = ()
    """Each has `tool`, and that tool's arguments."""


@dataclass(frozen=True)
class EvalTask:
    folder: Path
    definition: Definition
    files: dict[str, File]
    hidden: dict[str, File]
    solution: Solution | None

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def digest(self) -> str:
        """Identifies the task's content. Results are compared only where it is the same."""
        trees = [{name: file.digest for name, file in tree.items()} for tree in (self.files, self.hidden)]
        return hashlib.sha256(msgspec.json.encode([self.definition, ascii(trees)])).hexdigest()[:16]

    @property
    def test_files(self) -> list[str]:
        return [name for name in self.hidden if re.fullmatch(r"(.*/)?test\w*\.py", name)]


def load_suite(folders: Sequence[Path]) -> list[EvalTask]:
    """The tasks in `folders`. Each folder is a task, or holds tasks."""
    found: dict[str, Path] = {}
    for given in folders:
        folder = Path(os.path.realpath(given))
        own = [folder] if os.path.isfile(folder / DEFINITION) else []
        own = own or sorted(Path(os.path.realpath(each.parent)) for each in folder.glob(f"*/{DEFINITION}"))
        if not own:
            raise UsageError(f"{given} is no task and holds none. A task is a folder with a {DEFINITION}.")
        for each in own:
            if found.setdefault(each.name, each) != each:
                raise UsageError(
                    f"Two tasks are called {each.name}: {found[each.name]} and {each}. Rename one."
                )
    return [load_task(folder) for folder in found.values()]


def load_task(folder: Path) -> EvalTask:
    try:
        solution = _table(folder / SOLUTION, Solution) if (folder / SOLUTION).exists() else None
        definition = _table(folder / DEFINITION, Definition)
        task = EvalTask(folder, definition, _tree(folder / "workspace"), _tree(folder / "hidden"), solution)
        _check(task)
    except (GalleyError, OSError) as error:
        raise UsageError(f"The task in {folder} cannot be used. {error}") from error
    return task


def typed(text: str, typing: Typing) -> str:
    """`text` after the typing, in the line endings of `text`."""
    ending = "\r\n" if "\r\n" in text else "\n"
    old, new = (each.replace("\r\n", "\n").replace("\n", ending) for each in (typing.old, typing.new))
    if (found := text.count(old)) != 1:
        raise GalleyError(f"In `typing`, `old` must be in {typing.path} once, and is there {found} times.")
    return text.replace(old, new)


def _table(path: Path, kind: type[_T]) -> _T:
    try:
        return msgspec.convert(tomllib.loads(path.read_text("utf-8-sig")), kind)
    except UnicodeDecodeError as error:
        raise GalleyError(f"{path.name} is not UTF-8. Save it as UTF-8, as TOML requires.") from error
    except (tomllib.TOMLDecodeError, msgspec.ValidationError, RecursionError) as error:
        raise GalleyError(f"Fix {path.name}: {what_is_invalid(error)}.") from error


def _tree(top: Path) -> dict[str, File]:
    files: dict[str, File] = {}
    size = 0
    for folder, subfolders, names in os.walk(top):
        links = [each for each in subfolders if os.path.islink(os.path.join(folder, each))]
        # An installer compiles the bundled tasks along with the package.
        subfolders[:] = [each for each in subfolders if each != "__pycache__" and not is_internal(each)]
        for path in (Path(folder, name) for name in (*names, *links) if not is_internal(name)):
            if file := read_file(str(path)):
                files[path.relative_to(top).as_posix()] = File(file.text, file.git_mode)
                size += len(file.text)
            if len(files) > MAX_FILES or size > MAX_BYTES:
                raise GalleyError(
                    f"{top.name}/ is over the limit of {MAX_FILES:,} files or {MAX_BYTES >> 20} MB."
                )
    return dict(sorted(files.items()))


def _check(task: EvalTask) -> None:
    """Reject a faulty task, whose result would otherwise be blamed on the model, or credited to it."""
    definition = task.definition
    if not (definition.test or task.test_files or definition.answer):
        raise GalleyError("Nothing scores its outcome. Add hidden/test_NAME.py, `test` or `answer`.")
    if definition.selection and not (
        definition.active and definition.selection[0] <= definition.selection[1]
    ):
        raise GalleyError("`selection` is the first and the last line, in the `active` file.")
    named = [*filter(None, [definition.active]), *definition.unchanged, *(t.path for t in definition.typing)]
    if absent := [name for name in named if name not in task.files]:
        raise GalleyError(f"There is no file {absent[0]} in workspace/.")
    texts = {name: file.text for name, file in task.files.items()}
    for typing in definition.typing:
        texts[typing.path] = typed(texts[typing.path], typing)
    for pattern in (*definition.answer, *(each.input for each in definition.expect)):
        try:
            re.compile(pattern)
        except re.error as error:
            raise GalleyError(f"{pattern!r} is not a regular expression: {error}.") from error
    _check_tools(name for each in definition.expect for name in each.tools)
    _check_tools(call.get("tool") for call in (task.solution.calls if task.solution else ()))


def _check_tools(names: Iterable[object]) -> None:
    known = list(tools_for(Settings()))
    if unknown := [name for name in names if name not in known]:
        raise GalleyError(f"There is no tool {unknown[0]!r}. Use one of: {', '.join(known)}.")
