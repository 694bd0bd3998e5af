"""A user, an editor, `galley lsp` with two sessions, and a second Galley.

After each action, promises 1 to 4 are checked.
"""

import json
from collections import Counter

from tests.faults.agent import Script, Session
from tests.faults.applying import Applying, ids_of
from tests.faults.oracle import (
    DIGEST,
    drafted,
    everywhere,
    signed,
)
from tests.faults.rival import Rival
from tests.faults.stretches import Stretches
from tests.faults.unlucky import UnluckyEditor, impatient
from tests.faults.user import User

WORKS = {"edit": 20, "rewrite": 5, "sed": 3, "create": 3, "move": 2, "delete": 1, "test": 2}


class World(Applying):
    def __init__(self, root, server, kind, has_check, preparations):
        self.user = User(root)
        self.done, self.trace = Counter(), []
        self._kind, self._server = kind, server
        self._arguments = ["--set", f"check={json.dumps([DIGEST])}"] if has_check else []
        self._preparations = (impatient, *preparations)
        server.author = script = Script()
        self.sessions = [Session(self.user, script) for _ in range(2)]
        self.rival = Rival(self.user, script, self._preparations)
        self._last_apply, self._told = None, ""
        self._unanswered = {}
        """The marks and modes that a session's edit could have touched, if it did not arrive. It may yet."""

    async def open(self, buffers=None):
        self.editor = self.user.editor = UnluckyEditor(
            self.user.root, self._kind, preparations=self._preparations, arguments=self._arguments
        )
        await self.editor.start(buffers)
        self._accept_state()

    async def close(self):
        for session in self.sessions:
            if session.work:
                session.work.gate.set()
        await self.rival.close()
        await self.editor.stop()
        assert not self._server.rejections

    def tally(self):
        return sum((session.ledger.verified for session in self.sessions), self.done)

    async def act(self, action, random):
        """An action that has nothing to act on is replaced by a run."""
        session = self.sessions[random.random() < 0.25]
        self.trace.append(f"{action} {self.sessions.index(session)}")
        if hasattr(self.user, action):
            getattr(self.user, action)(random)
            self._accept_state()
        elif await getattr(self, action)(session, random) is False:
            await getattr(self, action := "runs")(session, random)
        self.done.update([action, "actions"])
        await self._audit()

    async def runs(self, session, random):
        if not session.work:
            await self.starts_a_run(session, random)
        await session.finish()

    async def starts_a_run(self, session, random):
        if session.work:
            return False
        work = session.plan(random, *random.choices(list(WORKS), WORKS.values()))
        self.trace.append(f"  {work.calls}")
        await session.start(work)
        self._unanswered.pop(session, None)
        await session.reach_hold()
        if work.calls[0].name == "run_shell" and random.random() < 0.5:
            await self.editor.look(session.id, shown=False)
            self.user.types(random)
            self._accept_state()
        return None

    async def types_at_a_hunk(self, session, random):
        if not (hunks := [hunk for hunk in session.hunks if hunk["kind"] == "lines"]):
            return False
        hunk = random.choice(hunks)
        self.user.types(random, hunk["file"]["oldPath"], hunk["line"] - 1)
        self._accept_state()
        return None

    async def steers(self, session, random):
        """The message is followed by nothing, a cancel or a restart."""
        if not session.work:
            await self.starts_a_run(session, random)
        await session.steer(random)
        if then := random.choices([None, self.cancels, self.restarts], [8, 3, 1])[0]:
            await then(session, random)

    async def cancels(self, session, random):
        if not session.work:
            await self.starts_a_run(session, random)
        await self.editor.command("galley.cancel", session=session.id)
        await session.finish(stopped=True)

    async def restarts(self, session, random):
        await (self.editor.kill() if random.random() < 0.5 else self.editor.stop())
        await self.open(self.editor.buffers)
        for each in self.sessions:
            if each.work:
                await self.editor.look(each.id, shown=False)
                await each.finish(stopped=True)

    async def checks(self, session, random):
        if session.work or not (session.hunks and self._arguments):
            return False
        await self.editor.command("galley.check", session=session.id)
        await session.log.until(lambda events: any(each["type"] == "check_finished" for each in events))
        return None

    async def discards(self, session, random):
        if not session.hunks:
            return False
        chosen = random.choice([session.hunks, *[[random.choice(session.hunks)]] * 3])
        whole = len(chosen) > 1
        self.trace.append(f"  {[hunk['diff'] for hunk in chosen]}")
        await self.editor.command(
            "galley.discard", session=session.id, hunks=None if whole else ids_of(chosen)
        )
        self._settle(session, chosen)
        if whole and not session.work:
            session.ledger.stretches = Stretches()
        return None

    async def discards_and_undoes(self, session, random):
        if session.work or not session.hunks:
            return False
        chosen = random.choice([None, ids_of([random.choice(session.hunks)])])
        await self.editor.command("galley.discard", session=session.id, hunks=chosen)
        await self.editor.command("galley.undoDiscard", session=session.id)
        workspace, again = self.user.workspace(), await self.editor.look(session.id, shown=False)
        assert drafted(workspace, again) == drafted(workspace, session.proposal), "A discard was not undone."
        session.ledger.verified["undone discards"] += 1
        session.ledger.earlier = {}
        return None

    async def resolves(self, session, random):
        if not (conflicts := [hunk for hunk in session.hunks if hunk["conflict"]]):
            return False
        hunk, take = random.choice(conflicts), random.choice(["mine", "draft"])
        if hunk["kind"] == "rename":
            hunk = [each for each in conflicts if each["file"] is hunk["file"]][-1]
        self.trace.append(f"  {take} {hunk['diff']!r}")
        await self.editor.command("galley.resolve", session=session.id, hunk=hunk["id"], take=take)
        if take == "mine":
            self._settle(session, [hunk])
            return None
        workspace, file = self.user.workspace(), hunk["file"]
        session.ledger.earlier = {}
        if hunk["kind"] == "lines":
            new, old = signed([hunk], "+"), signed([hunk], "-")
            assert new - old <= session.ledger.allowed, "The draft's side brings back lines of the user's."
            assert not (old - new) & session.ledger.stretches.bystanders(hunk), (
                "The draft's side takes other lines."
            )
            session.ledger.verified["draft sides taken"] += 1
            session.ledger.overruled |= new & everywhere(workspace)
        session.ledger.allowed |= signed([hunk])
        if session.work and session.work.names & {file["path"], file["oldPath"]}:
            # The agent is changing that file without these lines, and its word is the later one.
            session.ledger.forgive(signed([hunk]))
        if hunk["kind"] == "rename":
            session.ledger.allowed |= {*workspace.get(file["path"], ()), *workspace[file["oldPath"]]}
            replaced = [each for each in session.hunks if each["file"]["oldPath"] == file["path"]]
            self._settle(session, replaced)
        return None

    def _settle(self, session, hunks, *, applied=False):
        session.ledger.earlier = {}
        session.ledger.forgive(signed(hunks))
        # A hunk that the agent is revising meanwhile may stay whole, and show again where the files lack it.
        revised = session.work.names if session.work and applied else ()
        session.ledger.settled |= signed([hunk for hunk in hunks if hunk["file"]["oldPath"] not in revised])
        if session.work:
            # The user's decision also holds for what the agent is writing meanwhile.
            session.work.removed = session.work.removed - signed(hunks) if applied else set()
            session.work.added = session.work.added if applied else set()

    def _accept_state(self):
        disk = self.user.disk(git=True)
        for session in self.sessions:
            if session.work and session.work.calls[0].name == "run_shell":
                # What a command read from a file that was written meanwhile is not known, so it may conflict.
                written = {name for name in session.work.names if disk.get(name) != self._state[0].get(name)}
                session.ledger.stretches.contested |= written
        self._state = disk, self.user.buffers()

    async def _audit(self):
        looks = [(each, await self.editor.look(each.id, shown=False)) for each in self.sessions if each.id]
        disk, accepted = self.user.disk(git=True), self._state[0]
        # An accepted mode is set when its edit shows, which can be soon after the editor has refused it.
        for name in disk.keys() & accepted.keys():
            if any(f"mode of {name}" in awaited for awaited in self._unanswered.values()):
                accepted[name] = disk[name][0], accepted[name][1]
        assert (disk, self.user.buffers()) == self._state, "Changed without acceptance."
        assert not [each for each in self.editor.messages if "internal error" in each]
        workspace = self.user.workspace(self._state[0])
        self.trace.append(f"  = { ({name: ' '.join(lines) for name, lines in workspace.items()}) }")
        for session, proposal in looks:
            session.sees(proposal)
            self.trace += [f"  < {output!r}" for output in session.outputs]
            session.outputs.clear()
            self.trace.append(
                f"  > {[(h['file']['oldPath'], h['conflict'], h['diff']) for h in session.hunks]}"
            )
            if session.work:
                # As in the ledger, a removal is no longer owed once the workspace has lacked the line.
                session.work.removed = session.work.removed & everywhere(workspace)
            if session in self._unanswered:
                session.ledger.earlier = {}
                session.ledger.removed = {
                    each for each in session.ledger.removed if each[0] in self._state[0]
                }
                session.ledger.allowed |= session.ledger.applied | self._unanswered[session]
            session.ledger.audit(workspace, proposal, running=bool(session.work))
