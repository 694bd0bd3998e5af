"""Filters out false errors about files that exist only in the draft.

Most servers look for an imported file on the disk alone, and so report a new file as missing.
"""

import os
import re
from collections.abc import Mapping, Sequence

from galley.intel.lsp_types import Diagnostic
from galley.intel.snapshot import Snapshot

_UNRESOLVED = re.compile(
    r"resolve|unknown import|has no (member|attribute)|not a known attribute|find module|not found|could not import",
    re.IGNORECASE,
)
_LOST_TYPE = re.compile(r"implicitly has|of type 'unknown'|Unused '@ts-expect-error'")
_QUOTED = re.compile(r"""[`'"]([^`'"\s]+)[`'"]""")


class FalseErrorFilter:
    def __init__(self, snapshot: Snapshot) -> None:
        policy = snapshot.view.workspace.policy
        self._files = {path for path, file in snapshot.overlay.items() if file and not os.path.lexists(path)}
        folders = {
            each for path in self._files for each in policy.folders_above(path) if not os.path.isdir(each)
        }
        # A folder becomes a module by a file such as `__init__.py` or `index.ts`.
        folders.update(os.path.dirname(path) for path in self._files if _stem(path) in ("__init__", "index"))
        self._has_failed_import = False
        self._names = {_stem(path) for path in self._files | folders}

    def apply(self, errors: Mapping[str, Sequence[Diagnostic]]) -> dict[str, list[Diagnostic]]:
        """Drop the false errors. After a failed import, that includes errors about the types it would bring."""
        kept = {
            path: [each for each in errors[path] if not self._explains(each.message, path)] for path in errors
        }
        self._has_failed_import |= any(len(kept[path]) < len(errors[path]) for path in errors)
        if not self._has_failed_import:
            return kept
        return {path: [each for each in kept[path] if not _LOST_TYPE.search(each.message)] for path in kept}

    def _explains(self, message: str, path: str) -> bool:
        """Whether this error in `path` says only that something which the draft creates is missing."""
        headline = message.partition("\n")[0]
        if not (self._files and _UNRESOLVED.search(headline)):
            return False
        for quoted in _QUOTED.findall(headline):
            is_relative_module = quoted.startswith(".") and "/" not in quoted
            if is_relative_module and path in self._files:
                return True
            if _stem(quoted) in self._names or quoted.rpartition(".")[2] in self._names:
                return True
        return False


def _stem(path: str) -> str:
    name = os.path.basename(path)
    return name.partition(".")[0] if "/" in path or os.sep in path or name.endswith((".h", ".hpp")) else name
