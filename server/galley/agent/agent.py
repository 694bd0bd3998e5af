"""The state that one agent loop works with, and the hooks that it calls around its steps."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from galley.agent.history import History, text_block
from galley.agent.limits import Budget
from galley.events import MessageAdded
from galley.model.client import AnthropicModel
from galley.tools.context import Context
from galley.tools.registry import Tool

MAX_OUTPUT_CHARACTERS = 40_000


class Hooks:
    """Callbacks around the steps of a loop. They do nothing here, which is what a helper needs."""

    async def before_step(self, agent: "Agent") -> None:
        """Tell the model what has happened since its last step."""

    async def before_change(self) -> None:
        """A call that may change the draft or use the sandbox is about to run."""

    async def may_finish(self, agent: "Agent", words: str) -> bool:
        """The model has called `finish`, or no tool at all. False means that it has been given more to do."""
        return True


@dataclass
class Agent:
    """A model with its tools, history and budget. A run has one, and so has each of its helpers."""

    model: AnthropicModel
    model_name: str
    tools: Mapping[str, Tool]
    history: History
    budget: Budget
    context: Context
    """The template for each tool call's own context."""
    hooks: Hooks

    @property
    def window(self) -> int:
        return self.model.limits(self.model_name).context_window

    @property
    def output_limit(self) -> int:
        """The most characters that one tool result may have: about a sixth of the context window."""
        return min(MAX_OUTPUT_CHARACTERS, self.window // 2)

    def tell(self, text: str, kind: Literal["task", "rules", "context", "note"] = "note") -> None:
        """Add a user message to the history, for the next request."""
        self.context.emit(MessageAdded(content=[text_block(text)], kind=kind))
