"""A task that adds a dependency from a local file, with real pip or npm, for every front's test of set-up."""

import io
import json
import shlex
import subprocess
import sys
import tarfile
import zipfile
from dataclasses import dataclass

from galley.scripted.replies import call, reply
from tests.support.files import write_tree
from tests.support.programs import require


@dataclass
class Dependency:
    root: object
    install: str
    check: str
    edit: object

    @property
    def turns(self):
        return reply(call("run_shell", command=self.install), self.edit), "Added the dependency."

    def passes(self):
        """Whether the project's tests pass in a plain shell."""
        return subprocess.run(["bash", "-c", self.check], cwd=self.root, capture_output=True).returncode == 0


def with_pip(root):
    files = {
        "tinydep.py": "ANSWER = 42\n",
        "tinydep-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: tinydep\nVersion: 1.0\n",
        "tinydep-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "tinydep-1.0.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(wheel := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    project = {
        ".gitignore": ".venv/\n",
        "wheels/tinydep-1.0-py3-none-any.whl": wheel.getvalue(),
        "answer.py": "ANSWER = 42\n",
        "test_answer.py": "from answer import ANSWER\n\nassert ANSWER == 42\n",
    }
    subprocess.run(
        [sys.executable, "-m", "venv", "--without-pip", write_tree(root, project) / ".venv"], check=True
    )
    install = f"{shlex.quote(sys.executable)} -m pip --python .venv install --no-index -f wheels tinydep"
    edit = call(
        "edit_file",
        path="answer.py",
        edits=[{"old": "ANSWER = 42", "new": "import tinydep\n\nANSWER = tinydep.ANSWER"}],
    )
    return Dependency(root, install, ".venv/bin/python test_answer.py", edit)


def with_npm(root):
    require("npm")
    files = {
        "package.json": '{"name": "tinydep", "version": "1.0.0"}',
        "index.js": "module.exports = 42;\n",
        "index.d.ts": "export const answer: number;\n",
    }
    with tarfile.open(fileobj=(package := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(f"package/{name}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    manifest = {"name": "app", "version": "1.0.0", "scripts": {"test": "node test.js"}}
    project = {
        ".gitignore": "node_modules/\n",
        "vendor/tinydep.tgz": package.getvalue(),
        "package.json": json.dumps(manifest, indent=2) + "\n",
        "answer.js": "module.exports = 42;\n",
        "test.js": "require('assert').equal(require('./answer'), 42);\n",
    }
    write_tree(root, project)
    install = "npm install --offline --no-audit --no-fund --no-update-notifier ./vendor/tinydep.tgz"
    edit = call("edit_file", path="answer.js", edits=[{"old": "42", "new": "require('tinydep')"}])
    return Dependency(root, install, "npm test --no-update-notifier", edit)
