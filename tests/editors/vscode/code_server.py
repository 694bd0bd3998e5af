"""Real VS Code with the built package installed, under a scratch home."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import psutil

from tests.support.files import write_tree
from tests.support.programs import require, unavailable

PACKAGE = Path(__file__).parents[3] / "client_vscode" / "galley.vsix"

SETTINGS = {
    "chat.disableAIFeatures": True,
    "editor.autoClosingBrackets": "never",
    "editor.minimap.enabled": False,
    "editor.quickSuggestions": {"other": "off"},
    "extensions.ignoreRecommendations": True,
    "files.autoSave": "off",
    "git.enabled": False,
    "window.autoDetectColorScheme": True,
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.startupEditor": "none",
    "workbench.welcomePage.walkthroughs.openOnInstall": False,
}


class CodeServer:
    def __init__(self, folder, api_url):
        self.folder = folder
        self._program = require("code-server")
        self._bin = folder / "bin"
        self._bin.mkdir()
        (self._bin / "python3").symlink_to(os.path.realpath(sys.executable))
        # The tests decide whether there is a `galley` on PATH. Without uv, the extension installs with pip.
        inherited = [
            entry
            for entry in os.get_exec_path()
            if not any(shutil.which(name, path=entry) for name in ("galley", "uv"))
        ]
        self.environment = {
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            # code-server needs the Node that was installed beside it.
            "PATH": os.pathsep.join([str(self._bin), os.path.dirname(self._program), *inherited]),
            "ANTHROPIC_BASE_URL": api_url,
            "EXTENSIONS_GALLERY": "{}",
            # VS Code would otherwise take its environment from a login shell.
            "VSCODE_CLI": "1",
            # There is no package index here. The bundled wheel borrows this environment's dependencies.
            "PIP_NO_INDEX": "1",
            "PIP_NO_DEPS": "1",
            "PIP_IGNORE_INSTALLED": "1",
            "PYTHONPATH": sysconfig.get_path("purelib"),
        }

    def __enter__(self):
        if not PACKAGE.exists():
            unavailable("client_vscode/galley.vsix is not built; run `make vsix`")
        write_tree(self.folder, {"data/User/settings.json": json.dumps(SETTINGS)})
        self.set_machine_settings({})
        # conda-forge's launcher splits its arguments at spaces, so every path is relative.
        shutil.copy(PACKAGE, self.folder)
        command = [self._program, "--user-data-dir", "data", "--extensions-dir", "extensions"]
        options = {"cwd": self.folder, "env": self.environment, "stdin": subprocess.DEVNULL}
        subprocess.run([*command, "--install-extension", PACKAGE.name], check=True, **options)
        command += ["--bind-addr", "127.0.0.1:0", "--auth", "none", "--disable-telemetry"]
        command += ["--disable-update-check", "--disable-workspace-trust"]
        self._process = psutil.Popen(command, stdout=subprocess.PIPE, text=True, **options)
        for line in self._process.stdout:
            if listening := re.search(r"listening on (http://\S+)", line):
                self.url = listening[1]
                return self
        raise AssertionError("code-server ended before it listened.")

    def __exit__(self, *_):
        processes = [self._process, *self._process.children(recursive=True)]
        for process in processes:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        self._process.wait()
        self._process.stdout.close()

    def put_galley_on_path(self, present):
        """It is a script that waits while there is a gate, and keeps a copy of what the server sends."""
        script, real = self._bin / "galley", Path(sysconfig.get_path("scripts"), "galley")
        script.unlink(missing_ok=True)
        if present:
            wait = f'while [ -e "{self._bin}/gate" ]; do sleep 0.05; done'
            script.write_text(f'#!/bin/bash\n{wait}\nexec "{real}" "$@" > >(exec tee "{self._bin}/sent")\n')
            script.chmod(0o755)

    @contextlib.contextmanager
    def holding_back_galley(self):
        """A server that is started meanwhile begins only when this ends."""
        (self._bin / "gate").touch()
        try:
            yield
        finally:
            (self._bin / "gate").unlink()

    def last_sent(self, method):
        """The parameters of the server's latest message with this method."""
        bodies = re.split(r"Content-Length: \d+\n(?:.+\n)*\n", (self._bin / "sent").read_text())
        return next(json.loads(body)["params"] for body in reversed(bodies) if f'"{method}"' in body)

    def set_machine_settings(self, settings):
        write_tree(self.folder, {"data/Machine/settings.json": json.dumps(settings)})

    def galley_servers(self, root, argument="lsp"):
        """Those that this editor started for that workspace, without their children, which may look alike."""
        found = []
        for process in self._process.children(recursive=True):
            with contextlib.suppress(psutil.NoSuchProcess):
                if (
                    argument in process.cmdline()
                    and process.cwd() == str(root)
                    and process.parent() not in found
                ):
                    found.append(process)
        return found
