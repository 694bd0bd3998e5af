"""The parameters of `initialize`. Only what Galley uses is read, so that nothing else in them can fail the start."""

from pathlib import Path
from typing import Any, get_args

from msgspec import Struct

from galley.text.positions import Encoding


class Folder(Struct):
    uri: str


class ClientInfo(Struct):
    name: str


class Introduction(Struct, rename="camel"):
    capabilities: Any = None
    process_id: int | None = None
    client_info: ClientInfo | None = None
    workspace_folders: list[Folder] | None = None
    root_uri: str | None = None
    root_path: str | None = None
    initialization_options: Any = None

    def capability(self, dotted: str) -> Any:
        """None if it is missing, also where Lua or Emacs Lisp wrote an empty object as a list."""
        value = self.capabilities
        for key in dotted.split("."):
            value = value.get(key) if isinstance(value, dict) else None
        return value

    @property
    def encoding(self) -> Encoding:
        offered = self.capability("general.positionEncodings") or ()
        return next((each for each in offered if each in get_args(Encoding)), "utf-16")

    @property
    def folder_uris(self) -> list[str]:
        if self.workspace_folders:
            return [folder.uri for folder in self.workspace_folders]
        if self.root_uri:
            return [self.root_uri]
        return [Path(self.root_path).absolute().as_uri()] if self.root_path else []
