"""Sending each finished run to the user's OpenTelemetry collector. While that is off, this costs nothing."""

import logging
import threading
from typing import TYPE_CHECKING

from galley.errors import GalleyError
from galley.events import Event, RunFinished, RunStarted
from galley.settings import Settings

if TYPE_CHECKING:
    from galley.app.app import App

log = logging.getLogger(__name__)


def attach(app: "App") -> None:
    """Export each of the app's runs when it ends, under the settings that it started with."""
    under_way: dict[str, tuple[Settings, list[Event]]] = {}

    def listen(event: Event) -> None:
        if isinstance(event, RunStarted) and app.settings.otel_endpoint:
            under_way[event.run] = app.settings, []
        if event.logged and event.run in under_way:
            under_way[event.run][1].append(event)
            if isinstance(event, RunFinished):
                # It is no daemon, so a process that ends with its run waits for the spans to leave.
                threading.Thread(target=_send, args=under_way.pop(event.run), name="galley-otel").start()

    app.subscribe(listen)


def _send(settings: Settings, events: list[Event]) -> None:
    try:
        from galley.insight.otlp import export
        from galley.insight.trace import runs_in

        export(runs_in(events)[0], settings)
    except ImportError:
        log.warning(
            "galley: No spans were sent. `otel_endpoint` needs the extra: install `galley-agent[otel]`."
        )
    except GalleyError as error:
        log.warning("galley: No spans were sent. %s", error)
