"""Renaming a folder under an overlay, which the kernel refuses unless the command itself made the folder.

The command is then rolled back and run again, after a step that replaces the folder with a copy of itself.
"""

import os
import re
import shlex
import tempfile
from collections.abc import Collection

from galley.sandbox.project import Project
from galley.sandbox.types import Snapshot
from galley.workspace.folders import SCRATCH
from galley.workspace.policy import folders_above, is_within, outermost

MAX_ATTEMPTS = 4
CAUSE = (
    "It could not rename a file or folder, because Galley's draft and temporary folder count as other disks. "
    "`mv` works, and so does `shutil.move`."
)

_REFUSAL = re.compile(r"^.*cross-device link.*$", re.IGNORECASE | re.MULTILINE)
_NAME = re.compile(r"""'([^']+)'|"([^"]+)"|rename ([^\s'"]+)""")


def was_refused(output: str) -> bool:
    """Whether a rename failed. Hard links fail alike, but their makers fall back on copying."""
    return any(
        "rename" in line.lower() or "->" in line or "renaming" in line for line in _REFUSAL.findall(output)
    )


def refused_folders(output: str, cwd: str, project: Project, snapshot: Snapshot) -> set[str]:
    """The project's folders that the errors may mean, and the temporary folder if a file came from there.

    Git, Python, Node and Go all name the source first: `renaming 'app' failed: Invalid cross-device link`. The
    command may have changed its directory, so a relative name also matches the end of a path.
    """
    known = {*list(project.cursor.folders), *(each for path in snapshot for each in folders_above(path))}
    temporary, folders = tempfile.gettempdir(), set[str]()
    for found in filter(None, map(_NAME.search, _REFUSAL.findall(output))):
        name = os.path.normpath(found[1] or found[2] or found[3])
        path = os.path.normpath(os.path.join(cwd, name))
        ending = os.sep + re.sub(r"^(\.\./)+", "", name)
        meant = [path, *sorted((each for each in known if each.endswith(ending)), key=len)[:20]]
        folders.update(each for each in meant if project.contains(each) and each not in project.mount_roots)
        # Where those are two disks for the user too, the command fails in their terminal as well.
        is_temporary = is_within(path, temporary) and not project.contains(path)
        if is_temporary and os.stat(temporary).st_dev == os.stat(project.roots[0]).st_dev:
            folders.add(temporary)
    return folders


def with_renamable(folders: Collection[str], line: str, root: str) -> str:
    """The command line after steps that copy these folders, and move the temporary one into the project."""
    if tempfile.gettempdir() in folders:
        line = f'export TMPDIR={shlex.quote(f"{root}/{SCRATCH}/tmp")}; mkdir -p "$TMPDIR"; {line}'
    if names := shlex.join(outermost({*folders} - {tempfile.gettempdir()})):
        step = (
            '[ -d "$f" ] && [ ! -L "$f" ] && cp -a "$f" "$f.galley" && rm -rf "$f" && mv -T "$f.galley" "$f"'
        )
        line = f'(for f in {names}; do {step}; done) 2>/dev/null; cd "$PWD"; {line}'
    return line
