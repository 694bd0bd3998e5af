"""A project's own settings files, `galley.toml` and `.mcp.json`, and the user's trust in them."""

import hashlib
import json
import os
import posixpath
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from wcmatch import glob

from galley.draft.sensitive import PROJECT_SETTINGS
from galley.errors import UsageError
from galley.settings import Check, McpServer
from galley.store.consent import Consent, load_consent, save_consent
from galley.workspace.layout import folders_from_top

MCP_SETTINGS = ".mcp.json"
MAX_SETTINGS_BYTES = 1 << 20

_CONSENT_FIELDS = {MCP_SETTINGS: "trusted_mcp", PROJECT_SETTINGS: "trusted"}


@dataclass(frozen=True)
class ProjectFile:
    """One of those files. Trust belongs to its folder, so it holds in every package below."""

    path: Path
    text: str

    @property
    def is_trusted(self) -> bool:
        return bool(
            getattr(load_consent(str(self.path.parent)), _CONSENT_FIELDS[self.path.name]) == self._digest
        )

    def trust(self) -> None:
        consent = load_consent(str(self.path.parent))
        setattr(consent, _CONSENT_FIELDS[self.path.name], self._digest)
        save_consent(str(self.path.parent), consent)

    @property
    def _digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest() if self.text else ""


def project_files(root: str) -> list[ProjectFile]:
    """Those that exist from the repository's top down. The last is the root's `galley.toml`, even if it is missing."""
    paths = [
        Path(folder, name) for folder in folders_from_top(os.path.realpath(root)) for name in _CONSENT_FIELDS
    ]
    *others, own = (ProjectFile(path, read_settings(path)) for path in paths)
    return [*(each for each in others if each.text), own]


def withdraw_consent(root: str) -> None:
    """Forget the trust in this project's files, and every "always" approval."""
    for folder in folders_from_top(os.path.realpath(root)):
        save_consent(folder, Consent())


def read_settings(path: Path) -> str:
    """Empty if there is no such file."""
    try:
        if not path.is_file():
            return ""
        if path.stat().st_size > MAX_SETTINGS_BYTES:
            raise UsageError(f"{path} is over the limit of {MAX_SETTINGS_BYTES >> 20} MB for settings.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8. Save it as UTF-8.") from error


def mcp_layer(file: ProjectFile) -> dict[str, Any]:
    """The settings that a `.mcp.json` stands for. Fields that only other agents use are passed over."""
    try:
        servers = json.loads(file.text)["mcpServers"]
        fields = {
            name: {key: each[key] for key in McpServer.__struct_fields__ if key in each}
            for name, each in servers.items()
        }
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise UsageError(f'{file.path} is not a JSON object with "mcpServers" ({error}).') from error
    return {"mcp_servers": fields}


def seen_from(root: str, folder: Path, values: dict[str, Any]) -> dict[str, Any]:
    """The settings of a file in `folder`, above `root`, with their paths made to mean the same from `root`.

    From `repo/web`, the file `repo/galley.toml` has its checks run in `..`, and its `/keys` is `repo/keys`.
    """
    up, base = Path(os.path.relpath(folder, root)).as_posix(), glob.escape(folder.as_posix())
    if up == ".":
        return values

    def anchored(pattern: str) -> str:
        sign, name = "!" * pattern.startswith("!"), pattern.removeprefix("!").rstrip("/")
        relative = name.removeprefix("./").lstrip("/") if "/" in name else f"**/{name}"
        return pattern if name.startswith("~") else f"{sign}{base}/{relative}"

    def moved(check: str | Check) -> Check:
        check = Check(command=check) if isinstance(check, str) else check
        cwd = Path(os.path.relpath(os.path.join(folder, check.cwd), root)).as_posix()
        paths = (anchored(each if "/" in each or each != "." else "./**") for each in check.paths)
        return replace(check, cwd=cwd, paths=(*map(posixpath.normpath, paths),))

    values = dict(values)
    if "check" in values:
        values["check"] = (*map(moved, values["check"]),)
    if "secret_paths" in values:
        patterns = values["secret_paths"]
        # `/etc/keys` may be meant as an absolute path, and `/keys` cannot be.
        absolute = (each for each in patterns if os.path.isabs(each) and Path(*Path(each).parts[:2]).exists())
        values["secret_paths"] = (*map(anchored, patterns), *absolute)
    if "expose" in values:
        values["expose"] += tuple(
            str(folder / each) for each in values["expose"] if (folder / each).is_file()
        )
    return values
