"""Asking git about a repository. Its settings are untrusted, so only commands that start no other program are used."""

import os
import shutil
import subprocess

ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
"""These lead to another repository than the folder's own."""
# An empty list of protocols keeps a partial clone from fetching what it lacks.
_PASSIVE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}


def ask_git(folder: str, *arguments: str, separator: str = "\0") -> list[str]:
    """Nothing, where git is missing or refuses the repository."""
    git = shutil.which("git")
    if not git:
        return []
    env = {name: value for name, value in os.environ.items() if name not in ELSEWHERE} | _PASSIVE
    argv = [git, "-C", folder, "-c", "core.fsmonitor=", *arguments]
    try:
        done = subprocess.run(argv, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return []
    return os.fsdecode(done.stdout).split(separator)[:-1]
