"""Sending each finished run to the user's OpenTelemetry collector. While that is off, this costs nothing."""

import logging
import threading

import msgspec

from galley.errors import GalleyError
from galley.events import AnyEvent, Event, RunFinished, RunStarted
from galley.settings import Settings
from galley.telemetry.trace import runs_in
from galley.text.redaction import Redactor

log = logging.getLogger(__name__)


class Exporter:
    def __init__(self, redactor: Redactor) -> None:
        self._redactor = redactor
        self._under_way: dict[str, tuple[Settings, list[Event]]] = {}

    def observe(self, event: Event, settings: Settings) -> None:
        """Collect a run's events, and send them at its end, under the settings that it started with."""
        if isinstance(event, RunStarted) and settings.otel_endpoint:
            self._under_way[event.run] = settings, []
        if event.logged and event.shown and event.run in self._under_way:
            self._under_way[event.run][1].append(event)
            if isinstance(event, RunFinished):
                # It is no daemon, so a process that ends with its run waits for the spans to leave.
                threading.Thread(
                    target=_send, args=(*self._under_way.pop(event.run), self._redactor), name="galley-otel"
                ).start()


def _send(settings: Settings, events: list[Event], redactor: Redactor) -> None:
    try:
        from galley.telemetry.otlp import export

        redacted = msgspec.convert(redactor.redact_json(msgspec.to_builtins(events)), list[AnyEvent])
        export(runs_in(redacted)[0], settings)
    except ImportError:
        log.warning(
            "galley: No spans were sent. `otel_endpoint` needs the extra: install `galley-agent[otel]`."
        )
    except GalleyError as error:
        log.warning("galley: No spans were sent. %s", error)
