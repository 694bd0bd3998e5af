"""The mounts that give a command under `overlay` its view of everything outside the project."""

import os
import stat
import tempfile
from collections.abc import Iterable
from pathlib import Path

from galley.sandbox.confine.hidden import HiddenPaths
from galley.sandbox.confine.policy import Mount, Overlay, emptied, read_only
from galley.sandbox.files.upper import white_out
from galley.sandbox.masks import tool_settings
from galley.sandbox.project import Project
from galley.sandbox.scratch import Scratch, is_folder, make_folders, remove, scratch_places, status_of
from galley.workspace.environ import environ
from galley.workspace.folders import home_folder
from galley.workspace.mounts import Mounts
from galley.workspace.policy import is_within, outermost

_CACHES_IN_HOME = (
    ".cache", ".config", ".local", ".npm", ".yarn", ".bun", ".cargo", ".rustup", ".m2", ".gradle", ".ivy2",
    ".nuget", ".dotnet", ".gem", ".bundle", ".cabal", ".stack", ".ccache", "go",
)  # fmt: skip
_CACHE_VARIABLES = (
    "XDG_CACHE_HOME", "CARGO_HOME", "CARGO_TARGET_DIR", "GOPATH", "GOCACHE", "GOMODCACHE", "GRADLE_USER_HOME",
    "UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache", "CCACHE_DIR",
)  # fmt: skip
# NixOS keeps its programs under /run, and systemd and others the settings of the resolver.
_NEEDED = ("/run/current-system", "/run/opengl-driver", "/etc/resolv.conf")


class Machine:
    """The machine is read-only, but the home folder, caches and temporary folders take writes into an overlay.

    A socket cannot be reached through an overlay. Sockets elsewhere are covered by a mount, as secrets are.
    """

    def __init__(self, project: Project, scratch: Scratch, writable: bool) -> None:
        """Without `writable` no overlay is used, which is for a home folder that cannot bear one."""
        self._project = project
        self._blank = os.path.join(scratch.path, "blank")
        open(self._blank, "w").close()
        home, mounts = home_folder(), Mounts()
        temporary = _folders(["/tmp", "/var/tmp", tempfile.gettempdir()])
        caches = [os.path.join(home, name) for name in _CACHES_IN_HOME]
        caches += [environ().get(name, "") for name in _CACHE_VARIABLES]
        self.overlaid = outermost(
            folder
            for folder in (*temporary, *_folders([home, *caches]))
            # The kernel will not show what a mount inside covers, and so refuses such a folder as a layer.
            if writable and not (mounts.inside(folder) or project.contains(folder))
        )
        self.replaced = [each for each in outermost(temporary) if not self._is_overlaid(each)]
        """Temporary folders that cannot be overlaid. Commands get an empty one in the place of each."""
        self._fixed = [emptied(each) for each in _folders(["/run", *scratch_places(project.mount_roots)])]
        self._covered = [*self.replaced, *(mount.point for mount in self._fixed)]
        programs = [os.path.dirname(each) for each in _folders(os.get_exec_path(environ()))]
        self._fixed += [
            read_only(path)
            for path in outermost(
                {*programs, *_NEEDED, *map(os.path.realpath, _NEEDED), home} - {*self._covered}
            )
            if self._is_covered(path)
            and os.path.exists(path)
            and not (project.contains(path) or path.startswith("/run/user"))
        ]
        self._shown = [mount.point for mount in self._fixed if mount.point not in self._covered]
        # Version managers such as fnm put a link among the user's sockets on the PATH.
        links = {
            each for each in os.get_exec_path(environ()) if each.startswith("/run/user/") and _folders([each])
        }
        self._fixed += [Mount(each, ("--symlink", os.path.realpath(each))) for each in links]
        self._hidden_before: list[str] = []
        self.hidden = HiddenPaths(project, self._is_covered)

    def mounts(self, uppers: Iterable[str], *, live: bool = False) -> list[Mount | Overlay]:
        """`uppers` take the writes, first for `overlaid` and then for `replaced`.

        With `live`, the project is shown as it is, read-only. Otherwise it is the caller's to mount.
        """
        upper_of = dict(zip([*self.overlaid, *self.replaced], uppers, strict=True))
        mounts: list[Mount | Overlay] = [Overlay(each, upper_of[each]) for each in self.overlaid]
        mounts += [Mount(each, ("--bind", upper_of[each])) for each in self.replaced]
        mounts += self._fixed
        mounts += [read_only(mount_root) for mount_root in self._project.mount_roots if live]
        hidden, settings = self.hidden.paths(), self._tool_settings()
        if not live:
            self._show_again(set(self._hidden_before).difference(hidden), upper_of)
            self._hidden_before = hidden
        for path in hidden:
            outer = next((folder for folder in self.overlaid if is_within(path, folder)), None)
            if self._project.contains(path):
                mounts += [self._cover(path)] if live else []
            elif path in settings:
                mounts.append(Mount(path, ("--ro-bind", settings[path])))
            elif outer:
                _hide(upper_of[outer], upper_of[outer] + path[len(outer) :])
            elif not self._is_covered(path) or any(is_within(path, each) for each in self._shown):
                mounts.append(self._cover(path))
        # An earlier command may have left a link on the way to a mount point, which bubblewrap would follow.
        for point in (*self._project.mount_roots, *(mount.point for mount in mounts)):
            for outer, upper in upper_of.items():
                if point != outer and is_within(point, outer):
                    _clear_way(upper, upper + point[len(outer) :])
        return mounts

    def _tool_settings(self) -> dict[str, str]:
        """For each settings file such as ~/.npmrc, a file with all of it but the credentials."""
        found = {}
        for number, place in enumerate(self._project.policy.secrets.places):
            if os.path.isfile(place) and (settings := tool_settings(place)):
                found[os.path.realpath(place)] = copy = f"{self._blank}{number}"
                Path(copy).write_bytes(settings.to_bytes())
        return found

    def _show_again(self, paths: Iterable[str], upper_of: dict[str, str]) -> None:
        """Take away the whiteouts of secrets that have been granted since the last command."""
        for path in paths:
            for outer in (folder for folder in self.overlaid if is_within(path, folder)):
                remove(upper_of[outer] + path[len(outer) :])

    def _cover(self, path: str) -> Mount:
        return emptied(path) if is_folder(path) else Mount(path, ("--ro-bind", self._blank))

    def _is_overlaid(self, path: str) -> bool:
        return self._project.contains(path) or any(is_within(path, folder) for folder in self.overlaid)

    def _is_covered(self, path: str) -> bool:
        return any(is_within(path, folder) for folder in (*self._covered, "/dev"))


def _folders(paths: Iterable[str]) -> list[str]:
    found = (os.path.realpath(path) for path in paths if os.path.isabs(path) and os.path.isdir(path))
    return list(dict.fromkeys(found))


def _hide(upper: str, path: str) -> None:
    make_folders(upper, os.path.dirname(path))
    status = status_of(path)
    if not (status and stat.S_ISCHR(status.st_mode)):
        remove(path)
        white_out(path)


def _clear_way(upper: str, path: str) -> None:
    for name in path[len(upper) :].split("/")[1:]:
        upper = f"{upper}/{name}"
        if not is_folder(upper):
            if os.path.lexists(upper):
                remove(upper)
            return
