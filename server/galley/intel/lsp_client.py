"""The LSP client for one running server: it opens documents there and collects their diagnostics."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec import Raw
from msgspec.json import decode

from galley.intel import lsp_types
from galley.intel.catalog import Profile
from galley.intel.grammars import extension_of, language_of
from galley.intel.json_rpc import JsonRpc, RefusalError, ServerError

QUIET_SECONDS = 0.3
"""Diagnostics that carry no version count as final once the server has been silent for this long.

So do clangd's, which may first judge a file against the headers as they were.
"""
BARRIER_SECONDS = 5.0

_PULL = "textDocument/diagnostic"
_TSSERVER = "typescript.tsserverRequest"
# LSP's language ids, where they are neither the grammar's name nor the file extension.
_LANGUAGE_IDS = {
    ".tsx": "typescriptreact", ".jsx": "javascriptreact", ".sh": "shellscript", ".bash": "shellscript",
    ".md": "markdown", ".yml": "yaml", ".ex": "elixir", ".exs": "elixir", ".erl": "erlang", ".hs": "haskell",
    ".clj": "clojure", ".fs": "fsharp", ".pl": "perl", ".ps1": "powershell", ".tex": "latex", ".htm": "html",
}  # fmt: skip
# Requests that are answered with null. Servers send them whatever the capabilities say.
_NEED_NOTHING = ("/refresh", "/unregisterCapability", "/workDoneProgress/create", "/showMessageRequest")
_CREATED, _CHANGED, _DELETED = 1, 2, 3
_CAPABILITIES = {
    "textDocument": {
        "diagnostic": {"dynamicRegistration": True, "relatedInformation": True},
        # Without this, some servers put what they know of other files into the message itself.
        "publishDiagnostics": {"versionSupport": True, "relatedInformation": True},
        "definition": {},
        "references": {},
        "rename": {},
    },
    "workspace": {
        "configuration": True,
        "workspaceFolders": True,
        "workspaceEdit": {"documentChanges": True},
        "didChangeWatchedFiles": {"dynamicRegistration": True},
    },
    "experimental": {"serverStatusNotification": True},
}


class LspClient:
    connection: JsonRpc
    """Set by whoever starts the server, before `initialize`."""

    def __init__(self, profile: Profile, roots: Sequence[str]) -> None:
        self._profile = profile
        self._folders = [{"uri": lsp_types.uri_of(root), "name": os.path.basename(root)} for root in roots]
        self._texts: dict[str, str] = {}
        self._versions = itertools.count(1)
        self._pulls = False
        self._wraps_tsserver = False
        self._loaded = not profile.reports_loading
        self._awaited: dict[str, int] = {}
        self._published: dict[str, lsp_types.Published] = {}
        self._numbers_versions = False
        self._heard = asyncio.Future[None]()

    async def initialize(self) -> None:
        params = {
            # A confined server cannot see our process, and would take it for dead.
            "processId": None,
            "clientInfo": {"name": "galley"},
            "rootUri": self._folders[0]["uri"],
            "workspaceFolders": self._folders,
            "capabilities": _CAPABILITIES,
            "initializationOptions": self._profile.options,
        }
        offered = (await self.connection.request("initialize", params, lsp_types.Initialized)).capabilities
        self._pulls |= offered.get("diagnosticProvider") not in (None, False)
        self._wraps_tsserver = _TSSERVER in str(offered.get("executeCommandProvider"))
        self.connection.notify("initialized", {})
        while not self._loaded:
            await self._wait_for_message()

    def show(self, texts: Mapping[str, str], unsaved: Collection[str]) -> None:
        """Make `texts` the set of open documents. `unsaved` names those that differ from the disk."""
        for path in self._texts.keys() - texts.keys():
            self._close(path)
        # tsserver remembers an import that failed, so a file that is not on disk goes before its importers.
        for path, given in sorted(texts.items(), key=lambda each: os.path.lexists(each[0])):
            # pyright takes an empty text for none, and reads the disk.
            text = given or "\n"
            if path not in self._texts:
                # pyright keeps what it has read from the disk until a document is changed, not just opened.
                self._open(path, "" if path in unsaved else text)
            if self._texts[path] != text:
                self._change(path, text)

    def notify_disk_changes(self, paths: Collection[str]) -> None:
        changes = [
            {"uri": lsp_types.uri_of(path), "type": kind}
            for path in paths
            for kind in ((_CREATED, _CHANGED) if os.path.lexists(path) else (_DELETED,))
        ]
        if changes:
            self.connection.notify("workspace/didChangeWatchedFiles", {"changes": changes})

    async def diagnose(self, paths: Sequence[str]) -> dict[str, list[lsp_types.Diagnostic]]:
        """The diagnostics of open documents, for the texts that are shown now and for no earlier ones.

        A file that the server refuses to judge, such as one outside its project, is left out.
        """
        if self._wraps_tsserver:
            return {path: await self._ask_tsserver(path) for path in paths}
        pushed = None if self._pulls else await self._pushed(paths)
        return await self._pulled(paths) if pushed is None else pushed

    async def wait_for_index(self, paths: Sequence[str]) -> None:
        """Wait until the files are indexed. A server that pushes diagnostics shows that by publishing them."""
        if not (self._pulls or self._wraps_tsserver):
            await self._pushed([path for path in paths if path in self._texts])

    async def ask(self, method: str, path: str, at: lsp_types.Position, shape: Any, **more: object) -> Any:
        params = {"textDocument": {"uri": lsp_types.uri_of(path)}, "position": at, **more}
        return await self.connection.request(f"textDocument/{method}", params, shape)

    async def _pulled(self, paths: Sequence[str]) -> dict[str, list[lsp_types.Diagnostic]]:
        found = {}
        for path in paths:
            with contextlib.suppress(RefusalError):
                params = {"textDocument": {"uri": lsp_types.uri_of(path)}}
                report: lsp_types.Report | None = await self.connection.request(
                    _PULL, params, lsp_types.Report | None
                )
                found[path] = report.items if report else []
        return found

    async def _ask_tsserver(self, path: str) -> list[lsp_types.Diagnostic]:
        """Ask tsserver directly, since typescript-language-server publishes late, in parts and unversioned."""
        found = []
        for kind in ("syntactic", "semantic"):
            arguments = [f"{kind}DiagnosticsSync", {"file": lsp_types.uri_of(path)}]
            params = {"command": _TSSERVER, "arguments": arguments}
            reply = await self.connection.request("workspace/executeCommand", params, lsp_types.ScriptReply)
            found += [each.standard() for each in reply.diagnostics]
        return found

    async def _pushed(self, paths: Sequence[str]) -> dict[str, list[lsp_types.Diagnostic]] | None:
        """Wait for published diagnostics. None if the server registers for pull diagnostics meanwhile."""
        await self._request_publishing(paths)
        while not self._pulls:
            seen = {path: each.version for path, each in self._published.items()}
            if seen == self._awaited and not self._profile.is_clangd:
                break
            may_be_final = seen == self._awaited if self._numbers_versions else len(seen) == len(paths)
            if not await self._wait_for_message(QUIET_SECONDS if may_be_final else None):
                break
        return None if self._pulls else {path: self._published[path].diagnostics for path in paths}

    async def _wait_for_message(self, seconds: float | None = None) -> bool:
        """Wait for a notification from the server. False if none came in time."""
        self._heard = asyncio.Future()
        waits = [self._heard, self.connection.ended]
        done, _ = await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        if self.connection.ended.done():
            raise ServerError("has stopped")
        return bool(done)

    def _open(self, path: str, text: str) -> int:
        extension, version = extension_of(path), next(self._versions)
        language = _LANGUAGE_IDS.get(extension) or language_of(path) or extension[1:]
        document = {"uri": lsp_types.uri_of(path), "languageId": language, "version": version, "text": text}
        self.connection.notify("textDocument/didOpen", {"textDocument": document})
        self._texts[path] = text
        return version

    def _change(self, path: str, text: str, **more: object) -> int:
        version = next(self._versions)
        document = {"uri": lsp_types.uri_of(path), "version": version}
        params = {"textDocument": document, "contentChanges": [{"text": text}], **more}
        self.connection.notify("textDocument/didChange", params)
        self._texts[path] = text
        return version

    async def _request_publishing(self, paths: Sequence[str]) -> None:
        """Reopen the files, which makes a server publish their diagnostics even if no text has changed."""
        self._awaited, self._published = {}, {}
        texts = {path: self._texts[path] for path in paths}
        # clangd often loses a file that is closed and opened at once, so it gets its own extension.
        if not self._profile.is_clangd:
            for path in texts:
                self._close(path)
            if not self._numbers_versions:
                await self._barrier()
        for path, text in texts.items():
            self._awaited[path] = (
                self._change(path, text, forceRebuild=True, wantDiagnostics=True)
                if self._profile.is_clangd
                else self._open(path, text)
            )

    async def _barrier(self) -> None:
        """Wait until the server has handled all earlier messages, by sending a request that it will refuse.

        Closing a file publishes an empty list of diagnostics, which must not be taken for a clean file.
        """
        with contextlib.suppress(RefusalError, TimeoutError):
            async with asyncio.timeout(BARRIER_SECONDS):
                await self.connection.request("galley/barrier", {}, object)

    def _close(self, path: str) -> None:
        self.connection.notify("textDocument/didClose", {"textDocument": {"uri": lsp_types.uri_of(path)}})
        del self._texts[path]

    def handle(self, method: str, params: Raw) -> object:
        """Take a notification from the server, or answer its request."""
        match method:
            case "textDocument/publishDiagnostics":
                published = decode(params, type=lsp_types.Published)
                self._numbers_versions |= bool(published.version)
                path = lsp_types.path_of(published.uri)
                # What it says of an earlier version can arrive after what it says of this one.
                is_current = published.version == self._awaited.get(path) or not self._numbers_versions
                if path in self._awaited and is_current:
                    self._published[path] = published
            case "client/registerCapability":
                registrations = decode(params, type=lsp_types.Registrations).registrations
                self._pulls |= any(each.method == _PULL for each in registrations)
            case "experimental/serverStatus":
                self._loaded |= decode(params, type=lsp_types.ServerStatus).quiescent
            case "workspace/configuration":
                items = decode(params, type=lsp_types.ConfigurationRequest).items
                return [self._profile.options] * len(items)
            case "workspace/workspaceFolders":
                return self._folders
            case "workspace/applyEdit":
                return {"applied": False}
            case _ if method.endswith(_NEED_NOTHING):
                return None
            case _:
                raise NotImplementedError
        if not self._heard.done():
            self._heard.set_result(None)
        return None
