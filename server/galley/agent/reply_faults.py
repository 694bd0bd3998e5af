"""Noticing replies that the API calls fine and that are not: empty ones, calls written as text, a cut prompt."""

import re

from galley.agent.agent import Agent
from galley.agent.history import text_of
from galley.agent.limits import RunEnded
from galley.events import Notice
from galley.model.types import Reply

_CALL_AS_TEXT = r"""(?mx) ^[ \t]* (
    <(\w+:)? (function_calls | invoke\ name | tool_call | function=)
    | \[TOOL_CALLS\]
    | \[? \{ \s{0,20} "(name|tool)" \s*:\s* "(?P<name>\w+)"
)"""


class ReplyFaults:
    """One for a loop."""

    def __init__(self, agent: Agent) -> None:
        self._agent = agent
        self._has_asked_again = False
        self._last_sizes = 0, 0
        self._has_warned = False

    def ask_again(self, reply: Reply) -> bool:
        """True if the reply plainly failed and the model was told so. The second in a row ends the run."""
        self._check_prompt_size()
        fault = self._fault(reply)
        if fault and self._has_asked_again:
            raise RunEnded(
                "failed", f"The model's reply {fault}, twice in a row. Continue, or try another model."
            )
        if fault:
            self._agent.tell(
                f"Your reply {fault}, so nothing happened. Call a tool, or answer in words.", "context"
            )
        self._has_asked_again = bool(fault)
        return bool(fault)

    def _fault(self, reply: Reply) -> str:
        if reply.stop_reason == "pause_turn" or any(block["type"] == "tool_use" for block in reply.content):
            return ""
        if not (words := text_of(reply.content).strip()):
            return "was empty"
        if reply.stop_reason == "tool_use":
            return "announced a tool call and held none"
        # In ask mode such text may be the answer, as to a question about an API.
        written = re.search(_CALL_AS_TEXT, words) if self._agent.context.mode == "edit" else None
        names = self._agent.tools
        is_call = written and (
            written["name"] in names if written["name"] else any(each in words for each in names)
        )
        return "had a tool call written as text" if is_call else ""

    def _check_prompt_size(self) -> None:
        """A local server may cut a long prompt without a word. Its token count then stops growing."""
        now, (counted, estimated) = self._agent.history.now, self._last_sizes
        self._last_sizes = now.counted, now.estimated
        has_stalled = (
            now.estimated > estimated + 2000 and now.counted - counted < (now.estimated - estimated) / 10
        )
        if now.counted and has_stalled and now.counted * 2 < now.estimated and not self._has_warned:
            self._has_warned = True
            text = (
                f"The server counted {now.counted:,} tokens of about {now.estimated:,} sent, so it may be cutting the "
                "prompt. Raise its context length (for Ollama, OLLAMA_CONTEXT_LENGTH), and set `context_window` to it."
            )
            self._agent.context.emit(Notice(text=text, level="warning"))
