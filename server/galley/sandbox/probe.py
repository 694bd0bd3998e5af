"""Chooses the back end and the confinement, by trying them."""

import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from dataclasses import dataclass

from galley.errors import GalleyError, UsageError
from galley.sandbox.confine.bubblewrap import Bubblewrap
from galley.sandbox.confine.none import Unconfined
from galley.sandbox.confine.policy import Confinement
from galley.sandbox.environment import environment, shell
from galley.sandbox.files.backend import Backend
from galley.sandbox.files.copy import CopyBackend
from galley.sandbox.files.machine import Machine
from galley.sandbox.files.overlay import OverlayBackend
from galley.sandbox.files.upper import OPAQUE
from galley.sandbox.project import Project
from galley.sandbox.scratch import Scratch, scratch_places
from galley.sandbox.types import Capabilities, Launch
from galley.settings import Settings
from galley.workspace.mounts import Mounts
from galley.workspace.workspace import Workspace

_OVERLAY = Capabilities("overlay", "bubblewrap", protects_files=True, hides_secrets=True, blocks_network=True)
_INSTALL = "Install bubblewrap (the package `bubblewrap`), and commands run confined, with no questions."
_NAMESPACES = (
    "It needs Linux 5.11 and user namespaces. Ubuntu allows those once an AppArmor profile for bwrap does, "
    "and a container once it is started with them."
)


@dataclass(frozen=True)
class Opened:
    """A back end and a confinement that work on this machine, with what they hold open."""

    capabilities: Capabilities
    project: Project
    scratch: Scratch
    backend: Backend
    confinement: Confinement

    def close(self) -> None:
        self.backend.close()
        self.project.cursor.close()
        self.scratch.close()


def open_best(workspace: Workspace, settings: Settings, stop: threading.Event) -> Opened:
    project = Project(workspace, settings.expose, stop)
    try:
        found = 'The settings say `sandbox = "copy"`.' if settings.sandbox == "copy" else _overlay(project)
        if isinstance(found, Opened):
            return found
        if settings.sandbox == "overlay":
            raise UsageError(f'`sandbox = "overlay"` cannot work here. {found}')
        return _copy(project, advice=found)
    except BaseException:
        project.cursor.close()
        raise


def _overlay(project: Project) -> Opened | str:
    """The overlay back end, or why it cannot work and how to get it."""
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
    for scratch in _scratches(project):
        ways = [(True, True), (False, True), (True, False), (False, False)] if _holds_writes(scratch) else []
        for mounts_overlays, writable in ways:
            backend = OverlayBackend(project, scratch, Machine(project, scratch, writable))
            bubblewrap = Bubblewrap(program, mounts_overlays)
            complaint = _complaint(backend, bubblewrap, project)
            if complaint is None:
                return Opened(_OVERLAY, project, scratch, backend, bubblewrap)
            backend.close()
            if (mounts_overlays and writable) or "nknown option" in failure:
                failure = complaint
        scratch.close()
    return f"bubblewrap does not work here ({failure}). {_NAMESPACES}"


def _copy(project: Project, advice: str) -> Opened:
    for scratch in _scratches(project):
        capabilities = Capabilities("copy", "none", advice=advice)
        return Opened(capabilities, project, scratch, CopyBackend(project, scratch), Unconfined())
    raise GalleyError("No folder outside the workspace can hold a copy of it. Open a smaller folder.")


def _scratches(project: Project) -> Iterator[Scratch]:
    for place in scratch_places(project.mount_roots):
        try:
            yield Scratch(place)
        except OSError:
            continue


def _holds_writes(scratch: Scratch) -> bool:
    """Whether it has extended attributes. An overlay mounts without them, but then cannot replace a folder."""
    try:
        if sys.platform == "linux":
            os.setxattr(scratch.path, OPAQUE, b"n")
    except OSError:
        return False
    return True


def _complaint(backend: OverlayBackend, bubblewrap: Bubblewrap, project: Project) -> str | None:
    """Why a trial command failed; None if it ran."""
    trial = Launch([*shell(), "test -w ."], environment(), project.mount_roots[0])
    try:
        launch = bubblewrap.confine(trial, backend.policy())
        done = subprocess.run(
            launch.argv, env=launch.env, stdin=subprocess.DEVNULL, capture_output=True, timeout=20
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return str(error)
    return done.stderr.decode(errors="replace").strip().partition("\n")[0] if done.returncode else None
