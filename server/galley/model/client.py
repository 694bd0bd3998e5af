"""The model behind the Messages API. Importing this does not import the SDK."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from galley.events import Usage
from galley.model.assembly import Assembly
from galley.model.catalog import Catalog, provider_name
from galley.model.credentials import current_credentials
from galley.model.encoding import encode
from galley.model.failures import RefusedError
from galley.model.types import ModelError, Part, Reply, Request, Traits
from galley.process.imports import Loading
from galley.settings import Settings

if TYPE_CHECKING:
    from galley.model.endpoint import Endpoint

STALL_SECONDS = 300.0
"""How long a stream may be silent. It is the SDK's own limit."""
DRAIN_SECONDS = 0.25


def client_settings(settings: Settings) -> tuple[object, ...]:
    """The settings that a client depends on. It is kept, with its connection, until one of them changes."""
    return (
        settings.provider,
        settings.model,
        settings.effort,
        settings.context_window,
        settings.max_reply_tokens,
    )


class AnthropicModel:
    def __init__(self, settings: Settings, *, stall_seconds: float = STALL_SECONDS) -> None:
        self._settings = settings
        self._stall_seconds = stall_seconds
        self._credentials = current_credentials()
        self._catalog = Catalog(settings, self._credentials.base_url)
        self._endpoint = Loading(self._load_endpoint)
        self._prices = Loading(self._load_prices)
        self._look_ups: dict[str, asyncio.Task[None]] = {}

    def warm_up(self) -> None:
        """Start importing the SDK in a thread. It needs no event loop and sends nothing."""
        self._endpoint.start()

    async def ready(self) -> None:
        """Wait until a request would go out at once."""
        with contextlib.suppress(Exception):  # `stream` meets it again, and reports it.
            await self._endpoint.get()

    async def has_credentials(self) -> bool:
        """False if the SDK has found no key, token or profile."""
        with contextlib.suppress(ModelError):
            return (await self._endpoint.get()).has_credentials
        return self._credentials.api_key != ""

    def limits(self, model: str) -> Traits:
        """The model's context window and reply limit, as far as they are known now."""
        return self._catalog.traits(provider_name(self._settings.provider, model))

    async def stream(self, request: Request) -> AsyncGenerator[Part | Reply, None]:
        """One attempt, which ends with a Reply or raises ModelError. Only a refused option is retried here."""
        endpoint = await self._endpoint.get()
        request = replace(request, model=provider_name(self._settings.provider, request.model))
        while True:
            traits, assembly = self._catalog.traits(request.model), Assembly()
            try:
                async with contextlib.aclosing(self._attempt(endpoint, request, traits, assembly)) as items:
                    async for item in items:
                        yield item
                usage = await self._priced(request.model, assembly.usage)
                reply = Reply(*assembly.finish(), usage, assembly.explanation, assembly.request_id)
                break
            except asyncio.CancelledError:
                if assembly.usage.tokens:
                    request.on_cancel(await self._priced(request.model, assembly.usage))
                raise
            except ModelError as error:
                if self._learn(request.model, traits, error) and not assembly.started:
                    continue
                if assembly.usage.tokens:
                    error.usage = await self._priced(request.model, assembly.usage)
                raise
        yield reply

    async def diagnose(self) -> str:
        """One line on the endpoint and the model, or a ModelError. It spends no tokens."""
        endpoint, model = (
            await self._endpoint.get(),
            provider_name(self._settings.provider, self._settings.model),
        )
        if endpoint.has_models_api:
            # A server without the Models API may word its 404 like an unknown model's, so ask another way.
            with contextlib.suppress(RefusedError):
                self._catalog.describe(model, await endpoint.describe(model))
                return f"{model} at {endpoint.host}, {self.limits(model).context_window:,} tokens of context"
        try:
            await endpoint.count_tokens(model)
        except RefusedError as error:
            if not error.unserved:
                raise
            return f"{endpoint.host} answers, but offers no free way to check the key or {model}"
        window = self.limits(model).context_window
        return f"{model} at {endpoint.host}, taken to have {window:,} tokens of context (`context_window`)"

    async def close(self) -> None:
        for task in self._look_ups.values():
            task.cancel()
        await asyncio.gather(*self._look_ups.values(), return_exceptions=True)
        if self._endpoint.value is not None:
            await self._endpoint.value.close()

    async def _attempt(
        self, endpoint: "Endpoint", request: Request, traits: Traits, assembly: Assembly
    ) -> AsyncGenerator[Part, None]:
        body = encode(request, traits, self._settings.effort)
        async with contextlib.aclosing(endpoint.events(request.model, body)) as events:
            async for event in events:
                if not assembly.started:
                    self._start_look_ups(endpoint, request.model)
                for item in assembly.add(event):
                    yield item
                if assembly.stopped:
                    break
            # Only a body that was read to its end leaves the connection open. The reply is whole either way.
            with contextlib.suppress(ModelError, TimeoutError):
                async with asyncio.timeout(DRAIN_SECONDS):
                    async for _ in events:
                        pass

    def _start_look_ups(self, endpoint: "Endpoint", model: str) -> None:
        """Load the prices and ask the Models API while the model writes, so that no request waits for them."""
        if model not in self._look_ups:
            self._prices.start()
            self._look_ups[model] = asyncio.create_task(self._look_up(endpoint, model))

    async def _look_up(self, endpoint: "Endpoint", model: str) -> None:
        if endpoint.has_models_api:
            with contextlib.suppress(ModelError):
                self._catalog.describe(model, await endpoint.describe(model))

    def _learn(self, model: str, sent: Traits, error: ModelError) -> bool:
        """Record what a refusal says about the model. True if the request would now be different."""
        if not isinstance(error, RefusedError):
            return False
        if error.window:
            self._catalog.overflowed(model, error.window)
        return (
            error.kind == "fatal"
            and error.status == 400
            and self._catalog.drop_refused_option(model, sent, error.complaint)
        )

    async def _priced(self, model: str, usage: Usage) -> Usage:
        return (await self._prices.get())(model, usage)

    def _load_endpoint(self) -> "Endpoint":
        from galley.model.endpoint import Endpoint

        return Endpoint(self._settings.provider, self._credentials, self._stall_seconds)

    def _load_prices(self) -> Callable[[str, Usage], Usage]:
        from galley.model.prices import priced

        # The library loads its table on first use, which is better done here, off the event loop.
        priced(self._settings.provider, self._settings.model, Usage())
        return partial(priced, self._settings.provider)
