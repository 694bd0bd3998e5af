"""Choosing the back end by trying it."""

import os
import shutil
import subprocess
import sys

from galley.errors import GalleyError
from galley.sandbox.bubblewrap import Bubblewrap
from galley.sandbox.copy import CopyBackend
from galley.sandbox.environment import shell
from galley.sandbox.host import Host
from galley.sandbox.overlay import OverlayBackend
from galley.sandbox.project import Project
from galley.sandbox.scratch import Scratch, scratch_places
from galley.sandbox.upper import OPAQUE
from galley.workspace.mounts import Mounts

_INSTALL = "Install bubblewrap (the package `bubblewrap`), and commands run confined, with no questions."
_NAMESPACES = (
    "It needs Linux 5.11 and user namespaces. Ubuntu allows those once an AppArmor profile for bwrap does, "
    "and a container once it is started with them."
)


def overlay_stage(project: Project) -> tuple[OverlayBackend, Scratch] | str:
    """The stage, or why there can be none and how to get one."""
    if sys.platform != "linux":
        return "The overlay back end needs Linux. On Windows, WSL 2 has it."
    program = shutil.which("bwrap")
    if not program:
        return _INSTALL
    mounts = Mounts()
    for mount_root in project.mount_roots:
        if inside := mounts.inside(mount_root):
            return f"The overlay back end cannot cover a folder with a mount inside, such as {inside[0]}."
        if not os.path.isdir(mount_root) or os.stat(mount_root).st_uid != os.getuid():
            return f"The overlay back end needs you to own {mount_root}."
    failure = "no folder outside the workspace can hold an overlay's writes"
    for place in scratch_places(project.mount_roots):
        try:
            scratch = Scratch(place)
        except OSError:
            continue
        ways = [(True, True), (False, True), (True, False), (False, False)] if _holds_writes(scratch) else []
        for mounts_overlays, writable in ways:
            stage = OverlayBackend(
                project, scratch, Bubblewrap(program, mounts_overlays), Host(project, scratch, writable)
            )
            complaint = _complaint(stage, project)
            if complaint is None:
                return stage, scratch
            stage.discard()
            if (mounts_overlays and writable) or "nknown option" in failure:
                failure = complaint
        scratch.close()
    return f"bubblewrap does not work here ({failure}). {_NAMESPACES}"


def copy_stage(project: Project) -> tuple[CopyBackend, Scratch]:
    for place in scratch_places(project.mount_roots):
        try:
            scratch = Scratch(place)
        except OSError:
            continue
        return CopyBackend(project, scratch), scratch
    raise GalleyError("No folder outside the workspace can hold a copy of it. Open a smaller folder.")


def _holds_writes(scratch: Scratch) -> bool:
    """An overlay mounts without extended attributes too, but then cannot replace a folder."""
    try:
        if sys.platform == "linux":
            os.setxattr(scratch.path, OPAQUE, b"n")
    except OSError:
        return False
    return True


def _complaint(stage: OverlayBackend, project: Project) -> str | None:
    try:
        launch = stage.launch([*shell(), "test -w ."], project.mount_roots[0])
        done = subprocess.run(
            launch.argv, env=launch.env, stdin=subprocess.DEVNULL, capture_output=True, timeout=20
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return done.stderr.decode(errors="replace").strip().partition("\n")[0] if done.returncode else None
