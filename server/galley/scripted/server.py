"""A Messages API on loopback that plays a script, and refuses what the real one refuses."""

import contextlib
import json
import socket
import socketserver
import threading
import time
import traceback
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import replace
from http.server import BaseHTTPRequestHandler
from typing import Any, Self
from urllib.parse import unquote, urlsplit

from galley.scripted.playback import Playback, compose
from galley.scripted.prompts import Prompts, ToolResult
from galley.scripted.replies import Author, Fault, Json, Pause, Reply, ToolCall, Turn, fault, reply
from galley.scripted.rules import MODELS, ModelCard, RejectedError

KEY = "scripted-dummy-key"
MAX_REQUEST = 32 * 1024 * 1024


class Received(dict[str, Any]):
    """The body of an accepted request. Times are from `time.monotonic()`."""

    arrived: float
    finished: float | None = None
    """When the end of the reply was handed to the connection."""
    size: int
    connection: int
    """The client's port."""
    usage: Json


class ScriptedServer:
    """`script` is a list of turns and of functions that make one, or one function for every request.

    A rejected request takes no turn. `models_api` is False for a 404, or a pause before each answer.
    """

    def __init__(
        self,
        script: Iterable[Turn | Author] | Author = (),
        *,
        context_window: int | None = None,
        models: Mapping[str, ModelCard] = MODELS,
        models_api: bool | Pause = True,
    ) -> None:
        self.requests: list[Received] = []
        self.rejections: list[RejectedError] = []
        self.lookups: list[str] = []
        """The models that the Models API was asked about."""
        self.models = dict(models)
        self.models_api = models_api
        self.author = script if callable(script) else None
        """Answers once the turns have run out."""
        self.turns = deque[Turn | Author](() if callable(script) else script)
        self._prompts = Prompts(self.models)
        self._lock = threading.Lock()
        self._closing = threading.Event()
        if context_window:
            self.context_window = context_window

    def __enter__(self) -> Self:
        self._listener = _Listener(self)
        threading.Thread(target=self._listener.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._listener.shutdown()
        for connection in list(self._listener.connections):
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self._listener.server_close()

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self._listener.server_address[1]}"

    @property
    def results(self) -> list[ToolResult]:
        with self._lock:
            return list(self._prompts.results.values())

    @property
    def context_window(self) -> int:
        """The largest of the models' windows. Setting it sets them all."""
        return max(card.context_window for card in self.models.values())

    @context_window.setter
    def context_window(self, tokens: int) -> None:
        self.models.update({name: replace(card, context_window=tokens) for name, card in self.models.items()})

    def environment(self) -> dict[str, str]:
        return {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": self.url}

    def add(self, *turns: Turn | Author) -> None:
        self.turns.extend(turns)

    def take_rejections(self) -> list[RejectedError]:
        """For a test that expects some."""
        taken, self.rejections = self.rejections, []
        return taken

    def _wait(self, pause: Pause) -> None:
        if isinstance(pause.until, threading.Event):
            while not (pause.until.wait(0.05) or self._closing.is_set()):
                pass
        elif callable(pause.until):
            pause.until()
        else:
            self._closing.wait(pause.until)

    def _look_up(self, model: str) -> Json | Fault:
        self.lookups.append(model)
        if isinstance(self.models_api, Pause):
            self._wait(self.models_api)
        card = self.models.get(model) if self.models_api else None
        return card.describe(model) if card else fault(404, message=f"model: {model}")

    def _count(self, data: bytes) -> Json:
        with self._lock:
            return {"input_tokens": self._prompts.read(data, counting=True).end.tokens}

    def _answer(self, data: bytes, connection: int) -> tuple[Received, Fault | tuple[Reply, Playback]]:
        arrived = time.monotonic()
        with self._lock:
            prompt = self._prompts.read(data)
            request = Received(prompt.body)
            request.arrived, request.size, request.connection = arrived, len(data), connection
            request.usage = {}
            self.requests.append(request)
            turn = self.turns.popleft() if self.turns else self.author
        if turn is None:
            raise RejectedError(f"The script has no turn for request {len(self.requests)}.")
        if callable(turn):
            turn = turn(request)
        if isinstance(turn, Fault):
            return request, turn
        played = reply(turn) if isinstance(turn, str | ToolCall) else turn
        with self._lock:
            playback = compose(played, prompt, self._prompts.charge(prompt))
            if played.stop == "pause_turn":
                self._prompts.paused.add(playback.end.digest)
        request.usage = playback.message["usage"]
        return request, (played, playback)


class _Listener(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 128

    def __init__(self, scripted: ScriptedServer) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.scripted = scripted
        self.connections: set[socket.socket] = set()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: _Listener

    def handle(self) -> None:
        self.scripted = self.server.scripted
        self.server.connections.add(self.connection)
        # A client that cancels hangs up.
        with contextlib.suppress(ConnectionError):
            super().handle()
        self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        """Standard error belongs to the program that runs this server."""

    def do_GET(self) -> None:
        folder, _, model = urlsplit(self.path).path.rpartition("/")
        if not self._has_key():
            self._send(fault(401, message="Invalid API key"))
        elif folder == "/v1/models":
            self._send(self.scripted._look_up(unquote(model)))
        else:
            self._send(fault(404, message="Not found"))

    def do_POST(self) -> None:
        size = int(self.headers.get("content-length", 0))
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionAbortedError("The client gave up while sending.")
        try:
            self._check_envelope(data)
            if urlsplit(self.path).path.endswith("/count_tokens"):
                self._send(self.scripted._count(data))
                return
            request, answer = self.scripted._answer(data, self.client_address[1])
            if isinstance(answer, Fault):
                request.finished = time.monotonic()
                self._send(answer)
            else:
                self._play(request, *answer)
        except ConnectionError:
            raise
        except RejectedError as rejection:
            self._reject(rejection)
        except Exception:  # noqa: BLE001 - a failed assertion in a script must reach its test
            self.close_connection = True
            self._reject(RejectedError(f"The script failed: {traceback.format_exc()}"))

    def _has_key(self) -> bool:
        return self.headers["authorization"] == f"Bearer {KEY}" or self.headers["x-api-key"] == KEY

    def _check_envelope(self, data: bytes) -> None:
        if not self._has_key():
            raise RejectedError("Invalid API key", 401)
        if urlsplit(self.path).path not in ("/v1/messages", "/v1/messages/count_tokens"):
            raise RejectedError("Not found", 404)
        if "anthropic-version" not in self.headers:
            raise RejectedError("anthropic-version: header is required")
        if len(data) > MAX_REQUEST:
            raise RejectedError("Request exceeds the maximum size", 413)

    def _reject(self, rejection: RejectedError) -> None:
        self.scripted.rejections.append(rejection)
        self._send(fault(rejection.status, message=rejection.message))

    def _send(self, answer: Json | Fault) -> None:
        status, headers = 200, ""
        if isinstance(answer, Fault):
            headers = "" if answer.retry_after is None else f"retry-after: {answer.retry_after}\r\n"
            status, answer = answer.status, {"type": "error", "error": answer.error}
        body = json.dumps(answer).encode()
        self.wfile.write(_head(status, "application/json", f"{headers}content-length: {len(body)}") + body)

    def _play(self, request: Received, played: Reply, playback: Playback) -> None:
        """Events go out together until something has to wait, so that an instant reply is one write."""
        streaming = request.get("stream")
        headers = f"request-id: req_{playback.message['id']}\r\ntransfer-encoding: chunked"
        unsent = [_head(200, "text/event-stream", headers)]
        events: list[str] = []

        def flush(ending: bytes = b"") -> None:
            if data := "".join(events).encode():
                unsent.append(b"%x\r\n%b\r\n" % (len(data), data))
            if streaming:
                self.wfile.write(b"".join(unsent) + ending)
            unsent.clear()
            events.clear()

        for cue in playback.cues:
            if isinstance(cue, float):
                cue = Pause(max(0.0, request.arrived + cue - time.monotonic()))
            if isinstance(cue, Pause):
                flush()
                self.scripted._wait(cue)
            elif streaming:
                events.append(f"event: {cue['type']}\ndata: {json.dumps(cue)}\n\n")
        request.finished = time.monotonic()
        if played.breaks_by in ("drop", "stall"):
            flush()
            self.close_connection = True
            if played.breaks_by == "stall":
                self.rfile.read(1)  # Returns when either side closes the connection.
        elif streaming:
            flush(b"0\r\n\r\n")
        else:
            self._send(playback.message)


def _head(status: int, content_type: str, headers: str) -> bytes:
    return f"HTTP/1.1 {status} Scripted\r\ncontent-type: {content_type}\r\n{headers}\r\n\r\n".encode()
