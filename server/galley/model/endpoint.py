"""The SDK's client, which owns credentials, addresses and the wire. Importing this takes over a second.

Requests go through the client's generic `post` and `get`. Its typed methods would copy and encode the whole
history at every step, and build a pydantic object for every event.
"""

import contextlib
import importlib
from collections.abc import AsyncGenerator, Iterator
from typing import Any
from urllib.parse import quote as quote_path

import anthropic
import anyio
import httpx2
import msgspec

from galley.model.credentials import Credentials
from galley.model.failures import ADDRESSES, CREDENTIALS, RequestTarget, quote, refusal
from galley.model.types import ModelError
from galley.proxies import proxy_for

CONNECT_SECONDS = 10.0
LOOK_UP_SECONDS = 15.0
IDLE_SECONDS = 300.0
"""How long an idle connection is kept. The default, five seconds, would mean a handshake after each test run."""
TRIES_FOR_A_FIRST_ANSWER = 3
"""Connection attempts to an address that has never answered. It is more likely wrong than busy."""

CERTIFICATES = "SSL_CERT_FILE"
PROXIES = "HTTPS_PROXY, HTTP_PROXY and ALL_PROXY"
EXTRAS = {"bedrock": "boto3", "vertex": "google.auth"}
NO_KEY = (
    "There is no API key: set ANTHROPIC_API_KEY to one from the Claude Console (for a local server, any), "
    "or store one with `galley login`."
)

Client = anthropic.AsyncAnthropic | anthropic.AsyncAnthropicBedrock | anthropic.AsyncAnthropicVertex


def _client(provider: str, credentials: Credentials, stall_seconds: float) -> Client:
    if provider == "anthropic" and credentials.api_key == "":
        raise ModelError(NO_KEY, "fatal")
    kinds: dict[str, type[Client]] = {
        "anthropic": anthropic.AsyncAnthropic,
        "bedrock": anthropic.AsyncAnthropicBedrock,
        "vertex": anthropic.AsyncAnthropicVertex,
        "foundry": anthropic.AsyncAnthropicFoundry,
    }
    try:
        http = anthropic.DefaultAsyncHttpxClient(limits=httpx2.Limits(keepalive_expiry=IDLE_SECONDS))
    except OSError as error:
        raise ModelError(
            f"Your certificates cannot be read ({quote(error)}): check {CERTIFICATES}.", "fatal"
        ) from error
    except (ValueError, httpx2.InvalidURL) as error:
        # The library's own message may show the proxy's password.
        raise ModelError(f"Your proxy's address cannot be used: check {PROXIES}.", "fatal") from error
    try:
        if provider in EXTRAS:
            importlib.import_module(EXTRAS[provider])
        return kinds[provider](
            **(credentials._asdict() if provider == "anthropic" else {}),
            max_retries=0,
            timeout=httpx2.Timeout(stall_seconds, connect=CONNECT_SECONDS),
            open_telemetry=False,
            http_client=http,
        )
    except Exception as error:
        if isinstance(error, ImportError) and provider in EXTRAS:
            message = f"The {provider} provider needs more packages: install `galley-agent[{provider}]`."
        else:
            advice = f"check {CREDENTIALS[provider]} and {ADDRESSES[provider]}"
            message = f"The {provider} client could not be set up ({quote(error)}): {advice}."
        raise ModelError(message, "fatal") from error


class Endpoint:
    def __init__(self, provider: str, credentials: Credentials, stall_seconds: float) -> None:
        self._provider = provider
        self._client = _client(provider, credentials, stall_seconds)
        self._reached = False
        self._misses = 0
        self._token_renewed = False
        self.host = self._client.base_url.netloc.decode() or "the API"
        # The HTTP library would import its asyncio back end on the event loop, during the first request.
        anyio.run(anyio.lowlevel.checkpoint)

    @property
    def has_credentials(self) -> bool:
        found = (getattr(self._client, name, None) for name in ("api_key", "auth_token", "credentials"))
        return self._provider != "anthropic" or any(found)

    @property
    def has_models_api(self) -> bool:
        return self._provider == "anthropic"

    async def events(self, model: str, body: bytes) -> AsyncGenerator[object, None]:
        """The reply's stream events, after one of Galley's own that carries the request's id."""
        # These two move the model's name from the body into the path, so they need it unencoded.
        payload: dict[str, Any] = (
            {"body": msgspec.json.decode(body)} if self._provider in EXTRAS else {"content": body}
        )
        with self._explaining(model):
            stream = await self._client.post(
                "/v1/messages",
                cast_to=object,
                stream=True,
                stream_cls=anthropic.AsyncStream[object],
                **payload,
            )
            self._reached, self._token_renewed = True, False
            async with stream:
                yield {"type": "request", "request_id": stream.response.headers.get("request-id", "")}
                if (message := await self._unstreamed(stream.response, model)) is not None:
                    yield message
                    return
                try:
                    async for event in stream:
                        yield event
                except ValueError as error:
                    raise ModelError(
                        "The model's reply was malformed: it is not JSON.", "transient"
                    ) from error

    async def describe(self, model: str) -> object:
        with self._explaining(model):
            path = f"/v1/models/{quote_path(model, safe='')}"
            return await self._client.get(path, cast_to=object, options={"timeout": LOOK_UP_SECONDS})

    async def count_tokens(self, model: str) -> None:
        """A free request that needs good credentials and a known model."""
        with self._explaining(model):
            await self._client.messages.count_tokens(
                model=model, messages=[{"role": "user", "content": "Hello"}], timeout=LOOK_UP_SECONDS
            )

    async def close(self) -> None:
        await self._client.close()

    async def _unstreamed(self, response: httpx2.Response, model: str) -> object:
        """The whole message, where a server sent that in place of a stream. None if there is a stream."""
        kind = response.headers.get("content-type", "")
        if not kind.startswith(("application/json", "text/html")):
            return None
        try:
            body = (await response.aread()).lstrip()
        except httpx2.TransportError as error:
            raise self._connection_lost() from error
        if not body.startswith((b"{", b"<")):
            return None
        answer = {}
        with contextlib.suppress(ValueError, RecursionError):
            answer = msgspec.json.decode(body)
        if answer.get("type") == "message":
            return answer
        status = response.status_code if "error" in answer else 404
        raise refusal(status, answer, response.headers, RequestTarget(self._provider, self.host, model))

    @contextlib.contextmanager
    def _explaining(self, model: str) -> Iterator[None]:
        try:
            yield
        except ModelError:
            raise
        except anthropic.APIStatusError as error:
            self._reached = True
            target = RequestTarget(self._provider, self.host, model)
            failure = refusal(error.status_code, error.body, error.response.headers, target)
            if failure.status == 401 and self._may_renew_token():
                failure.kind = "transient"
            raise failure from error
        except anthropic.APIConnectionError as error:
            raise self._connection_failure(error) from error
        except Exception as error:
            # Each cloud's library fails in its own way when it finds no credentials.
            raise self._credentials_failure(error) from error

    def _may_renew_token(self) -> bool:
        """Whether a 401 deserves one retry: the SDK drops a profile's refused token, and then sends a new one."""
        is_first, self._token_renewed = not self._token_renewed, True
        return is_first and getattr(self._client, "credentials", None) is not None

    def _connection_failure(self, error: anthropic.APIConnectionError) -> ModelError:
        cause = error.__cause__
        if any(not value.isprintable() or value != value.strip() for value in error.request.headers.values()):
            return self._bad_header()
        if isinstance(cause, httpx2.ReadTimeout | httpx2.WriteTimeout):
            return ModelError(f"{self.host} stopped answering.", "transient")
        if isinstance(cause, httpx2.ReadError | httpx2.WriteError | httpx2.RemoteProtocolError):
            return self._connection_lost()
        reason = quote(error.message.split(" failed: ")[-1])
        advice = f"check the network and {ADDRESSES[self._provider]}"
        if "CERTIFICATE_VERIFY_FAILED" in str(cause):
            advice = f"if a proxy or your company signs its certificate, set {CERTIFICATES} to the signer's"
        elif proxy_for(error.request.url):
            advice = f"the request goes through your proxy, so check {PROXIES}, or list the host in NO_PROXY"
        self._misses += 1
        hopeful = self._reached or self._misses % TRIES_FOR_A_FIRST_ANSWER
        return ModelError(
            f"Cannot reach {self.host} ({reason}): {advice}.", "transient" if hopeful else "fatal"
        )

    def _connection_lost(self) -> ModelError:
        return ModelError(f"The connection to {self.host} was lost: check the network.", "transient")

    def _bad_header(self) -> ModelError:
        """The error for a header that cannot be sent. The library's own message would show the key."""
        credentials = CREDENTIALS[self._provider]
        return ModelError(f"A header cannot be sent: check {credentials} for stray characters.", "fatal")

    def _credentials_failure(self, error: BaseException) -> ModelError:
        credentials = CREDENTIALS[self._provider]
        if isinstance(error, UnicodeError):
            return self._bad_header()
        if isinstance(error, TypeError) and "authentication method" in str(error):
            return ModelError(NO_KEY, "fatal")
        return ModelError(f"The request could not be made ({quote(error)}): check {credentials}.", "fatal")
