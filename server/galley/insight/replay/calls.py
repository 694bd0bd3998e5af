"""Replaying one recorded tool call, and telling when the log holds too little for that."""

import os
from dataclasses import dataclass, replace
from typing import Any, Self

from galley.agent.agent import MAX_OUTPUT_CHARACTERS
from galley.agent.calls import CANCELLED
from galley.draft.transaction import DraftTransaction
from galley.errors import GalleyError
from galley.events import ToolFinished, ToolStarted
from galley.insight.replay.files import RecordedWorkspace
from galley.intel.intel import Intel
from galley.settings import Mode, Settings
from galley.telemetry.trace import Span
from galley.tools.builtin import tools_for
from galley.tools.context import Context
from galley.tools.registry import Output

# Only these are ever called. They touch nothing but the files that they name, so a new tool is safe by default.
_REPEATABLE = ("read_file", "edit_file", "write_file", "move_file", "delete_file", "update_plan")
_UNRECORDED = "it depends on files that the log does not hold"
_OUTSIDE = "it reaches outside the draft"
_OBSTACLES = {
    "run_shell": "a command may read any file, and the log holds only some",
    "search": _UNRECORDED,
    "code_info": _UNRECORDED,
    "rename_symbol": _UNRECORDED,
    "ask_user": "its result is the user's answer",
    "delegate": "its result is the helper's reply",
}


@dataclass(frozen=True)
class RecordedCall:
    step: int
    started: ToolStarted
    finished: ToolFinished | None

    @classmethod
    def of(cls, span: Span) -> Self:
        assert isinstance(span.opening, ToolStarted), "The span is a call's."
        return cls(span.step, span.opening, span.closing if isinstance(span.closing, ToolFinished) else None)

    @property
    def name(self) -> str:
        return self.started.name

    @property
    def path(self) -> str:
        return str(self.started.input.get("path", ""))

    def gave(self, output: Output) -> bool:
        then = self.finished
        return then is not None and output == Output(then.output, then.images, then.is_error)


class CallReplayer:
    def __init__(self, workspace: RecordedWorkspace) -> None:
        self._workspace = workspace
        self._tools = tools_for(Settings())
        self._intel = Intel(DraftTransaction(workspace, _unheard), _unheard, Settings(), None, trusted=False)

    def edits(self, name: str) -> bool:
        return name in self._tools and self._tools[name].edits

    def may_change(self, name: str) -> bool:
        return name in self._tools and not self._tools[name].concurrent

    def obstacle(self, call: RecordedCall, files: DraftTransaction) -> str:
        """Why it cannot be run again; empty if it can."""
        if call.name not in _REPEATABLE:
            return _OBSTACLES.get(
                call.name, _OUTSIDE if call.name in self._tools else "it is no built-in tool"
            )
        if call.finished is None or call.gave(CANCELLED):
            return "it was stopped before it finished"
        for argument in ("path", "to"):
            if isinstance(given := call.started.input.get(argument), str):
                creates = (argument == "to" or call.name == "write_file") and not call.finished.is_error
                if not self._is_recorded(self.real_path(given), files, creates):
                    return _UNRECORDED
        return ""

    async def run(self, call: RecordedCall, files: DraftTransaction, mode: Mode, output_limit: int) -> Output:
        # No repeatable tool uses these, and one that did must not reach the real thing.
        absent: dict[str, Any] = dict.fromkeys(("user", "commands", "outputs", "memory", "mcp", "web"))
        context = Context(
            settings=Settings(),
            mode=mode,
            files=files,
            emit=_unheard,
            intel=self._intel,
            documents={},
            sent=set(),
            output_limit=output_limit or MAX_OUTPUT_CHARACTERS,
            call_id="",
            reply_confirmed=_confirmed,
            **absent,
        )
        tool = self._tools[call.name]

        async def answer() -> Output:
            output = await tool.call(context, call.started.input)
            return replace(output, text=self._workspace.redactor.redact(output.text))

        output = await answer()
        # A second read of the same lines gives only a reminder, and the log does not say whether this was one.
        if tool.concurrent and not call.gave(output):
            again = await answer()
            return again if call.gave(again) else output
        return output

    def real_path(self, given: str) -> str | None:
        try:
            return self._workspace.policy.resolve(given, follow=False)
        except GalleyError:
            return None

    async def close(self) -> None:
        await self._intel.close()

    def _is_recorded(self, path: str | None, files: DraftTransaction, may_be_absent: bool) -> bool:
        """Whether the log has all that a tool would read here. For a folder or a missing file, it lacks the listing."""
        if path is None or files.view.entry_at(path).path not in self._workspace.contents:
            return False
        file = files.view.read(path)
        return not file.is_link if file else may_be_absent and not os.path.isdir(path)


def _unheard(_: object) -> None:
    """Nothing is logged or shown."""


async def _confirmed() -> None:
    """A recorded reply has long ended."""
