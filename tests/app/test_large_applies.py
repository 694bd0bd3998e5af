"""An apply is prepared while the editor goes on, and a large one does not open its files there."""

import asyncio
import threading

import pytest

from galley.app import review
from galley.apply.deliver import MAX_OPENED
from galley.apply.editor import Editor
from galley.errors import GalleyError
from galley.scripted.replies import call
from tests.faults.unlucky import UnluckyEditor, edit
from tests.support.driver import until
from tests.support.files import write_tree

TEXT = "one\ntwo\nthree\n"


class Carrying(Editor):
    """It puts each update's text in the file's buffer."""

    def carries(self, update):
        return True

    async def apply(self, updates):
        for update in updates:
            self.project.type(update.path, update.after.text)
        return []


async def apply_with(project, monkeypatch, meanwhile):
    """`meanwhile` runs on the event loop, after the first plan is made and before it is used."""
    plan_apply, planned, done = review.plan_apply, threading.Event(), threading.Event()

    def held(*arguments):
        updates = plan_apply(*arguments)
        planned.set()
        assert done.wait(30)
        return updates

    monkeypatch.setattr(review, "plan_apply", held)
    applying = asyncio.create_task(project.apply([(await project.hunks())[0].id]))
    await until(planned.is_set)
    assert not project.session.is_idle
    meanwhile()
    done.set()
    return await applying


async def test_what_is_typed_while_an_apply_is_prepared_stays(galley, monkeypatch):
    editor = Carrying()
    project = editor.project = galley({"a.txt": TEXT}, editor=editor)
    await project.run(edit("a.txt", "three", "3"), "Done.")
    await apply_with(project, monkeypatch, lambda: project.type("a.txt", f"mine\n{TEXT}"))
    assert (project.drafted("a.txt"), await project.hunks()) == ("mine\none\ntwo\n3\n", [])


async def test_what_is_discarded_while_an_apply_is_prepared_is_not_applied(galley, monkeypatch):
    project = galley({"a.txt": TEXT})
    await project.run(edit("a.txt", "three", "3"), "Done.")
    with pytest.raises(GalleyError, match="no hunk"):
        await apply_with(project, monkeypatch, project.review.discard)
    assert (project.root / "a.txt").read_text() == TEXT


async def test_a_large_apply_gives_the_editor_only_its_open_files(root, server):
    names = [f"{number}.txt" for number in range(MAX_OPENED + 1)]
    editor = await UnluckyEditor(write_tree(root, dict.fromkeys(names, TEXT))).start()
    editor.type("0.txt", "mine\n")
    server.add(call("run_shell", command="sed -i s/three/3/ *.txt"), "Done.")
    await editor.look((await editor.run())["session"])
    for command, text in [("galley.apply", "one\ntwo\n3\n"), ("galley.revert", TEXT)]:
        assert not (await editor.command(command))["warning"]
        assert [*editor.buffers] == [root / "0.txt"]
        assert [*map(editor.text, names)] == [f"mine\n{text}", *[text] * MAX_OPENED]
    await editor.stop()
