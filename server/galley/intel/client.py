"""LSP with one running server: which texts it is shown, and what it says about them."""

import asyncio
import contextlib
import itertools
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec

from galley.intel import wire
from galley.intel.catalog import Profile
from galley.intel.connection import Connection, RefusalError, ServerError, UnknownMethodError
from galley.intel.grammars import extension_of, language_of
from galley.sandbox.types import Launch

QUIET_SECONDS = 0.3
"""Diagnostics that carry no version count as final once the server has been silent for this long.

So do clangd's, which may first judge a file against the headers as they were.
"""
BARRIER_SECONDS = 5.0

_PULL = "textDocument/diagnostic"
_TSSERVER = "typescript.tsserverRequest"
# Those that LSP names otherwise than Galley's grammars or the extension do.
_LANGUAGE_IDS = {
    ".tsx": "typescriptreact", ".jsx": "javascriptreact", ".sh": "shellscript", ".bash": "shellscript",
    ".md": "markdown", ".yml": "yaml", ".ex": "elixir", ".exs": "elixir", ".erl": "erlang", ".hs": "haskell",
    ".clj": "clojure", ".fs": "fsharp", ".pl": "perl", ".ps1": "powershell", ".tex": "latex", ".htm": "html",
}  # fmt: skip
# Null answers these, and a server may send them whatever the capabilities say.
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


class Client:
    connection: Connection

    def __init__(self, profile: Profile, roots: Sequence[str]) -> None:
        self._profile = profile
        self._folders = [{"uri": wire.uri_of(root), "name": os.path.basename(root)} for root in roots]
        self._texts: dict[str, str] = {}
        self._versions = itertools.count(1)
        self._pulls = False
        self._wraps_tsserver = False
        self._loaded = not profile.reports_loading
        self._awaited: dict[str, int] = {}
        self._published: dict[str, wire.Published] = {}
        self._numbers_versions = False
        self._heard = asyncio.Event()

    async def start(self, launch: Launch) -> None:
        self.connection = await Connection.open(launch, self._handle)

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
        offered = (await self.connection.request("initialize", params, wire.Initialized)).capabilities
        self._pulls |= offered.get("diagnosticProvider") not in (None, False)
        self._wraps_tsserver = _TSSERVER in str(offered.get("executeCommandProvider"))
        self.connection.notify("initialized", {})
        while not self._loaded:
            await self._hear()

    async def show(self, texts: Mapping[str, str], unsaved: Collection[str]) -> None:
        """Make these the open documents, of which `unsaved` differ from the disk. The server reads the rest there."""
        for path in self._texts.keys() - texts.keys():
            self._close(path)
            await asyncio.sleep(0)
        # tsserver remembers an import that failed, so a file that is not on disk goes before its importers.
        for path, given in sorted(texts.items(), key=lambda each: os.path.lexists(each[0])):
            # pyright takes an empty text for none, and reads the disk.
            text = given or "\n"
            if path not in self._texts:
                # pyright keeps what it has read from the disk until a document is changed, not just opened.
                self._open(path, "" if path in unsaved else text)
            if self._texts[path] != text:
                self._change(path, text)
            await asyncio.sleep(0)

    def tell_of_disk(self, paths: Collection[str]) -> None:
        changes = [
            {"uri": wire.uri_of(path), "type": kind}
            for path in paths
            for kind in ((_CREATED, _CHANGED) if os.path.lexists(path) else (_DELETED,))
        ]
        if changes:
            self.connection.notify("workspace/didChangeWatchedFiles", {"changes": changes})

    async def diagnose(self, paths: Sequence[str]) -> dict[str, list[wire.Diagnostic]]:
        """The diagnostics of open documents, for the texts that are shown now and for no earlier ones.

        A file that the server refuses to judge, such as one outside its project, is left out.
        """
        if self._wraps_tsserver:
            return {path: await self._ask_tsserver(path) for path in paths}
        pushed = None if self._pulls else await self._pushed(paths)
        return await self._pulled(paths) if pushed is None else pushed

    async def catch_up(self, paths: Sequence[str]) -> None:
        """A server that pushes its diagnostics indexes in the background, and they are the sign that it has."""
        if not (self._pulls or self._wraps_tsserver):
            await self._pushed([path for path in paths if path in self._texts])

    async def ask(self, method: str, path: str, at: wire.Position, shape: Any, **more: object) -> Any:
        params = {"textDocument": {"uri": wire.uri_of(path)}, "position": at, **more}
        return await self.connection.request(f"textDocument/{method}", params, shape)

    async def _pulled(self, paths: Sequence[str]) -> dict[str, list[wire.Diagnostic]]:
        found = {}
        for path in paths:
            with contextlib.suppress(RefusalError):
                params = {"textDocument": {"uri": wire.uri_of(path)}}
                report: wire.Report | None = await self.connection.request(_PULL, params, wire.Report | None)
                found[path] = report.items if report else []
        return found

    async def _ask_tsserver(self, path: str) -> list[wire.Diagnostic]:
        """typescript-language-server publishes late, in parts and with no version. This way is exact."""
        found = []
        for kind in ("syntactic", "semantic"):
            arguments = [f"{kind}DiagnosticsSync", {"file": wire.uri_of(path)}]
            params = {"command": _TSSERVER, "arguments": arguments}
            reply = await self.connection.request("workspace/executeCommand", params, wire.ScriptReply)
            found += [each.standard() for each in reply.diagnostics]
        return found

    async def _pushed(self, paths: Sequence[str]) -> dict[str, list[wire.Diagnostic]] | None:
        """None if the server turns out to answer requests for diagnostics after all."""
        await self._renew(paths)
        while not self._pulls:
            seen = {path: each.version for path, each in self._published.items()}
            if seen == self._awaited and not self._profile.is_clangd:
                break
            may_be_final = seen == self._awaited if self._numbers_versions else len(seen) == len(paths)
            if not await self._hear(QUIET_SECONDS if may_be_final else None):
                break
        return None if self._pulls else {path: self._published[path].diagnostics for path in paths}

    async def _hear(self, seconds: float | None = None) -> bool:
        """Whether the server said something in that time."""
        self._heard.clear()
        hearing = asyncio.create_task(self._heard.wait())
        try:
            waits = [hearing, self.connection.ended]
            done, _ = await asyncio.wait(waits, timeout=seconds, return_when=asyncio.FIRST_COMPLETED)
        finally:
            hearing.cancel()
        if self.connection.ended.done():
            raise ServerError("has stopped")
        return bool(done)

    def _open(self, path: str, text: str) -> int:
        extension, version = extension_of(path), next(self._versions)
        language = _LANGUAGE_IDS.get(extension) or language_of(path) or extension[1:]
        document = {"uri": wire.uri_of(path), "languageId": language, "version": version, "text": text}
        self.connection.notify("textDocument/didOpen", {"textDocument": document})
        self._texts[path] = text
        return version

    def _change(self, path: str, text: str, **more: object) -> int:
        version = next(self._versions)
        document = {"uri": wire.uri_of(path), "version": version}
        params = {"textDocument": document, "contentChanges": [{"text": text}], **more}
        self.connection.notify("textDocument/didChange", params)
        self._texts[path] = text
        return version

    async def _renew(self, paths: Sequence[str]) -> None:
        """A server need not speak of a file whose text is unchanged, but it does of one that is opened."""
        self._awaited, self._published = {}, {}
        texts = {path: self._texts[path] for path in paths}
        # clangd often loses a file that is closed and opened at once, and has its own words for what we want.
        if not self._profile.is_clangd:
            for path in texts:
                self._close(path)
                await asyncio.sleep(0)
            if not self._numbers_versions:
                await self._barrier()
        for path, text in texts.items():
            self._awaited[path] = (
                self._change(path, text, forceRebuild=True, wantDiagnostics=True)
                if self._profile.is_clangd
                else self._open(path, text)
            )
            await asyncio.sleep(0)

    async def _barrier(self) -> None:
        """Closing a file clears its diagnostics, which must not pass for a verdict.

        A server refuses an unknown request only after it has dealt with what came before.
        """
        with contextlib.suppress(RefusalError, TimeoutError):
            async with asyncio.timeout(BARRIER_SECONDS):
                await self.connection.request("galley/barrier", {}, object)

    def _close(self, path: str) -> None:
        self.connection.notify("textDocument/didClose", {"textDocument": {"uri": wire.uri_of(path)}})
        del self._texts[path]

    async def _handle(self, method: str, params: msgspec.Raw) -> object:
        match method:
            case "textDocument/publishDiagnostics":
                published = await wire.decoded(params, wire.Published)
                self._numbers_versions |= bool(published.version)
                path = wire.path_of(published.uri)
                # What it says of an earlier version can arrive after what it says of this one.
                is_current = published.version == self._awaited.get(path) or not self._numbers_versions
                if path in self._awaited and is_current:
                    self._published[path] = published
            case "client/registerCapability":
                registrations = (await wire.decoded(params, wire.Registrations)).registrations
                self._pulls |= any(each.method == _PULL for each in registrations)
            case "experimental/serverStatus":
                self._loaded |= (await wire.decoded(params, wire.ServerStatus)).quiescent
            case "workspace/configuration":
                items = (await wire.decoded(params, wire.ConfigurationRequest)).items
                return [self._profile.options] * len(items)
            case "workspace/workspaceFolders":
                return self._folders
            case "workspace/applyEdit":
                return {"applied": False}
            case _ if method.endswith(_NEED_NOTHING):
                return None
            case _:
                raise UnknownMethodError
        self._heard.set()
        return None
