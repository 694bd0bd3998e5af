"""Runs at the start of every Python in the copy, so that editable installs resolve to the draft.

An environment outside the project is not copied, and its editable installs name the real files. This file is
run by the project's Python, of whatever version, and so keeps to old syntax and to modules that are loaded.
"""

import os
import sys


def _relocate(path: str) -> str:
    folders = os.environ.get("GALLEY_COPIES", "").split("\n")
    real = os.path.realpath(path) if os.path.isabs(path) else ""
    for index in range(1, len(folders), 2):
        original, copy = folders[index - 1 : index + 1]
        if (real + os.sep).startswith(original + os.sep):
            return copy + real[len(original) :]
    return path


class _Relocated:
    """Stands in for the finder of an editable install, which maps names to files by a table of its own."""

    def __init__(self, finder: object) -> None:
        self._finder = finder

    def __getattr__(self, name: str) -> object:
        return getattr(self._finder, name)

    def find_spec(self, *arguments: object, **options: object) -> object:
        spec = self._finder.find_spec(*arguments, **options)  # type: ignore[attr-defined]
        if spec is None or not spec.has_location or _relocate(spec.origin) == spec.origin:
            return spec
        from importlib.util import spec_from_file_location

        origin = _relocate(spec.origin)
        return spec_from_file_location(spec.name, origin) if os.path.exists(origin) else None


def _start() -> None:
    here = os.path.dirname(__file__)
    sys.path[:] = [_relocate(entry) for entry in sys.path if entry != here]
    for index, finder in enumerate(sys.meta_path):
        if "editable" in str(getattr(finder, "__module__", "")).lower():
            sys.meta_path[index] = _Relocated(finder)  # type: ignore[call-overload]
    # This module hides the environment's own of the same name, if there is one.
    own = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = own


if __name__ == "sitecustomize":
    _start()
