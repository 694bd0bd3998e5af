"""Commands in the background, through the real application. Every server here is the test's own, on loopback."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.request
from pathlib import Path

import psutil
import pytest

from galley.app.commands import perform
from galley.events import JobChanged
from galley.sandbox.confine import loopback
from galley.scripted.replies import call, reply
from tests.sandbox.bench import choose
from tests.support.driver import until
from tests.support.files import tree_state, write_tree
from tests.support.programs import unavailable

FILES = {"page.txt": "real\n", "other.txt": "other\n", ".gitignore": "deps/\n"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def serve(port):
    return call(
        "run_shell", command=f"python3 -m http.server {port} --bind 127.0.0.1", background=True, timeout=60
    )


def shell(command, **more):
    return call("run_shell", command=command, **more)


def fetch_line(port, name):
    return f"python3 -c \"import urllib.request as r; print(r.urlopen('http://127.0.0.1:{port}/{name}').read())\""


def edit(path, old, new):
    return call("edit_file", path=path, edits=[{"old": old, "new": new}])


def get(url):
    try:
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=20) as response:
            return response.read().decode()
    except OSError:
        return None


async def shows(url, text):
    async with asyncio.timeout(30):
        while await asyncio.to_thread(get, url) != text:
            await asyncio.sleep(0.02)


async def url_of(project, number="1"):
    return (await until(lambda: project.session.jobs.statuses[number].urls))[0]


@pytest.fixture
def open_on(galley, monkeypatch, tmp_path_factory):
    async def open_project(way, files=FILES, **settings):
        project = galley(files, allowed=["shell"], **choose(way, monkeypatch, tmp_path_factory), **settings)
        sandbox = project.session.runner.toolbox.commands(project.client).sandbox
        try:
            confined = (await sandbox.capabilities()).confined
        except Exception as error:  # noqa: BLE001
            unavailable(str(error))
        if not (confined or way == "unconfined copy"):
            unavailable(f"Nothing confines {way} here.")
        return project

    return open_project


EACH_WAY = pytest.mark.parametrize("way", ["overlay", "old bubblewrap", "copy", "unconfined copy"])
BOTH = pytest.mark.parametrize("way", ["overlay", "copy"])


@EACH_WAY
async def test_a_server_follows_the_draft_for_commands_and_for_the_user(open_on, server, way):
    project, port = await open_on(way), free_port()
    before = tree_state(project.root)
    await project.run(
        reply(shell("mkdir deps; echo installed > deps/lib"), edit("page.txt", "real", "first"), serve(port)),
        "Up.",
    )
    url = await url_of(project)
    assert url.startswith("http://127.0.0.1:")
    await shows(f"{url}page.txt", "first\n")
    await shows(f"{url}deps/lib", "installed\n")

    new = call("write_file", path="new/deep.txt", content="new\n")
    changes = edit("page.txt", "first", "second"), new, call("delete_file", path="other.txt")
    await project.run(
        reply(*changes, shell(fetch_line(port, "page.txt"))), call("read_file", path="job:1"), "Done."
    )
    assert "second" in server.results[-2].text and "GET /page.txt" in server.results[-1].text
    await shows(f"{url}new/deep.txt", "new\n")
    await shows(f"{url}other.txt", None)
    assert tree_state(project.root) == before

    project.review.discard()
    await shows(f"{url}page.txt", "real\n")
    await shows(f"{url}other.txt", "other\n")
    project.type("page.txt", "typed\n")
    await shows(f"{url}page.txt", "typed\n")
    write_tree(project.root, {"other.txt": "saved\n"})
    await shows(f"{url}other.txt", "saved\n")

    assert url in await perform(project.review, "/jobs")
    await perform(project.review, "/jobs 1")
    await shows(f"{url}page.txt", None)
    await project.run("Noted.")
    assert "Job 1 (python3 -m http.server" in project.told() and "stopped by the user" in project.told()


async def test_the_preview_runs_beside_the_users_own_server_on_the_same_port(open_on):
    project = await open_on("overlay")
    with socket.create_server(("127.0.0.1", 0)) as own:
        await project.run(serve(own.getsockname()[1]), "Up.")
        await shows(f"{await url_of(project)}page.txt", "real\n")


@BOTH
async def test_a_job_is_confined_and_its_writes_are_never_hunks(open_on, server, way):
    project = await open_on(way, FILES | {".env": "PASSWORD=made-up-123\n"}, interactive=False)
    before = tree_state(project.root)
    with socket.create_server(("127.0.0.1", 0)) as own:
        reach = f"(: > /dev/tcp/127.0.0.1/{own.getsockname()[1]}) 2>/dev/null || echo unreached"
        line = f"echo job > page.txt; touch made; rev .env; {reach}; exit 3"
        await project.run(shell(line, background=True), shell("wait %1"), shell("cat page.txt; ls"), "Done.")
    _, waited, looked = (result.text for result in server.results)
    assert "unreached\nJob 1 has ended: exit status 3." in waited and "321-pu" not in waited
    assert "Galley withholds" in waited
    assert looked.startswith("real\n") and "made" not in looked
    assert await project.hunks() == [] and tree_state(project.root) == before


@BOTH
async def test_a_link_that_a_job_makes_does_not_lead_an_edit_to_real_files(open_on, way):
    project = await open_on(way, FILES | {"src/a.txt": "real\n"})
    outside = write_tree(project.root.with_name("outside"), {"a.txt": "kept\n"})
    swap = f"rm -r src; ln -s {outside} src; {serve(free_port()).input['command']}"
    await project.run(shell(swap, background=True), "Up.")
    url = await url_of(project)
    await project.run(reply(edit("src/a.txt", "real", "draft"), edit("page.txt", "real", "draft")), "Done.")
    await shows(f"{url}page.txt", "draft\n")
    await project.session.jobs.follow()
    assert (outside / "a.txt").read_text() == "kept\n"


@pytest.mark.parametrize("way", ["overlay", "copy", "unconfined copy"])
async def test_a_check_never_depends_on_a_job_unseen(open_on, way):
    port = free_port()
    project = await open_on(way, check=[fetch_line(port, "page.txt")], answers=["deny"])
    await project.run(serve(port), "Up.")
    await shows(f"{await url_of(project)}page.txt", "real\n")
    await project.run(
        reply(edit("page.txt", "real", "draft"), shell(fetch_line(port, "page.txt"))), "Done.", "So?"
    )
    assert project.answers, "The job's port was offered as a grant."
    proposal = await project.review.proposal()
    if way == "unconfined copy":
        assert "could reach the job" in str([proposal.evidence, proposal.details])
    else:
        assert proposal.verdict == "failed"


async def test_the_model_hears_of_an_end_once_and_can_stop_a_job_and_there_is_a_limit(
    open_on, server, monkeypatch
):
    monkeypatch.setattr("galley.tools.jobs.START_SECONDS", 0)
    monkeypatch.setattr("galley.tools.jobs.MAX_RUNNING", 2)
    project = await open_on("overlay")
    waiting = shell("until [ -e go ]; do sleep 0.05; done; echo finished; exit 2", background=True)
    sleeping = shell("sleep 600", background=True)
    await project.run(reply(waiting, sleeping, sleeping), shell("kill %2"), shell("kill %9"), "Done.")
    assert "First `kill` one of %1, %2" in server.results[2].text
    assert "stopped by the agent" in server.results[3].text and "no job 9" in server.results[4].text
    await project.run(call("write_file", path="go", content=""), "Done.")
    await until(lambda: not project.session.jobs.any_running)
    await project.run("Noted.")
    everything = str(server.requests[-1]["messages"])
    assert everything.count("has ended: exit status 2") == 1 and everything.count("stopped by the agent") == 1


async def test_a_job_that_prints_without_end_is_stopped(open_on, server, monkeypatch):
    monkeypatch.setattr("galley.sandbox.jobs.job.MAX_CHARACTERS", 100_000)
    project = await open_on("overlay")
    await project.run(shell("yes", background=True), shell("wait %1"), "Done.")
    assert "printed over 100,000 characters" in server.results[1].text


async def test_a_job_that_needs_a_withheld_file_runs_again_after_one_grant(open_on, server, monkeypatch):
    monkeypatch.setattr("galley.tools.jobs.START_SECONDS", 60)
    project = await open_on("overlay", FILES | {".env": "PASSWORD=made-up-123\n"}, answers=["allow"])
    line = f'. ./.env; echo "$PASSWORD"; test "$PASSWORD" && {serve(free_port()).input["command"]}'
    await project.run(shell(line, background=True), "Up.")
    assert "Job 2 is running" in server.results[0].text and "[secret:" in server.results[0].text


def alive(processes):
    return [each for each in processes if each.is_running() and each.status() != psutil.STATUS_ZOMBIE]


@BOTH
async def test_jobs_end_with_their_session(open_on, way):
    project = await open_on(way)
    older = set(psutil.Process().children(recursive=True))
    await project.run(serve(free_port()), "Up.")
    await url_of(project)
    started = set(psutil.Process().children(recursive=True)) - older
    await project.app.close_session(project.session.id)
    assert started and not project.of(JobChanged)[-1].job.running
    await until(lambda: not alive(started))


AS_ORDINARY_USER = """
import asyncio, os, pkgutil, sys
import platformdirs.unix, galley.sandbox
from galley.sandbox.types import Command
from tests.sandbox.bench import Bench
from tests.sandbox.test_jobs import fetch_line, shows, until, write_tree

# The interpreter and the checkout may be where only root can read.
for module in pkgutil.walk_packages(galley.sandbox.__path__, "galley.sandbox."):
    __import__(module.name)
"idna".encode("idna")
galley.sandbox.confine.loopback._HELPER, sys.executable = sys.argv[1] + "/loopback_helper.py", "/usr/bin/python3"
os.setgroups([]), os.setgid(65534), os.setuid(65534)

async def main(root):
    bench = Bench([write_tree(root, {"page.txt": "real"})], sandbox="overlay")
    job = await bench.sandbox.new_job(Command("python3 -m http.server 8000", root, 60))
    running = asyncio.create_task(job.run({}, lambda: None))
    url = (await until(lambda: job.urls))[8000]
    bench.draft({"page.txt": "draft"})
    print(await bench.output(fetch_line(8000, "page.txt")), end="")
    await shows(url + "page.txt", "draft")
    running.cancel()
    await asyncio.wait([running])
    await bench.sandbox.close()

asyncio.run(main(sys.argv[1] + "/project"))
"""


async def test_an_ordinary_user_gets_a_job_and_its_preview(open_on):
    if os.getuid():
        pytest.skip("All the other tests are running as an ordinary user.")
    await open_on("overlay")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(Path(loopback.__file__).with_name("loopback_helper.py"), folder)
        shutil.chown(folder, 65534, 65534)
        env = {"HOME": f"{folder}/home", "PATH": "/usr/bin:/bin"}
        argv = [sys.executable, "-c", AS_ORDINARY_USER, folder]
        done = subprocess.run(argv, env=env, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.stdout, done.returncode) == ("b'draft'\n", 0), done.stderr
