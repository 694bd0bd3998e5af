"""Small projects on disk, and their exact state."""

import os
from pathlib import Path


def write_tree(root, files):
    """`files` maps relative paths to text or bytes. A script with a `#!` line is made executable."""
    for name, content in files.items():
        path = Path(root, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        data = content if isinstance(content, bytes) else content.encode()
        path.write_bytes(data)
        if data.startswith(b"#!"):
            path.chmod(0o755)
    return Path(root)


def tree_state(root):
    """Every path under `root` with its mode and its bytes or link target, for before-and-after comparisons."""
    state = {}
    for path in sorted(Path(root).rglob("*")):
        content = os.readlink(path) if path.is_symlink() else path.read_bytes() if path.is_file() else None
        state[path.relative_to(root).as_posix()] = (path.lstat().st_mode, content)
    return state
