"""A second Galley in the same folder, as in a terminal beside the editor."""

from tests.faults.agent import Work
from tests.faults.oracle import marks
from tests.faults.unlucky import Log, UnluckyEditor, edit, of


class Rival:
    """Its process starts on first use. It knows no buffers, and writes to the disk."""

    def __init__(self, user, script, preparations):
        self._user, self._script = user, script
        self._editor = UnluckyEditor(user.root, "vscode", preparations=preparations, applies_edits=False)
        self._is_started = False
        self.told = []

    async def drafts(self, random, name):
        """Have it propose one more line for this file."""
        if not self._is_started:
            self._is_started = bool(await self._editor.start())
        self._name, (self._mark,) = name, self._user.fresh("u")
        anchor = random.choice(self._lines())
        work = Work(set(), [], turns=[edit(name, anchor, f"{anchor}\n{self._mark}")])
        session = (await self._editor.command("galley.run", task=self._script.task(work), new=True))[
            "session"
        ]
        await Log(self._user.root, session).until(lambda events: of("run_finished", events))
        await self._editor.look(session)
        self.told = []

    async def applies(self):
        """Whatever it says that it has applied must be in the file, with all that was there."""
        before = self._lines()
        self.told.append(told := await self._editor.deliver("galley.apply"))
        after = self._lines()
        assert (self._mark in after) == told.startswith("Applied 1"), f"The second Galley said: {told}"
        assert [mark for mark in after if mark != self._mark] == before, "The second Galley lost lines."

    async def close(self):
        if self._is_started:
            await self._editor.stop()

    def _lines(self):
        return marks(self._user.disk().get(self._name, (0, b""))[1].decode())
