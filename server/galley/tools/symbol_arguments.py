"""The arguments that `code_info` and `rename_symbol` share."""

import re

from galley.errors import GalleyError
from galley.intel.snapshot import Snapshot
from galley.intel.source import MAX_SOURCE_CHARACTERS, source_of
from galley.intel.symbols import parts_of
from galley.intel.target import Target, target_in
from galley.tools.contents import require_text
from galley.tools.context import Context
from galley.tools.paths import missing

MAX_NAME_CHARACTERS = 200


def name_parts(name: str) -> list[str]:
    parts = parts_of(name) if len(name) <= MAX_NAME_CHARACTERS else []
    if not parts or not all(map(is_name, parts)):
        raise GalleyError(
            "Give `name` as one identifier, such as total or Cart.total. For a pattern, use search."
        )
    return parts


def is_name(text: str) -> bool:
    return len(text) <= MAX_NAME_CHARACTERS and bool(re.fullmatch(r"[#~]?(?!\d)[\w$]+[?!]?", text))


async def find_target(snapshot: Snapshot, path: str, parts: list[str], line: int) -> Target:
    shown = snapshot.view.workspace.policy.display(path)
    return await snapshot.parser.run(target_in, path, shown, snapshot.source(path) or "", parts, line)


async def source_file(context: Context, path: str) -> str:
    """`path`, once it is known to be a file that can be parsed."""
    file, name = context.files.read(path), context.policy.display(path)
    if file is None:
        raise await missing(context, path)
    require_text(name, file)
    if source_of(file) is None:
        raise GalleyError(
            f"{name} is over the limit of {MAX_SOURCE_CHARACTERS >> 20} MB for parsing. Use search."
        )
    return path
