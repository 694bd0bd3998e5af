"""Git commands whose effect on the files must not become a proposal.

What a command writes to `.git` is gone when it ends, while its writes to the files join the draft. After a
checkout of another commit, those writes would undo the newer commits. Git's own logs tell what happened, also
when a script ran git.
"""

import os
import re
from pathlib import Path

from galley.sandbox.files.backend import Backend
from galley.workspace.git import Repository

STASH_ADVICE = (
    "A stash does not last beyond its command, so stash and pop in one: `git stash; pytest; git stash pop`."
)
_CHECKOUT = (
    "it checked out another commit, and its files would undo the commits in between. The branch is as it was. "
    "To look at another one, use `git show BRANCH:PATH` or `git diff BRANCH`. To run it, check out and return "
    "in one command, or use `git worktree add --detach $(mktemp -d) BRANCH`."
)
_USERS_STASH = (
    f"it took a stash of the user's own. {STASH_ADVICE} To use theirs, name it: `git stash apply 0`."
)
_MOVES_HEAD = re.compile(r"(checkout|reset|rebase)\b")
_STASH = re.compile(r"\bgit\b[^;&|\n]*? stash\b([^;&|\n]*)")


def reason_to_hold_back(line: str, repository: Repository, backend: Backend) -> str:
    """Why the command's writes in this repository must not join the draft; empty if they may."""

    def versions(name: str) -> tuple[str, str]:
        real = repository.path_of(name)
        return _log(real), _log(backend.git_file(repository, name) or real)

    before, after = versions("logs/HEAD")
    written = after.removeprefix(before)
    entries = re.findall(r"^(\w+) (\w+) .*?\t(.*)", written, re.MULTILINE)
    moved = any(old != new and _MOVES_HEAD.match(message) for old, new, message in entries)
    if moved and entries[0][0] != entries[-1][1]:
        return _CHECKOUT
    before, after = versions("logs/refs/stash")
    is_popped = after.count("\n") < before.count("\n")
    # `apply`, and a `pop` that meets a conflict, leave the log alone.
    first = _STASH.search(line)
    takes_latest = first and re.fullmatch(r"\s+(pop|apply)(\s+(-\S+|\d?>\S+))*\s*", first[1])
    return _USERS_STASH if before and (is_popped or takes_latest) else ""


def _log(path: str) -> str:
    return Path(path).read_bytes().decode(errors="replace") if os.path.isfile(path) else ""
