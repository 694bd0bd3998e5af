"""What a confined command under `copy` has outside the project: a home folder, a temporary folder and a policy."""

import contextlib
import os
import sys
from collections.abc import Mapping
from dataclasses import replace

from galley.sandbox.confine.hidden import HiddenPaths
from galley.sandbox.confine.policy import Policy
from galley.sandbox.masks import tool_settings
from galley.sandbox.project import Project
from galley.sandbox.scratch import (
    Scratch,
    is_folder,
    make_folders,
    remove,
    scratch_places,
    short_scratch,
    unlock,
)
from galley.workspace.environ import environ
from galley.workspace.folders import config_folder, home_folder
from galley.workspace.policy import folders_above, is_within

# Tools fail if they cannot write to these. Each is empty at first.
_CACHES = (
    ".npm", ".ccache", ".bun/install/cache", ".yarn/berry/cache", ".local/share/pnpm/store", ".local/state",
    "Library/pnpm/store", ".config/go/telemetry",
    *(
        f"{folder}/{name}"
        for folder in (".cache", "Library/Caches")
        for name in ("pip", "uv", "pypoetry/cache", "go-build", "golangci-lint", "ccache", "sccache", "zig", "deno",
                     "yarn", "Yarn", "pnpm", "node-gyp", "composer", "fontconfig", "matplotlib")
    ),
)  # fmt: skip
_FOLDER_VARIABLES = ("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")
_CACHE_VARIABLES = (
    *("XDG_CACHE_HOME", "XDG_RUNTIME_DIR", "GOCACHE", "CCACHE_DIR"),
    *("UV_CACHE_DIR", "PIP_CACHE_DIR", "npm_config_cache"),
)


class Surroundings:
    """Landlock and Seatbelt cannot lay a writable layer over the home folder, so commands get another one.

    It has links to all that is in the real one, which stays read-only. But the project's place in it leads to the
    copy, credential files are missing, and caches are new folders. So `~/.cache` is a folder there, with a link
    `ms-playwright` and room for a new `pip`.
    """

    def __init__(self, project: Project, scratch: Scratch, copies: Mapping[str, str]) -> None:
        """`copies` maps each real root to its copy."""
        self._project = project
        self._scratch = scratch
        self._copies = copies
        self._real_home = home_folder()
        self._places = scratch_places(project.mount_roots)
        self._hidden = HiddenPaths(project, lambda path: any(is_within(path, each) for each in self._places))
        self._temporary = short_scratch(project.mount_roots)
        self._stand_ins: list[str] = []
        """The files such as ~/.npmrc that are here without their credentials."""
        self.home = scratch.new("home")
        self.real_paths = {self.home: self._real_home}
        self.folders = (self.home, self._temporary.path)
        """Where commands can write outside the copy."""

    def variables(self, variables: Mapping[str, str]) -> dict[str, str]:
        """A command's variables, with the folders that it writes to moved here."""
        moved = {"HOME": self.home, **dict.fromkeys(("TMPDIR", "TMP", "TEMP"), self._temporary.path)}
        for name in variables.keys() & {*_FOLDER_VARIABLES, *_CACHE_VARIABLES}:
            real = os.path.realpath(variables[name])
            if name in _FOLDER_VARIABLES and is_within(real, self._real_home):
                moved[name] = self._private(real)
            elif name in _CACHE_VARIABLES:
                make_folders(self.home, folder := os.path.join(self.home, ".galley", name))
                moved[name] = folder
        # Java reads neither HOME nor TMPDIR, and Seatbelt's localhost lacks the IPv6 form of 127.0.0.1.
        java = [f"'-Duser.home={self.home}'", f"'-Djava.io.tmpdir={self._temporary.path}'"]
        java += ["-Djava.net.preferIPv4Stack=true"] * (sys.platform == "darwin")
        moved["JAVA_TOOL_OPTIONS"] = " ".join([*java, variables.get("JAVA_TOOL_OPTIONS", "")]).strip()
        return {**variables, **moved}

    def limit(self, policy: Policy) -> Policy:
        """Add what lies outside the copy to a command's policy."""
        project = self._project
        self._hidden.refresh()
        secrets = [path for path in self._hidden.secrets() if not project.contains(path)]
        self._link_home(secrets)
        # The copy borrows git's objects. Under /run are sockets and containers' secrets, but also the resolver.
        repositories = [project.repository_at(top) for top in project.repositories]
        readable = [os.path.join(each.common, "objects") for each in repositories]
        readable += [os.path.realpath("/etc/resolv.conf"), os.path.realpath(config_folder() / "skills")]
        readable += [
            each
            for each in map(os.path.realpath, os.get_exec_path(environ()))
            if each.startswith("/run/media/")
        ]
        hidden = [*secrets, *project.mount_roots, *self._places, "/run"]
        return replace(
            policy,
            writable=(*policy.writable, *self.folders),
            readable=(
                *policy.readable,
                *(path for path in readable if not any(is_within(each, path) for each in secrets)),
            ),
            hidden=tuple(hidden),
        )

    def close(self) -> None:
        self._hidden.close()
        self._temporary.sweep()
        self._temporary.close()

    def _private(self, path: str) -> str:
        return self.home + path[len(self._real_home) :]

    def _link_home(self, secrets: list[str]) -> None:
        """Bring the links up to date. What a command has put in a link's place stays."""
        real = self._real_home
        unlinked = {os.path.join(real, name) for name in _CACHES}
        unlinked.update(
            path for path in (*secrets, *self._places) if path.startswith(os.path.join(real, "."))
        )
        roots = {path: copy for path, copy in self._copies.items() if is_within(path, real)}
        above = {folder for path in (*unlinked, *roots) for folder in folders_above(path)}
        unlock(self.home)
        for path in self._stand_ins:
            remove(path)
        for folder in sorted(each for each in above if is_within(each, real) and os.path.isdir(each)):
            make_folders(self._scratch.path, self._private(folder))
            unlock(self._private(folder))
            with contextlib.suppress(PermissionError):
                for path in (os.path.join(folder, name) for name in os.listdir(folder)):
                    link = self._private(path)
                    if path in unlinked:
                        if os.path.islink(link):
                            remove(link)
                    elif not (os.path.lexists(link) or (path in above and is_folder(path))):
                        os.symlink(roots.get(path, path), link)
        self._stand_ins = []
        for path in self._project.policy.secrets.places:
            is_withheld = os.path.dirname(path) == real and os.path.realpath(path) in secrets
            if is_withheld and (settings := tool_settings(path)):
                remove(private := self._private(path))
                with open(private, "xb") as stream:
                    stream.write(settings.to_bytes())
                self._stand_ins.append(private)
