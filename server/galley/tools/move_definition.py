"""The `move_definition` tool."""

import asyncio
import os
from collections.abc import Collection, Sequence

from galley.changes import File
from galley.errors import GalleyError
from galley.intel.python_module import Module
from galley.intel.python_move import Move
from galley.intel.source import source_of
from galley.intel.symbols import Symbol, definition_lines, symbols, word_regex
from galley.sandbox.types import listed
from galley.text.lines import split_lines, uniform
from galley.text.quoting import rewritten
from galley.tools.contents import require_text, revised
from galley.tools.context import Context
from galley.tools.edit_report import edit_report
from galley.tools.paths import locate
from galley.tools.registry import Output, tool
from galley.tools.symbol_arguments import name_parts, source_file

SHOWN_USES = 20


@tool("Move {name} to {to}", edits=True, hint="name may be a,b; in Python it mends all imports")
async def move_definition(context: Context, path: str, name: str, to: str) -> Output:
    """Move top-level definitions, with their decorators and comments, to the end of the file `to`, which may be new.
    Part several names with commas. In Python, private definitions that only they use go along, and the imports of
    all files are mended."""
    files, display = context.files, context.policy.display
    source, target = await source_file(context, locate(context, path)), locate(context, to)
    if source == target or files.view.is_folder(target):
        raise GalleyError("Give `to` as another file than `path`.")
    names = [name_parts(each)[-1] for each in name.split(",")]
    snapshot = context.intel.snapshot(files.view)
    users = [each for each, _ in (await snapshot.search("|".join(map(word_regex, names)), [".py"])).files]
    bases = {each: files.basis(each) for each in (source, target, *users)}
    texts = {each: uniform(source_of(basis.viewed) or "") for each, basis in bases.items()}
    if existing := bases[target].viewed:
        require_text(display(target), existing)
    if not (bases[source].viewed or File("")).is_utf8:
        raise GalleyError(
            f"{display(source)} is not UTF-8, so its text cannot go into another file as it is."
        )
    lines, found = split_lines(texts[source]), await context.intel.parser.run(symbols, source, texts[source])
    # An indented one stands under a condition, which would not go along.
    top = [each for each in found if not (each.depth or lines[each.first_line][0].isspace())]
    after, problem = await _moved(context, texts, source, target, top, names)
    changes = {
        each: revised(display(each), file, rewritten(file.text, text)) if file else File(text)
        for each, text in after.items()
        if (file := bases[each].viewed) is None or text != texts[each]
    }
    with files.all_or_nothing():
        for each, file in changes.items():
            files.write(each, file, since=bases[each])
    for each, file in changes.items():
        problem += await edit_report(context, each, bases[each].viewed, file)
    report = f"Moved {', '.join(names)} to {display(target)}. Changed: {listed([*map(display, changes)])}."
    for each in names if problem else ():
        uses, total = await context.intel.snapshot(files.view).mentions(each, SHOWN_USES)
        problem += "\n".join(["", *uses, *[f"[{total - len(uses):,} more]"] * (total > len(uses))])
    return Output(report + problem, needs_a_look=bool(problem))


async def _moved(
    context: Context, texts: dict[str, str], source: str, target: str, top: list[Symbol], names: list[str]
) -> tuple[dict[str, str], str]:
    """The files' new texts, and what the model must still do. Helpers that go along are added to `names`."""
    moved, rest, extended = _cut_and_paste(texts[source], texts[target], top, names)
    unmended = {source: rest, target: extended}, "\nImports are not updated."
    if not (source.endswith(".py") and target.endswith(".py")):
        return unmended
    try:
        helpers = await asyncio.to_thread(_helpers, texts[source], moved, top)
        snapshot = context.intel.snapshot(context.files.view)
        for helper in helpers:
            if [path for path, _ in (await snapshot.search(word_regex(helper), [".py"])).files] == [source]:
                names.append(helper)
                return await _moved(context, texts, source, target, top, names)
        folder = os.path.dirname(source)
        while snapshot.source(os.path.join(folder, "__init__.py")) is not None:
            folder = os.path.dirname(folder)
        move = Move(source, target, folder, Module(moved))
        return await asyncio.to_thread(_mended, move, texts, rest, extended)
    except (SyntaxError, RecursionError):
        return unmended


def _cut_and_paste(
    source: str, target: str, top: Sequence[Symbol], names: Collection[str]
) -> tuple[str, str, str]:
    """The definitions of these names, the source without them, and the target with them."""
    lines, spans = split_lines(source), []
    for name in names:
        # Overloads share a name, and move together.
        own = sorted({at for each in top if each.name == name for at in definition_lines(lines, each)})
        if not own:
            raise GalleyError(f"That file has no top-level definition of {name}.")
        if any(lines[at].strip() for at in set(range(own[0], own[-1])) - set(own)):
            raise GalleyError(f"That file defines {name} in several places. Move them with edit_file.")
        spans.append((own[0], own[-1] + 1))
    # The file's own spacing between definitions goes along.
    gap = "\n\n\n" if "\n\n\n" in source else "\n\n"
    moved = gap.join("".join(lines[first:end]).rstrip("\n") for first, end in sorted({*spans})) + "\n"
    for first, end in sorted({*spans}, reverse=True):
        head, tail = "".join(lines[:first]), "".join(split_lines(source)[end:])
        above, below = len(head) - len(head.rstrip("\n")), len(tail) - len(tail.lstrip("\n")) + 1
        between = "\n" * (max(above, below) if tail.strip() else 1)
        source = head.rstrip("\n") + between * bool(head.strip()) + tail.lstrip("\n")
    return moved, source, target.rstrip("\n") + gap * bool(target.strip()) + moved


def _helpers(source: str, moved: str, top: Sequence[Symbol]) -> list[str]:
    """The private definitions that the moved code uses, and the rest of its file does not."""
    code = Module(moved)
    private = [each.name for each in top if each.name.startswith("_") and not each.name.endswith("__")]
    return [
        name
        for name in private
        if name in code.uses - code.defines
        and private.count(name) == 1
        and name not in Module(_cut_and_paste(source, "", top, [*code.defines, name])[1]).uses
    ]


def _mended(move: Move, texts: dict[str, str], rest: str, extended: str) -> tuple[dict[str, str], str]:
    names, before = move.moved.defines, Module(texts[move.source])
    if clashes := names & Module(texts[move.target]).defines:
        raise GalleyError(f"Nothing moved: the other file defines {min(clashes)} already.")
    after = {
        move.source: move.mend_source(before, Module(rest)),
        move.target: move.mend_target(before, Module(extended), Module(rest)),
    }
    after |= {path: move.mend_user(path, Module(texts[path])) for path in texts.keys() - after.keys()}
    problem = "\nThe two files now import each other." * move.is_circular(
        after[move.source], after[move.target]
    )
    if any(move.stale_uses(each) - after[move.source].uses for each in after.values()):
        problem = problem or "\nSome uses are not updated."
    return {path: each.text for path, each in after.items()}, problem
