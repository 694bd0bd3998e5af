"""The model's history, derived from events alone, so that a live session and a resumed one agree."""

import copy
import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from galley.events import (
    Block,
    CheckFinished,
    Event,
    HistoryStarted,
    MessageAdded,
    ModeChanged,
    PlanStep,
    PlanUpdated,
    ReplyFinished,
    RequestStarted,
    Rewound,
    RunStarted,
    ToolFinished,
    ToolStarted,
)
from galley.model.types import Message
from galley.settings import Mode

BYTES_PER_TOKEN = 3
"""For estimating tokens. It is low for code and prose, so that compaction comes early rather than late."""
IMAGE_TOKENS = 2000

_INTERRUPTED = "The run stopped before this call finished. Look at the state of things before you repeat it."
_NO_IMAGE = "[An image was here. The API refused a request that had it, so it was taken out.]"


def text_block(text: str) -> Block:
    return {"type": "text", "text": text}


def text_of(content: Iterable[Block]) -> str:
    return "\n\n".join(block["text"] for block in content if block["type"] == "text")


def estimate_tokens(content: Iterable[Block]) -> int:
    return sum(map(_block_tokens, content))


def _block_tokens(block: Block) -> int:
    if block.get("type") == "image":
        return IMAGE_TOKENS
    inner = block.get("content") or block.get("text") or block.get("thinking") or str(block)
    if isinstance(inner, list):
        return 10 + estimate_tokens(inner)
    size = len(inner) if inner.isascii() else len(inner.encode(errors="replace"))
    return 10 + size // BYTES_PER_TOKEN


@dataclass
class HistoryState:
    """The history at one moment, with the parts of it that compaction must keep."""

    system: str = ""
    tools: list[Block] = field(default_factory=list)
    settled: list[Message] = field(default_factory=list)
    """Every message up to the last reply. These never change."""
    calls: tuple[str, ...] = ()
    """The last reply's calls, until a request carries their results."""
    results: dict[str, Block] = field(default_factory=dict)
    unanswered: tuple[Block, ...] = ()
    """The user's blocks after the last reply, other than the results of `calls`."""
    counted: int = 0
    """The tokens in `settled`, as the API reported them; 0 if it has not."""
    estimated: int = 0
    """Galley's own estimate of those tokens, with the system prompt and the tools."""
    rules: tuple[Block, ...] = ()
    """The latest rules from each source, such as an AGENTS.md. A block's first line names its source."""
    tasks: tuple[Block, ...] = ()
    plan: tuple[PlanStep, ...] = ()
    summary: str = ""
    mode: Mode = "edit"
    """The mode that the model was last told of."""

    def copy(self) -> "HistoryState":
        twin = copy.copy(self)
        twin.settled, twin.results = list(self.settled), dict(self.results)
        return twin

    @property
    def last_content(self) -> list[Block]:
        """The next request's last message. Every call gets a result, even after a cancel or a crash."""
        results = [self.results.get(call) or _result(call, _INTERRUPTED, [], True) for call in self.calls]
        return [*results, *self.unanswered]

    @property
    def messages(self) -> list[Message]:
        content = self.last_content
        return [*self.settled, Message(role="user", content=content)] if content else list(self.settled)

    @property
    def tokens(self) -> int:
        # Some gateways report a constant, or only the tokens that were not cached.
        is_credible = self.counted * 4 > self.estimated
        return (self.counted if is_credible else self.estimated) + estimate_tokens(self.last_content)

    @property
    def lasting_tokens(self) -> int:
        """The tokens that compaction cannot remove: the prompt, tools, rules and last task."""
        return estimate_tokens([text_block(self.system), *self.tools, *self.rules, *self.tasks[-1:]])


class History:
    """Folds events into the current state, and keeps the state before each run for rewinding."""

    def __init__(self) -> None:
        self.now = HistoryState()
        self.run_starts: dict[str, HistoryState] = {}
        self._skill_reads: dict[str, str] = {}
        self.slowest_seconds = 0.0
        """How long the session's slowest tool call or check took."""
        self.run_mode: Mode = "edit"
        """The mode of the run under way."""

    def observe(self, event: Event) -> None:
        now = self.now
        match event:
            case RequestStarted():
                now.unanswered, now.calls, now.results = tuple(now.last_content), (), {}
                now.mode = self.run_mode
            case CheckFinished():
                self.slowest_seconds = max(self.slowest_seconds, event.time - event.started)
            case ToolStarted(name="read_file") if re.fullmatch(r"skill:[^/]+", str(event.input.get("path"))):
                self._skill_reads[event.id] = event.input["path"]
            case ToolFinished():
                if (skill := self._skill_reads.pop(event.id, None)) and not event.is_error:
                    # A skill instructs the model as rules do, so it too must outlast compaction.
                    block = text_block(f'<rules from="{skill}">\n{event.output}\n</rules>')
                    now.rules += (block,) * (block not in now.rules)
                self.slowest_seconds = max(self.slowest_seconds, event.seconds)
                now.results[event.id] = _result(event.id, event.output, event.images, event.is_error)
            case ReplyFinished() if event.content:
                now.estimated += estimate_tokens([*now.unanswered, *event.content])
                if now.unanswered:
                    now.settled.append(Message(role="user", content=now.last_content))
                now.settled.append(Message(role="assistant", content=event.content))
                now.calls = tuple(block["id"] for block in event.content if block["type"] == "tool_use")
                now.unanswered, now.counted = (), event.usage.tokens if event.usage.prompt_tokens else 0
            case MessageAdded():
                now.unanswered += tuple(event.content)
                if event.kind == "rules":
                    sources = set(map(_first_line, event.content))
                    current = (rule for rule in now.rules if _first_line(rule) not in sources)
                    now.rules = (*current, *event.content)
                elif event.kind == "task":
                    now.tasks += tuple(event.content)
            case PlanUpdated():
                now.plan = tuple(event.steps)
            case HistoryStarted():
                self._restart(event)
            case RunStarted():
                self.run_starts[event.run], self.run_mode = now.copy(), event.mode
                now.mode = now.mode if event.mode == "edit" else event.mode
            case ModeChanged():
                self.run_mode = event.mode
            case Rewound():
                runs = list(self.run_starts)
                self.now = self.run_starts[event.to]
                self.run_starts = {run: self.run_starts[run] for run in runs[: runs.index(event.to)]}

    def _restart(self, event: HistoryStarted) -> None:
        now = self.now
        kept = now.messages[-event.keep :] if event.keep else []
        messages = [
            Message(role=message["role"], content=content)
            for message in (Message(role="user", content=event.opening), *kept)
            if (content := _carried_over(message["content"], event.images))
        ]
        if messages and messages[-1]["role"] == "assistant":
            # A paused reply can be taken up only in the history that it came from.
            messages.append(Message(role="user", content=[text_block("Go on.")]))
        now.unanswered = tuple(messages.pop()["content"]) if messages else ()
        now.system, now.tools, now.summary, now.settled = event.system, event.tools, event.summary, messages
        now.calls, now.results, now.counted = (), {}, 0
        blocks = (block for message in messages for block in message["content"])
        now.estimated = estimate_tokens([text_block(now.system), *now.tools, *blocks])


def _first_line(block: Block) -> str:
    return text_of([block]).partition("\n")[0]


def _carried_over(content: list[Block], images: bool) -> list[Block]:
    """The blocks that may enter a fresh history. Thinking may not: it is signed over all that preceded it."""
    kept = [block for block in content if block["type"] not in ("thinking", "redacted_thinking")]
    return kept if images else list(map(_without_images, kept))


def _without_images(block: Block) -> Block:
    if isinstance(inner := block.get("content"), list):
        return {**block, "content": list(map(_without_images, inner))}
    return text_block(_NO_IMAGE) if block["type"] == "image" else block


def _result(call: str, text: str, images: list[Block], is_error: bool) -> Block:
    text = text if text.strip() else "(no output)"
    result: Block = {"type": "tool_result", "tool_use_id": call}
    # The API takes only text in an error.
    result["content"] = [text_block(text), *images] if images and not is_error else text
    return result | {"is_error": True} if is_error else result
