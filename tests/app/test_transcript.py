"""The items that every front shows: live, to one that joins late, and after a resume."""

import shlex
import sys
import threading

from msgspec.structs import replace

from galley.app.items import Ending, Note, Reply, Step
from galley.events import Compared, TextDelta
from galley.scripted.replies import call, fault, pause, reply, thinking
from tests.support.driver import until


class Mirror:
    """What a front keeps, from a snapshot and the updates after it."""

    def __init__(self, project):
        self.items, self.seen, self.seq = {}, [], -1
        self.take(project.session.transcript.snapshot())
        project.client.follow(self.take)

    def take(self, update):
        assert update.seq > self.seq
        self.seq = update.seq
        for each in update.removed:
            del self.items[each]
        self.items |= {item.id: item for item in update.items}
        self.seen += update.items
        for more in update.appended:
            item = self.items[more.id]
            self.items[more.id] = replace(item, **{more.field: getattr(item, more.field) + more.text})

    def lines(self):
        return [words for item in self.items.values() if (words := in_words(item))]


def in_words(item):
    words = getattr(item, "title", "") or item.text
    result = getattr(item, "result", "")
    return words and "  " * bool(item.parent) + words + (f" [{result}]" if result else "")


async def test_a_resumed_session_shows_what_the_live_one_did(galley):
    project = galley({"a.txt": "a\n"}, check=["test -f b.txt"])
    live = Mirror(project)
    await project.run("Taken back.", task="First.")
    project.session.rewind(project.session.transcript.snapshot().items[0].run)
    await project.run(
        reply("Half", call("read_file", path="a.txt"), stop="max_tokens"),
        fault(529),
        reply(thinking("Hm."), "Looking.", call("delegate", task="Look.")),
        call("read_file", path="a.txt"),
        "Seen.",
        reply(call("write_file", path="b.txt", content="b\n"), call("remember", key="k", value="v")),
        reply(call("remember", key="k", value=""), call("run_shell", command="exit 3")),
        "Finished.",
        task="Second.",
    )
    await project.apply()
    assert live.lines() == [
        "Second.",
        "Looking.",
        "Delegate: Look.",
        "  Read a.txt",
        "  Seen.",
        "Write b.txt",
        "Remembered k: v",
        "Forgot k",
        "Run exit 3 [exit status 3]",
        "Finished.",
        "Check test -f b.txt [passed]",
        "Done",
        "You accepted 1 hunk in b.txt",
    ]
    assert len({item.id for item in live.seen if isinstance(item, Note) and item.retry_at}) == 1
    state = project.session.transcript.state
    await project.app.close()
    resumed = galley().client.latest_session().transcript.snapshot()
    assert (resumed.items, resumed.state) == (list(live.items.values()), state)


async def test_joining_in_mid_reply_misses_and_repeats_nothing(galley):
    project, go_on = galley(), threading.Event()
    project.start(reply("The start", pause(go_on), "and the end."))
    await until(lambda: "".join(each.text for each in project.of(TextDelta)) == "The start")
    late = Mirror(project)
    assert late.lines() == ["Do the task.", "The start"]
    go_on.set()
    await project.session.runner.wait()
    assert list(late.items.values()) == project.session.transcript.snapshot().items
    assert [type(item) for item in late.items.values()][1:] == [Reply, Ending]


async def test_a_question_is_data_and_a_refused_step_is_denied(galley):
    project = galley()
    project.start(call("run_shell", command="echo a\n\necho b", access="network"), "Fine.")
    (prompt,) = await until(lambda: project.session.transcript.waiting)
    assert (prompt.subject, prompt.free_text) == ("echo a\n\necho b", "")
    assert [option.key for option in prompt.options] == ["y", "s", "a", "n"]
    project.session.questions.answer(prompt.question, prompt.options[-1].value)
    await project.session.runner.wait()
    items = project.session.transcript.items
    assert items[prompt.id].result == "Denied"
    assert [item.status for item in items.values() if isinstance(item, Step)] == ["denied"]


async def test_what_two_checks_both_prove_is_said_once(galley):
    checks = [f"{shlex.quote(sys.executable)} -m pytest {option}" for option in ("-q", "-v")]
    project = galley({"a.py": "ONE = 2\n", "pytest.ini": ""}, check=checks)
    test = "import a\n\n\ndef test_one():\n    assert a.ONE == 1\n"
    live, fix = Mirror(project), call("edit_file", path="a.py", edits=[{"old": "2", "new": "1"}])
    await project.run(reply(fix, call("write_file", path="test_a.py", content=test)), "Done.")
    await until(lambda: sum(isinstance(each, Compared) for each in project.events) == 2)
    assert sum("Fails without this change" in each for each in live.lines()) == 1
