"""Facts about the project that a model would otherwise spend a step on: git's state, and how tests are run."""

import os
import re

from galley.errors import GalleyError
from galley.text.display import one_line
from galley.workspace.git import ask_git
from galley.workspace.workspace import Workspace

MAX_CHANGED_FILES = 10

# A file, what it must hold, and the command that this points to. The first that fits is taken.
_TEST_COMMANDS = (
    ("tests/runtests.py", "", "python tests/runtests.py"),
    *((name, "", "python -m pytest -q") for name in ("pytest.ini", "conftest.py", "tests/conftest.py")),
    *(
        (name, "pytest", "python -m pytest -q")
        for name in ("pyproject.toml", "tox.ini", "setup.cfg", "setup.py")
    ),
    ("manage.py", "django", "python manage.py test"),
    ("Cargo.toml", "", "cargo test"),
    ("go.mod", "", "go test ./..."),
    ("pom.xml", "", "mvn -q test"),
    ("gradlew", "", "./gradlew test"),
    ("package.json", r'"test"\s*:\s*"(?!echo)', "npm test"),
    ("Makefile", r"(?m)^test:", "make test"),
)


def usual_test_command(workspace: Workspace) -> str | None:
    """The usual way to run this project's tests, guessed from the files at its root."""
    for name, pattern, command in _TEST_COMMANDS:
        try:
            file = workspace.read(workspace.policy.resolve(name))
        except GalleyError:
            continue
        if file and re.search(pattern, file.text):
            return command
    return None


def git_summary(workspace: Workspace) -> str:
    """The branch and the uncommitted files, in one line. Empty outside a repository."""
    root = workspace.policy.roots[0]
    # `git status` runs the repository's filters on changed files, and those are untrusted programs.
    keys = ask_git(
        root, "config", "-z", "--name-only", "--get-regexp", r"^filter\..*\.(clean|process|required)$"
    )
    if any("=" in key for key in keys):
        return ""
    disabled = [word for key in keys for word in ("-c", f"{key}=")]
    status = ("status", "--porcelain", "-z", "--branch", "--no-renames", "--no-ahead-behind")
    entries = ask_git(root, *disabled, *status, "--ignore-submodules=all", "--", ".")
    if not entries:
        return ""
    is_secret = workspace.policy.secrets.covers
    changed = [each.strip() for each in entries[1:] if not is_secret(os.path.join(root, each[3:]))]
    more = f" and {len(changed) - MAX_CHANGED_FILES:,} more" if len(changed) > MAX_CHANGED_FILES else ""
    files = ", ".join(changed[:MAX_CHANGED_FILES]) + more or "clean"
    return one_line(f"Git: {entries[0][3:].partition('...')[0]}; {files}", 800)
