"""The limit on what a whole eval may spend."""

import contextlib
from collections.abc import AsyncGenerator
from dataclasses import dataclass, replace

from galley.events import Usage
from galley.model.client import AnthropicModel
from galley.model.types import Call, Delta, ModelError, Reply, Request
from galley.settings import Settings


@dataclass
class Ceiling:
    dollars: float
    spent: float = 0.0
    """Requests with an unknown price are not counted."""

    def spend(self, usage: Usage) -> None:
        self.spent += usage.cost or 0.0

    @property
    def is_reached(self) -> bool:
        return self.spent >= self.dollars

    @property
    def reason(self) -> str:
        return f"The eval reached its cost ceiling of ${self.dollars:g}."


class MeteredModel(AnthropicModel):
    """One attempt's model. No request starts once the ceiling is reached, whichever attempt reached it."""

    def __init__(self, settings: Settings, ceiling: Ceiling) -> None:
        super().__init__(settings)
        self.held_back = False
        self.fault: ModelError | None = None
        """Why the latest request failed, if it did."""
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
            async with contextlib.aclosing(super().stream(replace(request, on_cancel=on_cancel))) as parts:
                async for part in parts:
                    if isinstance(part, Reply):
                        self._ceiling.spend(part.usage)
                    yield part
        except ModelError as error:
            self._ceiling.spend(error.usage)
            self.fault = error
            raise
