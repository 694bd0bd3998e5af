"""The `write_file` tool."""

import asyncio

from galley.changes import File
from galley.errors import GalleyError
from galley.text.display import well_formed
from galley.text.format import count
from galley.text.lines import split_lines
from galley.text.quoting import rewritten
from galley.tools.contents import require_text, revised
from galley.tools.context import Context
from galley.tools.edit_report import edit_report
from galley.tools.paths import locate
from galley.tools.registry import tool


@tool("Write {path}", edits=True)
async def write_file(context: Context, path: str, content: str) -> str:
    """Create a file and its folders, or replace all of a file that you have read.
    Give the complete content. For part of a file, use edit_file.
    """
    files, real = context.files, locate(context, path)
    name, since, before = context.policy.display(real), files.last_seen(real), files.read(real)
    if before:
        require_text(name, before)
        if since is None or since.viewed is None:
            raise GalleyError(f"{name} exists, and you have not read it. Read it first, or use edit_file.")
    elif files.view.is_folder(real) or path.endswith("/"):
        raise GalleyError(f"{name} is a folder. Name a file in it.")
    since = since or files.basis(real)
    file = File(content := well_formed(content))
    if seen := since.viewed:
        file = await asyncio.to_thread(lambda: revised(name, seen, rewritten(seen.text, content)))
    await files.rewrite(real, file, since)
    after = files.view.read(real)
    result = f"{'Wrote' if before else 'Created'} {name}, {count(len(split_lines(file.text)), 'line')}."
    if after and after.text != file.text:
        result += " The user has changed it since you read it, and their changes are kept."
    return result + await edit_report(context, real, before, after)
