"""Folders as the view has them: the disk's entries, with what the draft and the buffers add and remove."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from itertools import islice

from galley.changes import File
from galley.errors import GalleyError
from galley.tools.context import Context
from galley.workspace.listing import list_files
from galley.workspace.policy import is_internal, is_within

MAX_FILES = 500
MAX_ENTRIES = 100_000


async def entries(context: Context, folder: str) -> list[str]:
    """The names in `folder`, in order. A folder's ends in a slash, and a link's shows its target."""
    overlay = {path: file for path, file in context.files.view.overlay().items() if is_within(path, folder)}
    names = await asyncio.to_thread(_entries, folder, overlay)
    allowed = (name for name in sorted(names) if not is_internal(name))
    return [names[name] for name in allowed if not context.policy.secrets.covers(os.path.join(folder, name))]


async def members(context: Context, folder: str) -> tuple[list[str], bool]:
    """The files that moving or deleting `folder` acts on, and whether ignored or secret ones stay behind."""
    policy = context.policy
    name = policy.display(folder)
    if any(is_within(root, folder) for root in policy.roots):
        raise GalleyError(f"{name} is or holds a root of the workspace. Name the files or folders in it.")
    on_disk = await asyncio.to_thread(lambda: list(islice(_walk(folder), MAX_ENTRIES + 1)))
    if any(is_internal(os.path.basename(path)) for path in on_disk):
        raise GalleyError(f"{name} holds a git repository or Galley's own files. Ask the user to do this.")
    listed = set((await list_files([folder], roots=policy.roots)).paths)
    overlay = {path: file for path, file in context.files.view.overlay().items() if is_within(path, folder)}
    present = {path for path in (*on_disk, *overlay) if overlay.get(path, True)}
    paths = [path for path in present if path in listed or path in overlay or os.path.islink(path)]
    if len(paths) > MAX_FILES or len(on_disk) > MAX_ENTRIES:
        raise GalleyError(f"{name} holds over {MAX_FILES} files, the limit for one call. Take it in parts.")
    paths = sorted(path for path in paths if not policy.refusal(path))
    if not paths:
        raise GalleyError(f"{name} holds no files of the project, and a draft holds only files.")
    return paths, len(paths) < len(present)


def _entries(folder: str, overlay: Mapping[str, File | None]) -> dict[str, str]:
    names = {}
    for entry in islice(_scan(folder), MAX_ENTRIES):
        if entry.is_symlink():
            names[entry.name] = f"{entry.name} -> {os.readlink(entry.path)}"
        else:
            names[entry.name] = entry.name + "/" * entry.is_dir()
    inside = {path[len(folder) :].lstrip(os.sep): file for path, file in overlay.items()}
    for name in {relative.partition(os.sep)[0] for relative, file in inside.items() if file is None}:
        if name in inside or all(not overlay.get(path, True) for path in _walk(os.path.join(folder, name))):
            names.pop(name, None)
    for relative, file in inside.items():
        name, below, _ = relative.partition(os.sep)
        if file:
            names[name] = f"{name}/" if below else f"{name} -> {file.text}" if file.is_link else name
    return names


def _walk(folder: str) -> Iterator[str]:
    """Every file and link below `folder`. `.git` and `.galley` are listed too, but not entered."""
    pending = [folder]
    while pending:
        for entry in _scan(pending.pop()):
            if entry.is_dir(follow_symlinks=False) and not is_internal(entry.name):
                pending.append(entry.path)
            else:
                yield entry.path


def _scan(folder: str) -> Iterator[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as found:
            yield from found
    except (FileNotFoundError, NotADirectoryError):
        return
    except OSError as error:
        raise GalleyError(f"Cannot list {folder}: {error.strerror}.") from error
