"""A session with a scripted agent, whose every change goes into the session's ledger."""

import re
import threading
from dataclasses import dataclass, field

from galley.scripted.replies import call, pause, reply
from tests.faults.ledger import Ledger
from tests.faults.oracle import DIGEST, drafted, everywhere, hunks_of, signed
from tests.faults.unlucky import Log, of
from tests.faults.user import NAMES


@dataclass
class Work:
    """One run's change. `names` are the files that it touches."""

    names: set
    calls: list
    added: set = field(default_factory=set)
    removed: set = field(default_factory=set)
    moved: set = field(default_factory=set)
    contested: set = field(default_factory=set)
    """Marks of conflicts in those files. An edit that touches a conflict is the agent's new word on its lines."""
    own: set = field(default_factory=set)
    """Removed marks that only the draft had. If the user writes them meanwhile, they are the user's, and stay."""
    reads: str = ""
    """A file to read in a step of its own, so that the user can get in before the change."""
    is_renamed: bool = False
    """Whether the draft has been seen to rename that file, or another to its name."""
    gate: threading.Event = field(default_factory=threading.Event)
    events: list = field(default_factory=list)
    turns: list = field(default_factory=list)
    request: dict | None = None
    """The latest that was about this task."""

    def __post_init__(self):
        self.gone = self.removed
        """`added` and `removed` say what must be on offer afterwards, and can shrink. This cannot."""


class Script:
    """Answers each request with the next turn of the task that it is about."""

    def __init__(self):
        self.works = []

    def task(self, work):
        self.works.append(work)
        return f"Task #{len(self.works) - 1}."

    def __call__(self, request):
        texts = (each.get("text", "") for m in request["messages"][::-1] for each in m["content"][::-1])
        number = next(found for text in texts if (found := re.findall(r"Task #(\d+)", text)))[-1]
        work = self.works[int(number)]
        work.request = request
        return work.turns.pop(0) if work.turns else "Done."


class Session:
    def __init__(self, user, script):
        self.id = self.work = self.log = None
        self.proposal = {"files": [], "checks": [], "revision": 0}
        self.ledger = Ledger()
        self._messages = []
        """The marks of the messages that were sent during a run, until a run has ended well."""
        self.outputs = []
        """What tools have answered since the last audit, for the trace."""
        self._user, self._script = user, script

    @property
    def hunks(self):
        return hunks_of(self.proposal)

    def sees(self, proposal):
        self.proposal = proposal
        if work := self.work:
            own = [each for each in self.hunks if each["file"]["oldPath"] in work.names]
            work.contested |= signed([each for each in own if each["conflict"]])
            work.is_renamed |= any(each["kind"] == "rename" for each in own)

    def plan(self, random, how):
        workspace = self._user.workspace()
        view = drafted(workspace, self.proposal)
        name, free = random.choice(sorted(view) or [None]), [each for each in NAMES if each not in view]
        if how == "test":
            return Work(set(), [call("run_shell", command=DIGEST)])
        if free and (how == "create" or name is None):
            work = self._create(random.choice(free), workspace)
        elif how == "delete" or (how == "move" and free):
            work = self._move(name, random.choice(free) if how == "move" else None, workspace, view)
        else:
            return self._edit(random, how, name, workspace, view[name])
        if len(work.names) > 1:
            # A rename can become a copy and a deletion.
            self.ledger.stretches.contested |= work.names
            work.moved = {
                mark for each in work.names for side in (workspace, view) for mark in side.get(each, ())
            }
        return work

    async def start(self, work):
        """It returns with the reply held open, once the calls that come before the hold have ended."""
        if work.reads:
            work.turns = [call("read_file", path=work.reads), reply(pause(work.gate), *work.calls)]
        else:
            work.turns = [reply(*work.calls, pause(work.gate))]
        where = {"session": self.id} if self.id else {"new": True}
        started = await self._user.editor.command("galley.run", task=self._script.task(work), **where)
        self.id, self.work = started["session"], work
        self.sees(self.proposal)
        self.log = self.log or Log(self._user.root, self.id)
        self.ledger.moved |= work.moved
        self.ledger.allowed |= work.added | work.removed | work.moved
        self.ledger.settled -= work.added | work.removed
        self.ledger.reverted -= work.added | work.removed

    async def steer(self, random):
        (mark,), names = self._user.fresh("m"), sorted(self._user.disk())
        files = [
            self._user.editor.uri(name) for name in random.sample(names, min(len(names), random.randrange(2)))
        ]
        await self._user.editor.command("galley.run", session=self.id, task=f"Mind {mark}.", files=files)
        self._messages.append(mark)

    async def reach_hold(self):
        if self.work.reads:
            self.work.events += await self.log.until(lambda events: len(of("request_started", events)) > 1)
        elif self.work.calls[0].name != "run_shell":
            self.work.events += await self.log.until(lambda events: of("tool_finished", events))

    async def finish(self, *, stopped=False):
        work, ledger, self.work = self.work, self.ledger, None
        if not stopped:
            work.gate.set()
        events = work.events + await self.log.until(lambda events: of("run_finished", events))
        work.gate.set()
        (finished,) = of("run_finished", events)
        assert finished["outcome"] == ("cancelled" if stopped else "done"), finished
        while self._messages and not stopped:
            said = [block.get("text", "") for each in work.request["messages"] for block in each["content"]]
            mark = self._messages.pop()
            assert sum(f"Mind {mark}." in text for text in said) == 1, f"{mark} did not reach the model once."
            ledger.verified["messages that arrived"] += 1
        results = of("tool_finished", events)
        self.outputs += [each["output"][-300:] for each in results]
        if work.reads and work.is_renamed and results and results[-1]["output"].startswith("Created"):
            # The rename began or ceased to hold after the read. The name was free, so all the lines are the agent's.
            workspace = self._user.workspace()
            copied = {*work.calls[0].input["content"].split(), *workspace.get(work.reads, ())}
            ledger.allowed |= copied
            ledger.moved |= copied
        # `sed` changes nothing if the user has taken its line away just before, or its file.
        in_vain = r"Exit status 0\.$|sed: can't read"
        if stopped or any(each["isError"] or re.search(in_vain, each["output"]) for each in results):
            return
        ledger.earlier = {}
        ledger.forgive(work.gone | work.contested)
        if work.calls[0].name == "run_shell" and "In conflict" in results[0]["output"]:
            # The file was written while `sed` read it, so `sed` may not have found its line.
            return
        ledger.added |= work.added
        if len(work.names) == 1:
            ledger.removed |= {(name, mark) for name in work.names for mark in work.removed - work.own}

    def _create(self, name, workspace):
        lines = self._user.fresh("a", 8)
        self.ledger.stretches.expect_edit(name, workspace, [], 0, 0)
        content = "".join(f"{mark}\n" for mark in lines)
        return Work(self._names(name), [call("write_file", path=name, content=content)], set(lines))

    def _move(self, name, to, workspace, view):
        names = self._names(name) | (self._names(to) if to else set())
        if not to:
            for each in names:
                self.ledger.stretches.expect_edit(each, workspace, [], 0, 0)
            return Work(
                names,
                [call("delete_file", path=name)],
                removed={*view[name], *(mark for each in names for mark in workspace.get(each, ()))},
            )
        # The file may bring a copy of a line that the agent had removed under that name.
        self.ledger.removed -= {(each, mark) for each in self._names(to) for mark in view[name]}
        return Work(names, [call("move_file", path=name, to=to)])

    def _edit(self, random, how, name, workspace, lines):
        names = self._names(name)
        start, end, new = self._user.change(random, "a", lines)
        self.ledger.stretches.expect_edit(name, workspace, lines, start, end)
        work = Work(names, [], set(new), set(lines[start:end]))
        work.own = work.removed - everywhere(workspace)
        # An undo can put a pending hunk's lines right beside it. Removing one of such a pair leaves the other.
        work.own |= {mark for mark in work.removed if lines.count(mark) > 1}
        if how == "sed" and len(new) == end - start == 1:
            work.calls = [call("run_shell", command=f"sed -i s/{lines[start]}/{new[0]}/ {name}")]
        elif how == "rewrite" or not (start or end < len(lines)):
            content = "".join(f"{mark}\n" for mark in (*lines[:start], *new, *lines[end:]))
            work.reads, work.calls = name, [call("write_file", path=name, content=content)]
        else:
            above, below = lines[max(0, start - 1) : start], lines[end : end + 1]
            old, new = ("\n".join([*above, *middle, *below]) for middle in (lines[start:end], new))
            work.calls = [call("edit_file", path=name, edits=[{"old": old, "new": new}])]
        return work

    def _names(self, name):
        """With the other name of a file that the draft renames."""
        pairs = ({file["path"], file["oldPath"]} for file in self.proposal["files"])
        return {name}.union(*(pair for pair in pairs if name in pair))
