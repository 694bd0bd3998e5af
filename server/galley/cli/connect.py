"""Giving a terminal its service: one in this process, or one in the editor's server for its folder."""

import argparse
import contextlib
import os
import socket
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from galley.app.address import connect
from galley.cli import options
from galley.errors import GalleyError

if TYPE_CHECKING:
    from galley.app.service import Listener, Service

KEPT = ("model", "effort", "mode", "check")
"""The flags that a session keeps for its later runs."""


class Request(NamedTuple):
    """What a terminal asks for. It is plain JSON, so that it can be sent before anything else is loaded."""

    root: str
    flags: dict[str, Any]
    allowed: list[str]
    can_ask: bool
    opening: dict[str, Any]
    """The fields of an `Opening`."""
    added_folders: Sequence[str] = ()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """The flags that `galley` and `galley run` share."""
    options.add_allow(parser)
    options.add_settings(parser)
    options.add_folders(parser)
    earlier = parser.add_argument_group("an earlier session, with its model, mode and checks")
    which = earlier.add_mutually_exclusive_group().add_argument
    which("--continue", dest="resume", action="store_true", help="go on with this folder's latest session")
    which("--session", metavar="ID", help="go on with this session")
    earlier.add_argument("--rewind", metavar="RUN", help="first go back to just before this run")
    setting = parser.add_argument_group("settings")
    setting.add_argument("--model", help="the model that does the work")
    setting.add_argument("--mode", choices=("edit", "plan", "ask"), help="edit, plan first, or only answer")
    setting.add_argument("--check", action="append", metavar="COMMAND", help="run on the draft; repeatable")
    setting.add_argument("--max-steps", type=int, metavar="N", help="model replies in one run")
    setting.add_argument("--max-cost", type=float, metavar="DOLLARS", help="spending in one run")
    setting.add_argument("--sandbox", choices=("auto", "overlay", "copy"), help="what runs commands")


def request_from(arguments: argparse.Namespace, *, can_ask: bool, **opening: Any) -> Request:
    flags = options.settings_from(arguments, "model", "max_steps", "max_cost", "sandbox", "check", "mode")
    opening |= {name: getattr(arguments, name) for name in ("session", "resume", "rewind")}
    opening["chosen"] = {name: flags[name] for name in KEPT if name in flags}
    return Request(options.current_folder(), flags, arguments.allow, can_ask, opening, arguments.add_dir)


def greet_editor(request: Request) -> socket.socket | None:
    """Send the request to the editor's server, which acts on it at once. None if there is no such server."""
    fields = request._asdict()
    if fields.pop("added_folders"):
        raise GalleyError("An editor's folders are its own, so --add-dir cannot join one.")
    return connect(request.root, fields)


async def in_editor(connection: socket.socket, listener: "Listener") -> "Service":
    from galley.app.link import Link

    return await Link(connection, listener).open()


async def in_this_process(request: Request, listener: "Listener") -> "Service":
    import msgspec

    from galley.app.app import App
    from galley.app.client import Client
    from galley.app.configuration import load_configuration
    from galley.app.service import Host, Opening, Service
    from galley.settings import Permission
    from galley.store.sessions import SessionStore

    def reload() -> None:
        before, client.configuration = client.settings, load_configuration(request.root, flags=request.flags)
        if before.secret_paths != client.settings.secret_paths:
            app.change_folders(app.workspace.policy.roots, client.settings.secret_paths)

    configuration = load_configuration(request.root, flags=request.flags)
    store, opening = SessionStore(request.root), msgspec.convert(request.opening, Opening)
    resumed = (
        [opening.session] if opening.session else store.ids()[:1] if opening.resume or opening.rewind else []
    )
    folders = [*request.added_folders, *(each for session in resumed for each in store.folders_of(session))]
    app = App([request.root, *folders], configuration.settings.secret_paths)
    with contextlib.suppress(OSError):
        app.watcher.own_outputs = [os.fstat(1), os.fstat(2)]
    allowed = msgspec.convert(request.allowed, list[Permission])
    client = Client(app, configuration, can_ask=request.can_ask, allowed=allowed)
    if request.opening.get("task"):
        client.model.warm_up()
    service = Service(client, listener, Host(reload))
    try:
        await service.open(opening)
    except BaseException:
        await service.close()
        raise
    return service
