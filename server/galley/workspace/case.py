"""File systems that ignore case, as macOS's and Windows' do by default.

Galley treats a name as missing unless it is spelled as the folder lists it. So a file has one path, and a rename
that changes only case is a rename like any other.
"""

import contextlib
import os
import unicodedata


def folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()


def listed_name(folder: str, name: str) -> str:
    """`name` as `folder` lists it. It costs one `lstat` where case counts."""
    if name != name.swapcase() and os.path.lexists(os.path.join(folder, name.swapcase())):
        with contextlib.suppress(OSError):
            names = os.listdir(folder)
            if name not in names and os.path.lexists(os.path.join(folder, name)):
                return next((each for each in names if folded(each) == folded(name)), name)
    return name


def is_misspelt(path: str) -> bool:
    """Whether `path` reaches a file only because case is ignored."""
    folder, name = os.path.split(path)
    return unicodedata.normalize("NFC", listed_name(folder, name)) != unicodedata.normalize("NFC", name)


def ignores_case(folder: str) -> bool:
    """It is tried on a name in the folder or, if there is none with a letter, on the folder's own."""
    try:
        names = [name for name in os.listdir(folder) if name != name.swapcase()]
    except OSError:
        names = []
    parent, name = (folder, names[0]) if names else os.path.split(folder)
    return is_misspelt(os.path.join(parent, name.swapcase()))
