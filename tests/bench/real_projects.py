"""Other people's projects, set up as their developers would have them. They are made once, under .tools/bench."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path
from typing import NamedTuple

from tests.bench.trees import FOLDER, git

PIP = [sys.executable, "-m", "pip", "--quiet"]
PYTEST = "pytest -q --color=no"
GO_TEST = "go test -count=1 -v ./... | grep -oE -- '--- (PASS|FAIL|SKIP)' | sort | uniq -c"


class RealProject(NamedTuple):
    kind: str
    source: str
    check: str
    needs: str = ""
    """The packages that its tests need."""


def _python(source, needs="", options=""):
    return RealProject("Python", source, f"{PYTEST} {options}".strip(), f"pytest<9 {needs}")


# Left out are the tests that use the internet (PyJWT), race with a pager (Click), or fail as root (python-dotenv).
PROJECTS = {
    "python-dotenv": _python(
        "python-dotenv==1.1.1",
        "click sh",
        "--ignore tests/test_ipython.py -k 'not (permission or unauthorized)'",
    ),
    "pyjwt": _python("pyjwt==2.10.1", "cryptography", "-k 'not sslcontext'"),
    "itsdangerous": _python("itsdangerous==2.2.0", "freezegun"),
    "click": _python("click==8.2.1", options="-k 'not via_pager'"),
    "flask": _python("flask==3.1.2", "python-dotenv asgiref"),
    "platformdirs": _python("platformdirs==4.3.8", "appdirs pytest-mock"),
    "toolz": _python("toolz==1.0.0", options="toolz"),
    "cachetools": _python("cachetools==6.1.0"),
    "h11": _python("h11==0.16.0"),
    "minimist": RealProject("Node", "minimist@1.2.8", "tape 'test/**/*.js'", "tape@5"),
    "traverse": RealProject("Node", "traverse@0.6.7", "tape test/*.js", "tape@5"),
    "fastq": RealProject("Node", "fastq@1.19.1", "tape test/test.js test/promise.js", "tape@5"),
    "fast-json-stable-stringify": RealProject(
        "Node", "fast-json-stable-stringify@2.1.0", "tape test/*.js", "tape@5"
    ),
    "uuid": RealProject("Go", "golang-github-google-uuid-dev", GO_TEST),
    "godotenv": RealProject("Go", "golang-github-joho-godotenv-dev", GO_TEST),
}


def _run(*argv, cwd):
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def _unpack(download, root):
    """`download` leaves one archive, which holds one folder, in its working directory."""
    with tempfile.TemporaryDirectory(dir=root.parent) as folder:
        _run(*download, cwd=folder)
        with tarfile.open(next(Path(folder).iterdir())) as archive:
            archive.extractall(folder, filter="data")
        next(each for each in Path(folder).iterdir() if each.is_dir()).rename(root)


def _commit(root):
    for arguments in (["init"], ["add", "--all", "--force"], ["commit", "--message", "base"]):
        git(root, *arguments)


def _download(source):
    """The command that fetches `name==1.0` with pip, or `name@1.0` with npm."""
    name, is_python, _ = source.partition("==")
    return (
        [*PIP, "download", "--no-deps", "--no-binary", name, source] if is_python else ["npm", "pack", source]
    )


def release(source):
    """A release's files as they are, with nothing installed."""
    root = FOLDER / "releases" / source
    if not root.exists():
        os.makedirs(root.parent, exist_ok=True)
        _unpack(_download(source), root)
        git(root, "init")
    return root


def _make_python(project, root):
    _unpack(_download(project.source), root)
    _commit(root)
    _run(sys.executable, "-m", "venv", "--without-pip", ".venv", cwd=root)
    _run(
        *PIP,
        "--python",
        ".venv",
        "install",
        "--no-compile",
        "--editable",
        ".",
        *project.needs.split(),
        cwd=root,
    )


def _make_node(project, root):
    _unpack(_download(project.source), root)
    # Its linters and release tools would take minutes to install.
    manifest = json.loads((root / "package.json").read_text())
    (root / "package.json").write_text(json.dumps(manifest | {"devDependencies": {}}, indent=2))
    _commit(root)
    _run(
        "npm",
        "install",
        "--no-save",
        "--no-package-lock",
        "--ignore-scripts",
        *project.needs.split(),
        cwd=root,
    )


def _make_go(project, root):
    """From Debian's packages, which hold a module's source with its tests."""
    with tempfile.TemporaryDirectory(dir=root.parent) as folder:
        _run("apt-get", "download", project.source, cwd=folder)
        _run("dpkg-deb", "--extract", next(Path(folder).glob("*.deb")), ".", cwd=folder)
        shutil.copytree(next(Path(folder).rglob("go.mod")).parent, root)
    _commit(root)


def real_project(name):
    root, project = FOLDER / "suites" / name, PROJECTS[name]
    if not (root / ".git" / "refs" / "tags" / "base").exists():
        shutil.rmtree(root, ignore_errors=True)
        os.makedirs(root.parent, exist_ok=True)
        {"Python": _make_python, "Node": _make_node, "Go": _make_go}[project.kind](project, root)
        git(root, "tag", "base")
    # A project with no settings for pytest would find Galley's.
    (root.parent / "pytest.ini").touch()
    return root
