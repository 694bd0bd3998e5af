"""The limit on what a whole eval may spend."""

import contextlib
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from galley.model.types import Call, Delta, Limits, Model, ModelError, Reply, Request


@dataclass
class Ceiling:
    dollars: float
    spent: float = 0.0
    """What has no known price is not in it."""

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
            raise ModelError(self._ceiling.reason, "final")
        self.fault = None
        try:
            async with contextlib.aclosing(self._model.stream(request)) as parts:
                async for part in parts:
                    if isinstance(part, Reply):
                        self._ceiling.spent += part.usage.cost or 0.0
                    yield part
        except ModelError as error:
            self._ceiling.spent += error.usage.cost or 0.0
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
