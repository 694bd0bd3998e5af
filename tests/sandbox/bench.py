"""A sandbox on a small project, with a draft that takes each command's writes."""

import os
import subprocess
from pathlib import Path

from galley.changes import File
from galley.errors import UsageError
from galley.sandbox.confine.landlock import Landlock
from galley.sandbox.sandbox import Sandbox
from galley.sandbox.types import Command
from galley.settings import Settings
from galley.workspace.mounts import Mounts
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace
from tests.support.files import write_tree
from tests.support.programs import require, unavailable

OLD_BUBBLEWRAP = """#!/bin/sh
for word; do
    case $word in --overlay*) echo "bwrap: Unknown option $word" >&2; exit 1;; --) break;; esac
done
exec {program} "$@"
"""
GIT = "git -c user.name=Test -c user.email=test@example.com -c protocol.file.allow=always"


def choose(way, monkeypatch, tmp_path_factory):
    """Make the machine one on which commands go this way, and give the settings for it."""
    if way.startswith("old bubblewrap"):
        script = OLD_BUBBLEWRAP.format(program=require("bwrap"))
        folder = write_tree(tmp_path_factory.mktemp("bin"), {"bwrap": script})
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    if way.startswith("polled"):
        # As on a network drive, on macOS and on Windows.
        monkeypatch.setattr(Mounts, "is_local", lambda self, path: False)
    if way.startswith("ABI 4"):
        monkeypatch.setattr("galley.sandbox.probe.find_landlock", lambda: Landlock(4))
    if not way.endswith("copy"):
        return {"sandbox": "overlay"}
    return {"sandbox": "copy", "confinement": "none" if way.startswith(("polled", "unconfined")) else "auto"}


def for_real(folder, line):
    """What the user would type, outside any sandbox."""
    line = line.replace("git ", f"{GIT} ")
    done = subprocess.run(["bash", "-ec", line], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def commit_all(folder):
    require("git")
    for_real(folder, "git init -q; git add -A; git commit -qm First")


class Bench:
    def __init__(self, roots, **settings):
        self.settings = Settings(**settings)
        policy = PathPolicy(roots, self.settings.secret_paths)
        self.root = Path(policy.roots[0])
        self.workspace = Workspace(policy)
        self.sandbox = Sandbox(self.workspace, self.settings)
        self.snapshot = {}
        self.streamed = []
        self.on_output = self.streamed.append

    async def require_backend(self):
        try:
            capabilities = await self.sandbox.capabilities()
        except UsageError as error:
            unavailable(str(error))
        if self.settings.confinement == "auto" and not capabilities.confined:
            unavailable(capabilities.advice)

    def draft(self, files):
        for name, text in files.items():
            self.snapshot[str(self.root / name)] = File(text) if isinstance(text, str) else text

    async def run(self, line, *, timeout=60, access="draft", cwd="."):
        command = Command(line, str(self.root / cwd), timeout, access)
        result = await self.sandbox.run(command, dict(self.snapshot), self.on_output)
        if not result.held_back:
            self.snapshot |= {write.path: write.after for write in result.writes}
        return result

    async def output(self, line, **options):
        result = await self.run(line, **options)
        assert result.exit_code == 0, result.tail
        return result.tail

    def names(self, paths):
        return sorted(os.path.relpath(path, self.root) for path in paths)

    def written(self, result):
        """The new text of each file, by its name."""
        return {
            os.path.relpath(write.path, self.root): write.after and write.after.text
            for write in result.writes
        }
