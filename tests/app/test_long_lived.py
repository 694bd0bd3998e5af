"""What a server that runs for weeks gives back, and what a crash leaves."""

import os
import threading

from msgspec.structs import replace

from galley.app.app import IDLE_SESSIONS
from galley.app.configuration import Configuration
from galley.events import CheckFinished, Question, QuestionAnswered
from galley.scripted.replies import call
from galley.store.sessions import SessionStore
from tests.support.driver import until

FILES = {"a.py": "one = 1\n"}
COMMAND = call("run_shell", command="cat a.py")


def sandboxes():
    return {thread for thread in threading.enumerate() if thread.name.startswith("galley-sandbox")}


async def crash(project):
    log = SessionStore(os.fspath(project.root)).path_of(project.session.id)
    so_far = log.read_bytes()
    await project.app.close()
    log.write_bytes(so_far)


async def test_only_the_latest_sessions_keep_a_sandbox(galley, server):
    project, others = galley(FILES, sandbox="copy", allowed=["shell"]), sandboxes()
    first = project.session
    for _ in range(IDLE_SESSIONS + 2):
        await project.run(COMMAND, "Done.")
        project.client.new_session()
    await until(lambda: len(sandboxes() - others) == IDLE_SESSIONS + 1, seconds=10)
    project.client.session(first.id)
    await project.run(COMMAND, "Done.")
    assert "one = 1" in server.results[-1].text


async def test_a_change_of_settings_keeps_the_client_unless_it_concerns_the_model(galley, server):
    project = galley(FILES)
    for change, clients in [({}, 1), ({"max_steps": 5}, 1), ({"effort": "xhigh"}, 2)]:
        project.client.configuration = Configuration(replace(project.client.settings, **change))
        await project.run(call("read_file", path="a.py"), "Done.")
        # Each client asks the Models API once.
        assert len(await until(lambda wanted=clients: server.lookups[wanted - 1 :])) == 1
    assert server.requests[-1]["output_config"] == {"effort": "xhigh"}


async def test_a_session_that_is_deleted_during_a_listing_is_left_out(galley, monkeypatch):
    project, listed = galley(FILES), SessionStore.ids
    await project.run("Done.")
    monkeypatch.setattr(SessionStore, "ids", lambda store: [*listed(store), "deleted"])
    assert [summary.session for summary in await project.app.sessions()] == [project.session.id]


async def test_a_crash_during_a_checks_question_leaves_none_open(galley):
    project = galley(FILES, confinement="none", check=["true"])
    await project.run("Done.")
    project.review.check()
    await until(lambda: project.of(Question))
    await crash(project)
    closing = galley().client.latest_session().journal.past()[-2:]
    assert list(map(type, closing)) == [QuestionAnswered, CheckFinished]


async def test_the_end_of_a_crashed_run_is_history_and_no_live_event(galley):
    project = galley(FILES)
    project.start(call("ask_user", question="Well?"))
    await until(lambda: project.of(Question))
    await crash(project)
    again = galley()
    assert again.client.latest_session().journal.past()[-1].outcome == "cancelled"
    assert again.events == []


async def test_a_session_that_never_ran_leaves_no_file(galley):
    project = galley(FILES)
    project.client.new_session()
    await project.app.close()
    assert list(SessionStore(os.fspath(project.root)).folder.iterdir()) == []
