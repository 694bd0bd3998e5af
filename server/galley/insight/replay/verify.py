"""Running a log's calls through today's tools, on the recorded files, and finding the first that differs.

A call starts from the draft that the log has, not from what the calls before it gave today. So whatever is not
run again, and whatever the user did meanwhile, still has its recorded effect.
"""

from collections import ChainMap, Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from galley import events
from galley.agent.supervision import APPROVE
from galley.changes import File
from galley.draft.transaction import DraftTransaction
from galley.events import Event
from galley.insight.replay.calls import CallReplayer, RecordedCall
from galley.insight.replay.files import RecordedWorkspace, difference
from galley.proposal import ProposedFile
from galley.settings import Mode
from galley.store.log import LogContent
from galley.telemetry.trace import runs_in

_STOPPED = "the run stopped before it was recorded in full"
_MOVED = "its file was edited during the step, and the log does not say which text it met"
_MIXED = "the log does not tell its effect from that of a command or of the user in the same moment"


@dataclass(frozen=True)
class Difference:
    call: RecordedCall
    output: str
    is_error: bool
    files: Sequence[ProposedFile] = ()
    """The hunks from the recorded draft to today's, where the result is the same and the draft is not."""


@dataclass
class Verification:
    verified: list[RecordedCall] = field(default_factory=list)
    unverified: list[tuple[RecordedCall, str]] = field(default_factory=list)
    """Each with the reason. These had their recorded effect."""
    difference: Difference | None = None
    """Nothing after it was looked at."""


async def verify(log: LogContent, only_run: str | None = None) -> Verification:
    """Replay the log's calls up to the first difference. It writes nothing, starts nothing and makes no request."""
    verifier = _Verifier(log, only_run)
    try:
        for event in log.events:
            await verifier.observe(event)
            if verifier.result.difference:
                return verifier.result
        verifier.result.unverified += [(call, _STOPPED) for call in verifier.waiting.values()]
        return verifier.result
    finally:
        await verifier.replayer.close()


class _Verifier:
    """Calls are checked in batches. One ends wherever the log holds the whole draft that the tools had.

    That is so once a reply has ended well, and after each call that finishes later than its reply.
    """

    def __init__(self, log: LogContent, only_run: str | None) -> None:
        self.result = Verification()
        self._workspace = RecordedWorkspace(log.header.roots)
        self.replayer = CallReplayer(self._workspace)
        runs = [run for run in runs_in(log.events) if only_run in (None, run.id)]
        calls = [RecordedCall.of(span) for run in runs for span in run.calls]
        self.waiting = {id(call.finished or call.started): call for call in calls}
        self._uses = Counter((call.started.run, call.step, call.path) for call in calls)
        self._recorded = DraftTransaction(self._workspace, lambda _: None)
        self._contents: defaultdict[str, dict[str, File | None]] = defaultdict(dict)
        """What the agent, under "", and each of its helpers last met."""
        self._helped: defaultdict[str, list[RecordedCall]] = defaultdict(list)
        self._edited: set[str] = set()
        self._editing: set[str] = set()
        self._limits: dict[str, int] = {}
        self._mode: Mode = "edit"
        self._plan_question = ""
        self._confirmed = self._just_confirmed = False
        self._begin_batch()

    async def observe(self, event: Event) -> None:
        if self._just_confirmed and not isinstance(event, events.FileSeen | events.DraftChanged):
            self._just_confirmed = False
            if not self._editing:
                await self._end_batch()
        match event:
            case events.RunStarted():
                self._mode = event.mode
            case events.Question(kind="plan"):
                self._plan_question = event.id
            case events.QuestionAnswered() if event.id == self._plan_question:
                self._mode = "edit" if event.answer in (APPROVE, "allow") else self._mode
            case events.RequestStarted():
                self._limits[event.helper] = event.output_limit
                if not event.helper:
                    self._confirmed, self._edited, self._editing = False, set(), set()
                    self._begin_batch()
            case events.ReplyFinished(helper=""):
                self._confirmed = self._just_confirmed = True
            case events.FileSeen():
                known = self._contents[event.helper]
                if known.get(event.path, event.file) != event.file:
                    self._edited.add(event.path)
                known[event.path] = event.file
            case events.DraftChanged() if event.revision == self._recorded.revision:
                self._user_decided = True
            case events.ToolStarted() if self.replayer.edits(event.name):
                self._editing.add(event.id)
            case events.ToolFinished():
                await self._call_finished(event)
        if not event.helper:
            self._recorded.observe(event)

    async def _call_finished(self, event: events.ToolFinished) -> None:
        self._editing.discard(event.id)
        if call := self.waiting.get(id(event)):
            (self._helped[event.helper] if event.helper else self._batch).append(call)
        if self._confirmed and not event.helper:
            await self._end_batch()

    def _begin_batch(self) -> None:
        self._batch: list[RecordedCall] = []
        self._user_decided = False
        self._start = self._recorded.committed
        self._files = self._recorded.fork(lambda _: None)
        self._files.seen = dict(self._recorded.seen)

    async def _end_batch(self) -> None:
        doubt = _MIXED if self._user_decided else ""
        edits: list[RecordedCall] = []
        for call in self._batch:
            for helped in self._helped.pop(call.started.id, ()):
                if await self._is_same(helped, self._files.fork(lambda _: None), "ask", doubt):
                    self.result.verified.append(helped)
            if await self._is_same(call, self._files, self._mode, doubt):
                (edits if self.replayer.edits(call.name) else self.result.verified).append(call)
            elif self.replayer.may_change(call.name) and self._draft_has_changed():
                doubt = _MIXED
        if edits and not self.result.difference:
            self._compare_drafts(edits, doubt or next(filter(None, map(self._doubt_about, edits)), ""))
        self._begin_batch()

    def _draft_has_changed(self) -> bool:
        return not (self._recorded.committed is self._start is self._files.view.draft)

    async def _is_same(self, call: RecordedCall, files: DraftTransaction, mode: Mode, doubt: str) -> bool:
        """Replay a call, and say whether it gave the recorded result. If not, `result` is told why."""
        if self.result.difference:
            return False
        del self.waiting[id(call.finished)]
        helper = call.started.helper
        self._workspace.contents = ChainMap(self._contents[helper], self._contents[""])
        if obstacle := self.replayer.obstacle(call, files):
            self.result.unverified.append((call, obstacle))
            return False
        output = await self.replayer.run(call, files, mode, self._limits.get(helper, 0))
        if call.gave(output):
            return True
        if doubt := doubt or self._doubt_about(call):
            self.result.unverified.append((call, doubt))
        else:
            self.result.difference = Difference(call, output.text, output.is_error)
        return False

    def _compare_drafts(self, edits: list[RecordedCall], doubt: str) -> None:
        files = difference(self._workspace, self._recorded.committed, self._files.view.draft)
        if not files:
            self.result.verified += edits
        elif doubt:
            self.result.unverified += [(call, doubt) for call in edits]
        else:
            call = next((each for each in edits if each.path == files[0].old_path), edits[-1])
            assert call.finished, "Only a finished call is run again."
            self.result.difference = Difference(call, call.finished.output, call.finished.is_error, files)

    def _doubt_about(self, call: RecordedCall) -> str:
        """Why a difference proves nothing: the user edited the file between two calls, and the log lacks the order."""
        is_shared = self._uses[call.started.run, call.step, call.path] > 1
        return _MOVED if is_shared and self.replayer.real_path(call.path) in self._edited else ""
