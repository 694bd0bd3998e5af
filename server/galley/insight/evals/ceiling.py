"""The limit on what a whole eval may spend."""

import contextlib
from collections.abc import AsyncGenerator
from dataclasses import dataclass, replace

from galley.events import Usage
from galley.model.types import Call, Delta, Limits, Model, ModelError, Reply, Request


@dataclass
class Ceiling:
    dollars: float
    spent: float = 0.0
    """What has no known price is not in it."""

    def spend(self, usage: Usage) -> None:
        self.spent += usage.cost or 0.0

    @property
    def is_reached(self) -> bool:
        return self.spent >= self.dollars

    @property
    def reason(self) -> str:
        return f"The eval reached its cost ceiling of ${self.dollars:g}."


class MeteredModel:
    """One attempt's model. No request starts once the ceiling is reached, whichever attempt reached it."""

    def __init__(self, model: Model, ceiling: Ceiling) -> None:
        self.held_back = False
        self.fault: ModelError | None = None
        """Of the latest request."""
        self._model = model
        self._ceiling = ceiling

    async def stream(self, request: Request) -> AsyncGenerator[Delta | Call | Reply, None]:
        if self._ceiling.is_reached:
            self.held_back = True
            raise ModelError(self._ceiling.reason, "fatal")
        self.fault = None

        def on_cancel(usage: Usage) -> None:
            self._ceiling.spend(usage)
            request.on_cancel(usage)

        try:
            async with contextlib.aclosing(
                self._model.stream(replace(request, on_cancel=on_cancel))
            ) as parts:
                async for part in parts:
                    if isinstance(part, Reply):
                        self._ceiling.spend(part.usage)
                    yield part
        except ModelError as error:
            self._ceiling.spend(error.usage)
            self.fault = error
            raise

    def warm_up(self) -> None:
        self._model.warm_up()

    async def ready(self) -> None:
        await self._model.ready()

    def limits(self, model: str) -> Limits:
        return self._model.limits(model)

    async def close(self) -> None:
        await self._model.close()
