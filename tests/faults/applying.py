"""The actions of the state machine that apply and revert, with the luck that they meet."""

from functools import partial
from itertools import permutations

from tests.faults.oracle import (
    assert_bytes_kept,
    boms,
    by_file,
    differing,
    drafted,
    everywhere,
    hunks_of,
    marks,
    modes,
    patched,
    signed,
)
from tests.support.editor import ReplyError


class Applying:
    """A part of `World`."""

    async def applies(self, session, random, chosen=None, luck=None):
        if not (clean := [hunk for hunk in session.hunks if not hunk["conflict"]]):
            return False
        chosen = chosen or (
            clean if random.random() < 0.5 else [each for each in clean if random.random() < 0.5] or clean
        )
        revision = (await self.editor.look(session.id))["revision"]
        self.trace.append(f"  {[hunk['diff'] for hunk in chosen]}")
        changed = signed(chosen) | modes(chosen) | boms(chosen, session.ledger.moved)
        with_all = chosen == session.hunks and random.random() < 0.5
        fields = {"revision": revision, "hunks": None if with_all else ids_of(chosen)}
        before, after, lucky = await self._deliver(session, random, "galley.apply", fields, changed, luck)
        arrived = [hunk for group in by_file(chosen) for hunk in _arrived(before, after, group)]
        assert _plain(after) == _plain(patched(before, arrived)), "The files are not as was reviewed."
        assert arrived == chosen or not lucky, "An apply that met no trouble is incomplete."
        self._settle(session, arrived, applied=True)
        for one, other in permutations(by_file(arrived), 2):
            session.ledger.carried |= {mark.lower() for mark in signed(one, "-") & signed(other, "+")}
        session.ledger.applied |= changed | everywhere(before).difference(everywhere(after))
        session.ledger.applied |= everywhere(after).difference(everywhere(before))
        self._last_apply = (session, before, after, after != patched(before, arrived)) if lucky else None
        now = hunks_of(await self.editor.look(session.id, shown=False))
        rewritten = {name for name in after if after[name] != before.get(name)}
        session.ledger.stretches.unanchored |= {
            hunk["id"] for hunk in now if hunk["conflict"] and hunk["file"]["oldPath"] in rewritten
        }
        if formatted := differing(after, patched(before, arrived)):
            # A pending hunk takes the place of the formatted form of the lines around it.
            session.ledger.allowed |= formatted
            session.ledger.applied |= formatted
            session.ledger.added -= formatted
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
        is_plain = not (session.work or any(each["conflict"] for each in session.hunks))
        workspace = self.user.workspace()
        shown = drafted(workspace, session.proposal)
        await self.applies(session, random, [hunk], "formatter")
        # A pending change that the formatter makes too is the formatter's from then on, and goes with its work.
        made = everywhere(self.user.workspace()) - everywhere(workspace) - signed([hunk], "+")
        absorbed = {mark.lower() for mark in made & everywhere(shown)}
        if random.random() < 0.7:
            await self._audit()
            await self.reverts(session, random)
            if is_plain and self.user.workspace() == workspace:
                again = drafted(workspace, await self.editor.look(session.id, shown=False))
                assert _plain(again) == _plain(shown), "A revert changed what the draft shows."
                changed = {mark.lower() for mark in differing(again, shown)}
                assert changed <= absorbed, "A revert offers the formatter's work."
                session.ledger.verified["drafts as before a formatter"] += 1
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
            names = self._told.partition("newer changes to ")[2].partition(", so those")[0].split(", ")
            is_plain = is_plain and not ledger.renamed.issuperset(names)
            assert session.work or not is_plain, "A revert did not put its hunks back."
        elif lucky and not session.work:
            shown = _marks(drafted(before, session.proposal))
            still = _marks(drafted(after, await self.editor.look(session.id, shown=False)))
            wrong = (shown & lost) - still or (back & still) - shown - ledger.carried
            assert not wrong, f"A revert changed what the draft shows: {wrong}."
            ledger.verified["reverts that kept the draft"] += 1
        pending = ledger.allowed | signed(session.hunks)
        for name in session.work.names if session.work else ():
            # A later change to the same lines takes the place of reverted hunks, also one that is not shown yet.
            if ledger.stretches.was_disturbed(name, before, latest_only=True):
                pending |= set(before.get(name, ()))
        # The hunks of a file in which it stopped halfway come back with the revert that finishes it.
        halfway = self._told.partition("stopped halfway in ")[2].partition(". Revert again")[0].split(", ")
        finished = {name: lines for name, lines in before.items() if name not in halfway}
        taken = {mark for mark in everywhere(finished) if mark.lower() in lost and not dropped}
        # A line comes back as the agent wrote it, unless later work was written on its formatted form.
        now = hunks_of(await self.editor.look(session.id, shown=False))
        offered = signed(now, "+")
        unformatted = {mark.lower() for mark in taken - offered - signed(hunks, "-")}
        if session.work:
            session.work.own = session.work.own | taken | unformatted
            # A rewrite that is under way may yet put the formatted form there.
            unformatted &= taken
        ledger.added |= (taken & offered | unformatted) - pending
        ledger.allowed |= ledger.applied | (everywhere(before) ^ everywhere(after))
        ledger.settled -= (everywhere(before) ^ everywhere(after)) | (signed(now) - signed(hunks))
        # A file that the revert takes away can come back as a new one, with the draft's side of its conflicts.
        gone = before.keys() - after.keys()
        ledger.allowed |= {mark for name in gone for mark in before[name]}
        ledger.allowed |= signed([hunk for hunk in hunks if hunk["file"]["oldPath"] in gone])
        # A hunk that is put back can be hidden on this branch, and show on the other.
        ledger.reverted |= ledger.applied - pending - self.user.on_one_branch_only()
        ledger.stretches.contested |= {
            name for name in {*before, *after} if before.get(name) != after.get(name)
        }
        # A hunk also comes back for a file that the revert leaves as it is, such as one that this branch lacks.
        ledger.stretches.contested |= {
            hunk["file"]["oldPath"] for hunk in now if hunk["id"] not in ids_of(hunks)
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
            self._unanswered[session] = everywhere(before) | {each for each in changed if "mode of" in each}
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


def ids_of(hunks):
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
