"""Chooses the back end and the confinement, by trying them."""

import contextlib
import os
import subprocess
import sys
import threading
from dataclasses import dataclass, replace

from galley.errors import GalleyError, UsageError
from galley.sandbox.confine.bubblewrap import Bubblewrap
from galley.sandbox.confine.landlock import find_landlock
from galley.sandbox.confine.none import Unconfined
from galley.sandbox.confine.policy import Confinement
from galley.sandbox.confine.seatbelt import Seatbelt
from galley.sandbox.confine.trial import trial_failure
from galley.sandbox.environment import environment
from galley.sandbox.files.backend import Backend
from galley.sandbox.files.copy import CopyBackend
from galley.sandbox.files.machine import Machine
from galley.sandbox.files.overlay import OverlayBackend
from galley.sandbox.files.upper import OPAQUE
from galley.sandbox.project import Project
from galley.sandbox.scratch import SHARED_MEMORY, Scratch, scratch_places, scratches, short_scratch, status_of
from galley.sandbox.shell import shell
from galley.sandbox.types import Capabilities, ConfinementName, Launch
from galley.settings import Settings
from galley.workspace.git import text_of
from galley.workspace.mounts import Mounts
from galley.workspace.policy import is_within
from galley.workspace.programs import find_program
from galley.workspace.workspace import Workspace

_OVERLAY = Capabilities("overlay", "bubblewrap", protects_files=True, hides_secrets=True, blocks_network=True)
_INSTALL = "Install bubblewrap (the package `bubblewrap`), and commands run on an overlay, with no copy."
_NAMESPACES = (
    "It needs Linux 5.11 and user namespaces. Ubuntu allows those once an AppArmor profile for bwrap does, "
    "and a container once it is started with them."
)
APPARMOR_RESTRICTION = "/proc/sys/kernel/apparmor_restrict_unprivileged_userns"
# Ubuntu 24.04's bubblewrap is too old to mount an overlay, so `unshare` does that for it.
_UBUNTU = (
    "sudo apt install bubblewrap",
    "echo 'abi <abi/4.0>, profile galley /usr/bin/{bwrap,unshare} flags=(unconfined) { userns, }'"
    " | sudo tee /etc/apparmor.d/galley",
    "sudo apparmor_parser --replace /etc/apparmor.d/galley",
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
        found = _overlay(project, settings)
        if isinstance(found, Opened):
            return found
        if settings.sandbox == "overlay":
            raise UsageError(f'`sandbox = "overlay"` cannot work here. {found}')
        return _copy(project, settings, advice=found)
    except BaseException:
        project.cursor.close()
        raise


def _overlay(project: Project, settings: Settings) -> Opened | str:
    """The overlay back end, or why it cannot work and how to get it."""
    if settings.confinement == "none":
        return 'The settings say `confinement = "none"`.'
    if settings.sandbox == "copy":
        return 'The settings say `sandbox = "copy"`.'
    if sys.platform != "linux":
        return "The overlay back end needs Linux." + " WSL 2 has it." * (sys.platform == "win32")
    program = find_program("bwrap")
    if not program:
        return _INSTALL
    mounts = Mounts()
    for mount_root in project.mount_roots:
        if inside := mounts.inside(mount_root):
            return f"The overlay back end cannot cover a folder with a mount inside, such as {inside[0]}."
        status = status_of(mount_root)
        if not status or (status.st_uid, status.st_gid) != (os.getuid(), os.getgid()):
            return f"The overlay back end needs {mount_root} to belong to you and to your primary group."
    failure = "no folder outside the workspace can hold an overlay's writes"
    for scratch in scratches(scratch_places(project.mount_roots)):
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


def _copy(project: Project, settings: Settings, advice: str) -> Opened:
    """The copy back end, inside the system's confinement if that passes its trial."""
    scratch = next(scratches(scratch_places(project.mount_roots)), None)
    if not scratch:
        raise GalleyError("No folder outside the workspace can hold a copy of it. Open a smaller folder.")
    try:
        found = "" if settings.confinement == "none" else _proven(project, scratch)
        if isinstance(found, str):
            capabilities = Capabilities("copy", "none", advice=f"{found} {advice}".strip())
            return Opened(capabilities, project, scratch, CopyBackend(project, scratch), Unconfined())
        capabilities = replace(_OVERLAY, name="copy", confinement=found[0], advice=advice)
        return Opened(capabilities, project, scratch, CopyBackend(project, scratch, confined=True), found[1])
    except BaseException:
        scratch.close()
        raise


def _candidate() -> tuple[ConfinementName, Confinement] | str:
    if sys.platform == "darwin":
        return "seatbelt", Seatbelt()
    if sys.platform == "win32":
        return "Nothing confines commands on Windows."
    landlock = find_landlock()
    return landlock if isinstance(landlock, str) else ("landlock", landlock)


def _proven(project: Project, scratch: Scratch) -> tuple[ConfinementName, Confinement] | str:
    """The system's confinement for a copy, or why there is none."""
    if isinstance(found := _candidate(), str):
        return found
    if is_within(scratch.path, SHARED_MEMORY):
        return f"The only room for a copy is in {SHARED_MEMORY}, which every command can write to."
    with contextlib.closing(short_scratch(project.mount_roots)) as folder:
        failure = trial_failure(found[1], folder.path)
    return f"{found[0].capitalize()} failed its trial: {failure}." if failure else found


def ubuntu_commands() -> tuple[str, ...]:
    """What enables the overlay back end where AppArmor restricts user namespaces; nothing elsewhere."""
    return _UBUNTU if text_of(APPARMOR_RESTRICTION).strip() == "1" else ()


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
