"""Bare `galley` on a terminal: a conversation."""

import argparse
import asyncio
import importlib
import sys
import time

from galley.app.service import Listener, Service
from galley.cli import connect
from galley.errors import GalleyError, UsageError
from galley.store.sessions import SessionStore
from galley.terminal.conversation import Conversation
from galley.terminal.screen import Screen
from galley.workspace.folders import make_private

HANDOVER_SECONDS = 15
"""How long an editor that is closing may go on holding its session."""


def run(arguments: argparse.Namespace) -> int:
    screen, request = Screen(sys.stdout), connect.request_from(arguments, can_ask=True, follow=True)

    async def open_service(listener: Listener, left_session: str | None) -> Service:
        if left_session is None:
            try:
                if connection := connect.greet_editor(request):
                    return await connect.in_editor(connection, listener)
            except UsageError:
                raise
            except GalleyError as error:
                screen.paragraph(f"{error} This conversation runs apart from the editor.", "yellow")
        # In a thread, so that the prompt takes typing meanwhile.
        await asyncio.to_thread(importlib.import_module, "galley.app.app")
        if left_session is None:
            return await connect.in_this_process(request, listener)
        return await _take_over(request, listener, left_session)

    try:
        make_private((history := SessionStore(request.root).typed).parent)
    except OSError as error:
        raise GalleyError(f"Cannot store sessions in {error.filename}: {error.strerror}.") from error

    async def talk() -> int:
        return await Conversation(screen, open_service, history).run()

    return asyncio.run(talk())


async def _take_over(request: connect.Request, listener: Listener, session: str) -> Service:
    """Go on here with the session of an editor that has gone."""
    deadline = time.monotonic() + HANDOVER_SECONDS
    while True:
        try:
            return await connect.in_this_process(request._replace(opening={"session": session}), listener)
        except UsageError:
            # It never had a run, so there is nothing to go on with.
            return await connect.in_this_process(
                request._replace(opening={"chosen": request.opening["chosen"]}), listener
            )
        except GalleyError:
            if time.monotonic() > deadline:
                raise
        await asyncio.sleep(0.2)
