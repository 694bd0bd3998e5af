"""What all the attempts of one eval share, and the model that keeps them under its cost ceiling."""

import contextlib
from collections.abc import AsyncGenerator, Collection
from dataclasses import dataclass, replace
from pathlib import Path

from galley.events import Usage
from galley.model.client import AnthropicModel
from galley.model.types import ModelError, Part, Reply, Request
from galley.settings import Permission, Settings


@dataclass
class Conditions:
    settings: Settings
    allowed: Collection[Permission]
    logs: Path
    ceiling: float
    """The dollars that the whole eval may spend."""
    spent: float = 0.0
    """Requests with an unknown price are not counted."""

    @property
    def ceiling_reached(self) -> str:
        """A sentence that says so, or nothing while there is money left."""
        return (
            f"The eval reached its cost ceiling of ${self.ceiling:g}." if self.spent >= self.ceiling else ""
        )


class MeteredModel(AnthropicModel):
    """One attempt's model. No request starts once the ceiling is reached, whichever attempt reached it."""

    def __init__(self, settings: Settings, conditions: Conditions) -> None:
        super().__init__(settings)
        self.held_back = False
        self.fault: ModelError | None = None
        """Why the latest request failed, if it did."""
        self._conditions = conditions

    async def stream(self, request: Request) -> AsyncGenerator[Part | Reply, None]:
        if reason := self._conditions.ceiling_reached:
            self.held_back = True
            raise ModelError(reason, "fatal")
        self.fault = None

        def on_cancel(usage: Usage) -> None:
            self._conditions.spent += usage.cost or 0
            request.on_cancel(usage)

        try:
            async with contextlib.aclosing(super().stream(replace(request, on_cancel=on_cancel))) as parts:
                async for part in parts:
                    if isinstance(part, Reply):
                        self._conditions.spent += part.usage.cost or 0
                    yield part
        except ModelError as error:
            self._conditions.spent += error.usage.cost or 0
            self.fault = error
            raise
