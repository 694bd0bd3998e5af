"""`galley revert`."""

import argparse
import contextlib
import sys

from galley.cli import options
from galley.errors import GalleyError, UsageError
from galley.events import Applied, ApplyStarted, Reverted
from galley.settings import Settings
from galley.store.log import read_log
from galley.store.sessions import SessionStore
from galley.terminal import status
from galley.terminal.screen import Screen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--session", metavar="ID", help="by default, the session that applied last")
    options.add_folders(parser)


def run(arguments: argparse.Namespace) -> int:
    root = options.current_folder()
    sessions = _last_to_apply(SessionStore(root)) if arguments.session is None else [arguments.session]
    import asyncio  # A plain "nothing to revert" need not wait for this, or for the application.

    return asyncio.run(_revert(root, sessions, arguments.add_dir))


async def _revert(root: str, sessions: list[str], added_folders: list[str]) -> int:
    from galley.app.app import App
    from galley.app.client import Client
    from galley.app.configuration import Configuration, load_configuration

    try:
        configuration = load_configuration(root)
    except UsageError:
        # The apply that is to be taken back may be what broke the settings.
        configuration = Configuration(Settings())
    app = App(
        [
            root,
            *added_folders,
            *(each for session in sessions for each in SessionStore(root).folders_of(session)),
        ],
        configuration.settings.secret_paths,
    )
    client = Client(app, configuration, can_ask=False)
    try:
        session_id = sessions[-1]
        for each in sessions[:-1]:
            with contextlib.suppress(GalleyError):
                if client.review(client.session(each)).can_revert:
                    session_id = each
                    break
        report = await client.review(client.session(session_id)).revert()
        screen = Screen(sys.stderr)
        screen.paragraph(report.message, "yellow" if report.warning else "green")
        if report.applied and not report.warning:
            screen.print(
                ("dim", f"What was reverted is back in the draft: galley run --session {session_id}")
            )
    finally:
        await app.close()
    return status.FAILED if report.pending else status.DONE


def _last_to_apply(store: SessionStore) -> list[str]:
    """The sessions whose apply may be the last, newest first. Opening one shows what a crash had left undone."""
    latest, latest_time = "", 0.0
    unfinished: dict[str, float] = {}
    for session in store.ids():
        path = store.path_of(session)
        # The logs come newest first, and none holds an apply later than its own last change.
        if path.stat().st_mtime < latest_time - 2:
            break
        standing: dict[str, list[float]] = {}
        with contextlib.suppress(GalleyError):
            for event in read_log(path, only=(ApplyStarted, Applied, Reverted)).events:
                if isinstance(event, ApplyStarted) and not event.reverts:
                    unfinished[session] = event.time
                elif isinstance(event, Applied):
                    standing.setdefault(event.id, []).extend(event.time for _ in event.paths)
                elif isinstance(event, Reverted):
                    del standing[event.id][: len(event.paths)]
        if (applied := max((each for times in standing.values() for each in times), default=0)) > latest_time:
            latest, latest_time = session, applied
    later = sorted(
        (each for each in unfinished if unfinished[each] > latest_time), key=unfinished.__getitem__
    )
    if not (latest or later):
        raise GalleyError("Nothing has been applied in this folder, so there is nothing to revert.")
    return [*reversed(later), *filter(None, [latest])]
