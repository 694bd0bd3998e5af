"""A user, an editor, `galley lsp` with two sessions, and a second Galley.

After each action, promises 1 to 4 are checked.
"""

import json
from collections import Counter
from functools import partial

from tests.faults.agent import Script, Session
from tests.faults.oracle import (
    DIGEST,
    assert_bytes_kept,
    by_file,
    drafted,
    everywhere,
    hunks_of,
    marks,
    modes,
    patched,
    signed,
)
from tests.faults.rival import Rival
from tests.faults.stretches import Stretches
from tests.faults.unlucky import UnluckyEditor, impatient
from tests.faults.user import User
from tests.support.editor import ReplyError

WORKS = {"edit": 20, "rewrite": 5, "sed": 3, "create": 3, "move": 2, "delete": 1, "test": 2}


class World:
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
        """The marks that a session's edit could have touched, if it did not arrive. A file may show it soon after."""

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
        await self.editor.command("galley.discard", session=session.id, hunks=None if whole else _ids(chosen))
        self._settle(session, chosen)
        if whole and not session.work:
            session.ledger.stretches = Stretches()
        return None

    async def discards_and_undoes(self, session, random):
        if session.work or not session.hunks:
            return False
        chosen = random.choice([None, _ids([random.choice(session.hunks)])])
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
        session.ledger.allowed |= signed([hunk])
        if session.work and session.work.names & {file["path"], file["oldPath"]}:
            # The agent is changing that file without these lines, and its word is the later one.
            session.ledger.forgive(signed([hunk]))
        if hunk["kind"] == "rename":
            session.ledger.allowed |= {*workspace.get(file["path"], ()), *workspace[file["oldPath"]]}
            replaced = [each for each in session.hunks if each["file"]["oldPath"] == file["path"]]
            self._settle(session, replaced)
        return None

    async def applies(self, session, random, chosen=None, luck=None):
        if not (clean := [hunk for hunk in session.hunks if not hunk["conflict"]]):
            return False
        chosen = chosen or (
            clean if random.random() < 0.5 else [each for each in clean if random.random() < 0.5] or clean
        )
        revision = (await self.editor.look(session.id))["revision"]
        self.trace.append(f"  {[hunk['diff'] for hunk in chosen]}")
        changed = signed(chosen) | modes(chosen)
        with_all = chosen == session.hunks and random.random() < 0.5
        fields = {"revision": revision, "hunks": None if with_all else _ids(chosen)}
        before, after, lucky = await self._deliver(session, random, "galley.apply", fields, changed, luck)
        arrived = [hunk for group in by_file(chosen) for hunk in _arrived(before, after, group)]
        assert _plain(after) == _plain(patched(before, arrived)), "The files are not as was reviewed."
        assert arrived == chosen or not lucky, "An apply that met no trouble is incomplete."
        self._settle(session, arrived, applied=True)
        session.ledger.applied |= changed | everywhere(before).difference(everywhere(after))
        session.ledger.applied |= everywhere(after).difference(everywhere(before))
        self._last_apply = (session, before, after, after != patched(before, arrived)) if lucky else None
        if formatted := everywhere(after) ^ everywhere(patched(before, arrived)):
            # A pending hunk takes the place of the formatted form of the lines around it.
            session.ledger.allowed |= formatted
            session.ledger.added -= formatted
            now = hunks_of(await self.editor.look(session.id, shown=False))
            was_clean = {hunk["id"] for hunk in session.hunks if not hunk["conflict"]}
            had_conflict = {hunk["file"]["oldPath"] for hunk in session.hunks if hunk["conflict"]}
            for hunk in now if lucky else ():
                if hunk["id"] in was_clean and hunk["file"]["oldPath"] not in had_conflict:
                    assert not hunk["conflict"], "The formatter made a conflict."
                    session.ledger.verified["hunks that outlived a formatter"] += 1
        return None

    async def applies_and_reverts(self, session, random):
        if await self.applies(session, random) is False:
            return False
        await self._audit()
        await self.reverts(session, random)
        return None

    async def applies_one_and_formats(self, session, random):
        """It takes a hunk of the file that has most, so that the formatter meets pending ones."""
        files = by_file([hunk for hunk in session.hunks if hunk["kind"] == "lines" and not hunk["conflict"]])
        if not (files and self.editor.habits.options.get("save")):
            return False
        self.user.saves(random)
        self._accept_state()
        await self._audit()
        ids = {hunk["id"] for hunk in max(files, key=len)}
        hunk = random.choice([hunk for hunk in session.hunks if hunk["id"] in ids])
        await self.applies(session, random, [hunk], "formatter")
        if random.random() < 0.7:
            await self._audit()
            await self.reverts(session, random)
        return None

    async def applies_beside_another_galley(self, session, random):
        """That one tries while the editor holds this one's edit, and again afterwards."""
        disk = self.user.disk()
        names = [hunk["file"]["oldPath"] for hunk in session.hunks if not hunk["conflict"]]
        if not (names := [name for name in names if name in disk and marks(disk[name][1].decode())]):
            return False
        await self.rival.drafts(random, random.choice(names))
        self.editor.while_held = self.rival.applies
        await self.applies(session, random)
        self.editor.while_held = None
        if self.rival.told:
            assert "Another apply" in self.rival.told[0], "Two applies were under way at once."
            session.ledger.verified["applies that kept another out"] += 1
        await self._audit()
        disk = self.user.disk()
        await self.rival.applies()
        self.user.reload(disk)
        self._accept_state()
        return None

    async def applies_an_old_revision(self, session, random):
        if not session.hunks:
            return False
        await self.editor.look(session.id)
        try:
            await self.editor.command(
                "galley.apply", session=session.id, revision=session.proposal["revision"] - 1
            )
        except ReplyError:
            return None
        raise AssertionError("An old revision was applied.")

    async def reverts(self, session, random):
        if not session.proposal.get("canRevert"):
            return False
        ledger, last, hunks = session.ledger, self._last_apply, session.hunks
        before, after, lucky = await self._deliver(session, random, "galley.revert", {}, ledger.applied)
        lost, back = (_marks(a) - _marks(b) for a, b in ((before, after), (after, before)))
        assert lost | back <= {mark.lower() for mark in ledger.applied}, "A revert changed the user's lines."
        if lucky and last and last[0] is session and last[2] == before:
            assert after == last[1], "A revert did not restore the files."
            ledger.verified["exact reverts after a formatter" if last[3] else "exact reverts"] += 1
        dropped = "not back in it" in self._told
        if dropped:
            is_plain = not any(hunk["conflict"] or hunk["kind"] in ("file", "rename") for hunk in hunks)
            assert session.work or not is_plain, "A revert did not put its hunks back."
        elif lucky and not session.work:
            shown = _marks(drafted(before, session.proposal))
            still = _marks(drafted(after, await self.editor.look(session.id, shown=False)))
            assert shown & lost <= still and not back & still - shown, (
                "A revert changed what the draft shows."
            )
            ledger.verified["reverts that kept the draft"] += 1
        pending = ledger.allowed | signed(session.hunks)
        for name in session.work.names if session.work else ():
            # A later change to the same lines takes the place of reverted hunks, also one that is not shown yet.
            if ledger.stretches.was_disturbed(name, before, latest_only=True):
                pending |= set(before.get(name, ()))
        taken = {mark for mark in everywhere(before) if mark.lower() in lost and not dropped}
        ledger.added |= taken - pending
        if session.work:
            session.work.own = session.work.own | taken
        ledger.allowed |= ledger.applied | (everywhere(before) ^ everywhere(after))
        ledger.settled -= everywhere(before) ^ everywhere(after)
        # A file that the revert takes away can come back as a new one, with the draft's side of its conflicts.
        gone = before.keys() - after.keys()
        ledger.allowed |= {mark for name in gone for mark in before[name]}
        ledger.allowed |= signed([hunk for hunk in hunks if hunk["file"]["oldPath"] in gone])
        # A hunk that is put back can be hidden on this branch, and show on the other.
        ledger.reverted |= ledger.applied - pending - self.user.on_one_branch_only()
        ledger.stretches.contested |= {
            name for name in {*before, *after} if before.get(name) != after.get(name)
        }
        ledger.earlier, self._last_apply = {}, None
        return None

    async def _deliver(self, session, random, command, fields, changed, luck=None):
        """Return the workspace before and after, and whether nothing got in the way."""
        editor, user = self.editor, self.user
        disk, buffers, before = user.disk(), user.buffers(), user.workspace()
        luck = luck or random.choices(["good", "declined", "typing", "formatter"], [14, 2, 3, 2])[0]
        typed = {}

        def mishap(params):
            if luck == "declined":
                return {"applied": editor.habits.silent_in_commands}
            steps = params["edit"]["documentChanges"]
            for document in (step.get("textDocument", {}) for step in steps):
                name = str(editor.path(document.get("uri", "")).relative_to(user.root))
                if luck == "typing" and document.get("version") is not None and random.random() < 0.5:
                    user.types(random, name)
                    typed[name] = user.workspace()[name]
            return None

        editor.mishap = mishap
        editor.on_save = partial(user.format, letter=random.choice("wwua")) if luck == "formatter" else None
        told = await editor.deliver(command, session=session.id, **fields)
        editor.mishap = editor.on_save = None
        self._told = told
        self.trace.append(f"  {luck}: {told}")
        assert "internal error" not in told
        assert_bytes_kept(disk, user.disk(), changed)
        user.reload(disk, unsaved_too=True)
        user.can_undo(buffers)
        self._accept_state()
        lucky = told.startswith(("Applied", "Reverted")) and "Not changed" not in told
        if not lucky:
            self._unanswered[session] = everywhere(before)
        else:
            self._unanswered.pop(session, None)
        self.done["delivered" if lucky else "undelivered"] += 1
        after = user.workspace()
        for name, lines in typed.items():
            # No edit is made to a file that has changed under it, though the file may still be renamed.
            holders = [each for each in after if after[each] == lines and each not in before.keys() - {name}]
            assert holders, f"What was typed in {name} during the edit is lost."
            after[holders[0]] = before[name]
        return before, after, lucky and not typed

    def _settle(self, session, hunks, *, applied=False):
        session.ledger.earlier = {}
        session.ledger.forgive(signed(hunks))
        session.ledger.settled |= signed(hunks)
        if session.work:
            # The user's decision also holds for what the agent is writing meanwhile.
            session.work.removed = session.work.removed - signed(hunks) if applied else set()
            session.work.added = session.work.added if applied else set()

    def _accept_state(self):
        self._state = self.user.disk(git=True), self.user.buffers()

    async def _audit(self):
        looks = [(each, await self.editor.look(each.id, shown=False)) for each in self.sessions if each.id]
        assert (self.user.disk(git=True), self.user.buffers()) == self._state, "Changed without acceptance."
        assert not [each for each in self.editor.messages if "internal error" in each]
        workspace = self.user.workspace(self._state[0])
        self.trace.append(f"  = { ({name: ' '.join(lines) for name, lines in workspace.items()}) }")
        for session, proposal in looks:
            session.sees(proposal)
            self.trace.append(
                f"  > {[(h['file']['oldPath'], h['conflict'], h['diff']) for h in session.hunks]}"
            )
            if session in self._unanswered:
                session.ledger.earlier = {}
                session.ledger.removed = {
                    each for each in session.ledger.removed if each[0] in self._state[0]
                }
                session.ledger.allowed |= session.ledger.applied | self._unanswered[session]
            session.ledger.audit(workspace, proposal, running=bool(session.work))


def _ids(hunks):
    return [hunk["id"] for hunk in hunks]


def _plain(workspace):
    """Without the formatter's work."""
    return {name: [mark.lower() for mark in lines] for name, lines in workspace.items()}


def _marks(workspace):
    return everywhere(_plain(workspace))


def _arrived(before, after, hunks):
    """Those of one file's hunks that were made. An editor can make a rename without its edits, or the reverse."""
    names = {
        hunks[0]["file"]["oldPath"],
        *(each["file"]["path"] for each in hunks if each["kind"] == "rename"),
    }
    for part in (hunks, hunks[:1], hunks[1:]) if hunks[0]["kind"] == "rename" else (hunks,):
        expected = _plain(patched(before, part))
        if all(expected.get(name) == _plain(after).get(name) for name in names):
            return part
    return []
