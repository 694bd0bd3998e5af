"""Which hunks could widen access or run code unasked, and so are applied only when named."""

import itertools
import os
import re
from pathlib import Path, PurePath

from galley.changes import File
from galley.workspace.folders import config_folder
from galley.workspace.policy import PathPolicy, is_within

PROJECT_SETTINGS = "galley.toml"

_RUN_UNASKED = frozenset({
    PROJECT_SETTINGS,
    # Editors
    ".vscode", ".devcontainer", ".devcontainer.json", ".idea", ".zed", ".helix", ".nvim.lua", ".nvimrc", ".exrc",
    ".vimrc", ".lazy.lua", ".dir-locals.el", ".dir-locals-2.el",
    # Shells
    ".envrc", "mise.toml", ".mise.toml", ".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile",
    # Git hooks
    ".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", ".gitconfig",
    # Other agents' hooks and servers
    ".claude", ".cursor", ".mcp.json",
})  # fmt: skip


class Sensitivity:
    def __init__(self, policy: PathPolicy) -> None:
        self._policy = policy
        self._places = [os.path.realpath(config_folder())]
        for root in policy.roots:
            self._places += _hook_folders(root)
            # A link can give one of these names to a file that is called anything.
            named = (os.path.join(root, name) for name in _RUN_UNASKED)
            self._places += [os.path.realpath(path) for path in named if os.path.islink(path)]

    def covers(self, path: str, content: File | None) -> bool:
        root = self._policy.root_of(path) or ""
        names = [name.lower().rstrip(". ") for name in PurePath(path[len(root) :]).parts]
        return (
            any(name in _RUN_UNASKED or name.endswith(".code-workspace") for name in names)
            or any(is_within(path, place) for place in self._places)
            or (content is not None and content.is_link and self._leaves(path, content.text))
        )

    def _leaves(self, link: str, target: str) -> bool:
        """Whether a link may lead out of the workspace, or to a secret."""
        # Where `..` follows a name, its meaning depends on links that the same draft may add.
        steps = PurePath(target).parts
        climbs_late = any(step == ".." != before for before, step in itertools.pairwise(steps))
        real = os.path.realpath(os.path.join(os.path.dirname(link), target))
        return climbs_late or self._policy.refusal(real) is not None


def _hook_folders(root: str) -> list[str]:
    try:
        config = Path(root, ".git", "config").read_text("utf-8", "replace")
    except OSError:
        return []
    folders = re.findall(r'(?im)^\s*hookspath\s*=\s*"?([^"\r\n]+)', config)
    return [os.path.realpath(os.path.join(root, folder.strip())) for folder in folders]
