"""Everything that one loop works with. A run has one, and so has each of its helpers."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from galley.agent.history import History, text_block
from galley.agent.limits import Budget
from galley.events import MessageAdded
from galley.model.types import Model
from galley.tools.context import Context
from galley.tools.registry import Tool

MAX_OUTPUT_CHARACTERS = 40_000


class Supervisor:
    """What happens around the steps of a loop. A helper needs nothing, and gets this class as it is."""

    async def before_step(self, agent: "Agent") -> None:
        """Tell the model what has happened since its last step."""

    async def before_change(self) -> None:
        """A call that may change the draft or use the sandbox is about to run."""

    async def may_finish(self, agent: "Agent", words: str) -> bool:
        """The model has stopped calling tools. False means that it has been given more to do."""
        return True


@dataclass
class Agent:
    model: Model
    model_name: str
    tools: Mapping[str, Tool]
    history: History
    budget: Budget
    context: Context
    """What each call's own context is made from."""
    supervisor: Supervisor

    @property
    def window(self) -> int:
        return self.model.limits(self.model_name).context_window

    @property
    def output_limit(self) -> int:
        """In characters. One result may fill about a sixth of the window."""
        return min(MAX_OUTPUT_CHARACTERS, self.window // 2)

    def tell(self, text: str, kind: Literal["task", "rules", "context", "note"] = "note") -> None:
        self.context.emit(MessageAdded(content=[text_block(text)], kind=kind))
