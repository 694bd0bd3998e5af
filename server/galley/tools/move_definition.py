"""The `move_definition` tool."""

from galley.changes import File
from galley.errors import GalleyError
from galley.intel.source import source_of
from galley.intel.symbols import definition_lines, named
from galley.text.lines import BOM, split_lines, uniform
from galley.text.quoting import rewritten
from galley.tools.contents import require_text, revised
from galley.tools.context import Context
from galley.tools.edit_report import edit_report
from galley.tools.paths import locate
from galley.tools.registry import tool
from galley.tools.symbol_arguments import name_parts, source_file

SHOWN_USES = 20


@tool("Move {name} to {to}", edits=True)
async def move_definition(context: Context, path: str, name: str, to: str) -> str:
    """Move a top-level definition, with its decorators and comments, to the end of the file `to`, which may be new.
    Imports are not updated."""
    files, display = context.files, context.policy.display
    source, target, parts = (
        await source_file(context, locate(context, path)),
        locate(context, to),
        name_parts(name),
    )
    if source == target or files.view.is_folder(target):
        raise GalleyError("Give `to` as another file than `path`.")
    source_basis, target_basis = files.basis(source), files.basis(target)
    before, existing = source_basis.viewed or File(""), target_basis.viewed
    if existing:
        require_text(display(target), existing)
    if not before.is_utf8:
        raise GalleyError(
            f"{display(source)} is not UTF-8, so its text cannot go into another file as it is."
        )
    found = [
        each
        for each in await context.intel.parser.run(named, source, source_of(before) or "", parts)
        if not each.depth
    ]
    if not found:
        raise GalleyError(f"{display(source)} has no top-level definition of {name}.")
    lines = split_lines(uniform(before.text.removeprefix(BOM)))
    # Overloads share a name, and move together.
    moved = sorted({at for each in found for at in definition_lines(lines, each)})
    if any(lines[at].strip() for at in set(range(moved[0], moved[-1])) - set(moved)):
        raise GalleyError(f"{display(source)} defines {name} in several places. Move them with edit_file.")
    head, definition, tail = (
        "".join(each) for each in (lines[: moved[0]], lines[moved[0] : moved[-1] + 1], lines[moved[-1] + 1 :])
    )
    rest = head + tail.lstrip("\n") if tail.strip() else head.rstrip("\n") + "\n" * bool(head.strip())
    # The file's own spacing between definitions goes along.
    gap = "\n" * max(2, len(head) - len(head.rstrip("\n")), len(tail) - len(tail.lstrip("\n")) + 1)
    above = uniform(existing.text.removeprefix(BOM)).rstrip("\n") if existing else ""
    text = above + gap * bool(above) + definition
    changes = [
        (source, source_basis, revised(display(source), before, rewritten(before.text, rest))),
        (
            target,
            target_basis,
            revised(display(target), existing, rewritten(existing.text, text)) if existing else File(text),
        ),
    ]
    with files.all_or_nothing():
        for each, basis, file in changes:
            files.write(each, file, since=basis)
    reports = [await edit_report(context, each, basis.viewed, file) for each, basis, file in changes]
    uses, total = await context.intel.snapshot(files.view).mentions(parts[-1], SHOWN_USES)
    more = [f"[{total - len(uses):,} more]"] * (total > len(uses))
    return "\n".join(
        [f"Moved {name} to the end of {display(target)}. It is named here:", *uses, *more]
    ) + "".join(reports)
