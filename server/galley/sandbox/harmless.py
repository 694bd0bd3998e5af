"""The few commands that need no question where nothing confines. They run no project code, and only list names."""

import os
import re
from collections.abc import Callable, Collection

from galley.sandbox.environment import environment
from galley.sandbox.shell import shell
from galley.workspace.git import ask_git, has_repository

_PATH = r"(?![/-]|\S*\.\.)[\w.*@+/-]+"
# Each command, and what its arguments may be. None prints a file, since a link could lead to a secret.
_ARGUMENTS = {
    "ls": rf"-[1AFRSadhlprt]+|{_PATH}",
    "pwd": "-P",
    "uname": "-[amrs]+",
    "head": r"-(n ?)?\d+",
    "tail": r"-(n ?)?\d+",
    "wc": "-[clw]+",
    "git status": "-[sb]+|--(short|branch|porcelain)",
    "git log": r"--(oneline|decorate|graph)|-(n ?)?\d+",
    "git branch": "-[arv]+|--show-current",
    "git ls-files": r"\w[\w/-]*",
}
_COMMAND = "|".join(f"{name}( +({arguments}))*" for name, arguments in _ARGUMENTS.items())
_ONE = re.compile(rf" *({_COMMAND})( +2>(&1|/dev/null))? *", re.ASCII)
# A repository's own settings can name programs for git to run. These do not, or only for other commands.
_INERT_SETTING = re.compile(
    r"core\.(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    r"|eol|longpaths|hookspath)|(user|branch|pull|push|lfs)\..*|remote\..*\.(url|pushurl|fetch|gh-resolved)"
)


def is_listed(line: str) -> bool:
    """Whether a line only joins commands from the list. Such a line runs with `system_variables`."""
    parts = re.split(r"&&|\|\|?|;", line)
    return len(line) <= 500 and shell()[-1] == "-c" and all(map(_ONE.fullmatch, parts))


def is_harmless(line: str, folder: str, roots: Collection[str]) -> bool:
    """Whether a line may run unasked in this folder. It blocks."""
    # Below a root, the draft could pose as a repository, with settings of its own.
    return is_listed(line) and (not re.search(r"\bgit ", line) or (folder in roots and _is_git_inert(folder)))


def system_variables(is_in_project: Callable[[str], bool]) -> dict[str, str]:
    """Variables that lead to no file of the draft, which might have a program called `ls`."""
    folders = [each for each in os.get_exec_path() if os.path.isabs(each)]
    path = os.pathsep.join(each for each in folders if not is_in_project(os.path.realpath(each)))
    return environment() | {"PATH": path or os.defpath}


def _is_git_inert(top: str) -> bool:
    """Whether git, started in this folder, runs no program that the project chose."""
    names = ask_git(top, "config", "--local", "--list", "--name-only", "-z") if has_repository(top) else []
    if not (names and all(map(_INERT_SETTING.fullmatch, names))):
        return False
    # Git would also start in each submodule, which has settings of its own.
    return not any(row.startswith("160000") for row in ask_git(top, "ls-files", "-sz"))
