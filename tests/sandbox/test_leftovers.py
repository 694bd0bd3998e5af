"""What commands left lasts from one process to the next, within limits."""

import os

import pytest

from galley.sandbox import leftovers
from galley.sandbox.executor import Executor
from galley.sandbox.sandbox import Sandbox
from galley.sandbox.types import Command
from galley.scripted.replies import call
from tests.sandbox.bench import for_real
from tests.support.driver import until

FILES = {".gitignore": "deps/\nout\n", "deps/old": "", "deps/gone": "", "in": "real\n"}
INSTALL = (
    'mkdir deps/new empty ~/tool; echo $PWD > deps/new/place; ln -s "$PWD/in" deps/link; rm deps/gone; '
    "echo home > ~/tool/file"
)
LOOK = 'ls deps; ls -d empty; cat ~/tool/file deps/link; test . -ef "$(cat deps/new/place)"'
SEEN = "link\nnew\nold\nempty\nhome\nreal\n"


async def restart(bench):
    await bench.sandbox.close(keep_leftovers=True)
    bench.sandbox = Sandbox(bench.workspace, bench.settings, "session")


@pytest.fixture
async def installed(each_backend):
    bench = await each_backend(FILES)
    await restart(bench)
    await bench.output(INSTALL)
    return bench


async def test_they_last_over_restarts_and_never_reach_a_check(installed):
    await restart(installed)
    await restart(installed)

    result = await installed.run(LOOK)

    assert (result.tail, result.exit_code, result.was_clean) == (SEEN, 0, False)
    assert (result.leftovers, result.notes) == ((), ())
    (clean,) = await installed.sandbox.run_clean([Command("ls deps", ".", 60)], {}, print)
    assert clean.tail == "gone\nold\n"
    await restart(installed)
    assert await installed.output(LOOK) == SEEN


async def test_another_executor_can_start_from_a_copy_of_them(installed):
    await installed.sandbox._working.share_leftovers("job")
    job = Executor(installed.workspace, installed.settings, "job")

    result = await job.run(
        Command(f"{LOOK} && echo changed | tee ~/tool/file deps/new/place", ".", 60), {}, print
    )
    await job.close()

    assert result.tail == SEEN + "changed\n"
    assert await installed.output(LOOK) == SEEN


@pytest.mark.parametrize("restarts", [False, True])
async def test_a_real_install_replaces_them_and_the_model_is_told(installed, restarts):
    if restarts:
        await restart(installed)
    for_real(installed.root, "sleep 0.02; touch deps/theirs")

    result = await installed.run("ls deps; cat ~/tool/file")

    assert result.tail == "gone\nold\ntheirs\nhome\n"
    assert "wrote to deps" in result.notes[0]


async def test_what_was_built_from_a_discarded_change_is_built_again(each_backend):
    bench, build = await each_backend(FILES), "[ out -nt in ] || { sleep 0.02; cp in out; }; cat out"
    await restart(bench)
    bench.draft({"in": "drafted\n"})
    assert await bench.output(build) == "drafted\n"

    await restart(bench)
    bench.snapshot.clear()

    assert await bench.output(build) == "real\n"


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_DAYS"])
async def test_past_a_limit_they_are_removed(installed, monkeypatch, limit):
    await installed.sandbox.close(keep_leftovers=True)
    (stored,) = leftovers.stored_folders("session")
    monkeypatch.setattr(leftovers, limit, 0)

    installed.sandbox = Sandbox(installed.workspace, installed.settings, "another")
    await installed.output("true")

    await until(lambda: not os.path.exists(stored))


async def test_a_session_keeps_them_as_long_as_its_draft(galley, server):
    project = galley(FILES, allowed=["shell"])
    look = call("run_shell", command="ls deps")
    await project.run(call("run_shell", command="touch deps/new; echo drafted > in"), "Done.")
    await project.app.close()

    for listing, told in (("gone\nnew\nold\n", False), ("gone\nold\n", True)):
        project = galley(allowed=["shell"])
        project.client.latest_session()
        await project.run(look, "Done.")
        assert server.results[-1].text.startswith(listing)
        assert ("wrote to deps is gone" in server.results[-1].text) == told
        if not told:
            await project.apply()
        await project.app.close()
