"""Galley's own folders, outside any workspace."""

import os
from pathlib import Path

import platformdirs

SCRATCH = ".galley"
"""The one folder inside a workspace that Galley writes unasked: documents for editors without a plugin."""


def home_folder() -> str:
    return os.path.realpath(Path.home())


def config_folder() -> Path:
    return platformdirs.user_config_path("galley", appauthor=False)


def state_folder() -> Path:
    """Session logs, memory and trust."""
    return platformdirs.user_state_path("galley", appauthor=False)


def cache_folder() -> Path:
    """Files that can be made again, such as the sandbox's scratch space."""
    return platformdirs.user_cache_path("galley", appauthor=False)


def make_private(folder: Path) -> Path:
    """Create `folder` and its missing parents so that only the user can enter them."""
    for missing in reversed([each for each in (folder, *folder.parents) if not each.exists()]):
        missing.mkdir(mode=0o700, exist_ok=True)
    return folder
