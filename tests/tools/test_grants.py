"""When confinement gets in the way, both the model and the user hear why, and one answer lifts it."""

import json
import os
import shutil
import socket
import socketserver
import subprocess
import sys
import tempfile
import threading
from pathlib import Path

import pytest

from galley.events import Question
from galley.scripted.replies import call
from galley.store.sessions import SessionStore
from tests.support.files import write_tree
from tests.support.programs import require, unavailable

EDIT = call("write_file", path="a.txt", content="new\n")
PASSWORD = "correct-horse-9312"


def shell(command):
    return call("run_shell", command=command)


def connect(address):
    return f"{sys.executable} -Sc 'import socket; print(socket.create_connection({json.dumps(address)}[:2]).recv(9))'"


class Greeter(socketserver.BaseRequestHandler):
    def handle(self):
        self.request.sendall(b"hello")


@pytest.fixture
def service():
    """Starts a server of the user's on loopback, and gives its port."""
    servers = []

    def start():
        servers.append(socketserver.TCPServer(("127.0.0.1", 0), Greeter))
        threading.Thread(target=servers[-1].serve_forever, args=[0.02]).start()
        return servers[-1].server_address[1]

    yield start
    for each in servers:
        each.shutdown()
        each.server_close()


@pytest.fixture(params=["overlay", "copy"])
async def confined(request, galley):
    async def open_project(files=(), **options):
        project = galley(files, sandbox=request.param, **options)
        if not (
            await project.session.runner.toolbox.commands(project.client).sandbox.capabilities()
        ).confined:
            unavailable("Commands cannot be confined here.")
        return project

    return open_project


def questions(project):
    return [question.text for question in project.of(Question)]


async def test_a_file_is_granted_once_and_only_that_file(confined, server):
    project = await confined({".env": "A=1\n", "web/.env": "B=2\n"}, answers=["allow", "deny"])
    needs_it = shell(". ./.env; test $A = 1 && head -c8 web/.env")

    await project.run(needs_it, needs_it, needs_it, "Done.")

    granted, denied, again = (result.text for result in server.results)
    assert granted.startswith("# Galley\nExit status 0.")
    assert "It read .env, which Galley withholds" in denied
    assert again == denied
    assert len(questions(project)) == 2, "After a no, it does not ask again."
    assert "It read .env, which Galley withholds" in questions(project)[0]


async def test_a_variable_is_granted_for_the_session(confined, server, monkeypatch):
    monkeypatch.setenv("CACHE_KEY_PREFIX", "shop")
    monkeypatch.setenv("OTHER_TOKEN", "hunter2")
    project = await confined({"test.sh": '[ -n "$CACHE_KEY_PREFIX" ]'}, answers=["session"])

    await project.run(shell("sh test.sh"), shell("sh test.sh; ! printenv | grep -q OTHER_"), "Done.")

    assert [result.text for result in server.results] == ["Exit status 0."] * 2
    (question,) = questions(project)
    assert "CACHE_KEY_PREFIX" in question
    assert "OTHER_TOKEN" not in question


async def test_a_port_is_granted_and_no_other(confined, server, service):
    port, other = service(), service()
    project = await confined(answers=["always", "deny"])

    await project.run(shell(connect(["localhost", port])), shell(connect(["127.0.0.1", other])), "Done.")

    assert server.results[0].text.startswith("b'hello'")
    assert f"Galley refused it port {other}, where your" in server.results[1].text
    assert [str(port) in text for text in questions(project)] == [True, False]


async def test_a_credential_in_the_home_folder_is_granted_and_hidden_again(confined, server, home):
    write_tree(home, {".aws/credentials": "[default]\n"})
    project = await confined(answers=["allow", "deny"])
    reads = shell(f"{sys.executable} -Sc 'open(\"{home}/.aws/credentials\")'")

    await project.run(reads, reads, "Done.")

    assert server.results[0].text.startswith("Exit status 0.")
    assert "It may need ~/.aws" in server.results[1].text


QUIET = {
    "a failure of its own": "exit 3",
    "a search that finds nothing": "grep -r nothing . | head; grep -r nothing .",
    "a pass that read the file": ". ./.env",
    "Galley's own key": "echo ANTHROPIC_API_KEY; false",
}


async def test_nothing_is_blamed_or_asked_without_a_sign(confined, server, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "hunter2")
    files = {".env": "A=1\n", "README.md": "GITHUB_TOKEN", ".github/ci.yml": "GITHUB_TOKEN"}
    project = await confined(files, interactive=False)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        lines = [*QUIET.values(), connect(unused.getsockname())]
        await project.run(*map(shell, lines), "Done.")

    assert not questions(project)
    assert not [result.text for result in server.results if "Galley" in result.text]


async def test_skipped_tests_and_a_missing_network_are_explained_without_a_question(
    confined, server, monkeypatch
):
    monkeypatch.setenv("STRIPE_KEY", "hunter2")
    files = {
        "test.sh": "[ $STRIPE_KEY ] || echo 2 passed, 1 skipped",
        "get.sh": "echo Could not resolve host; false",
    }
    project = await confined(files, check=["sh test.sh"], interactive=False)

    await project.run(EDIT, shell("sh test.sh"), shell("sh get.sh"), "Done.")

    assert "Galley withholds STRIPE_KEY" in server.results[1].text
    assert 'access "network"' in server.results[2].text
    proposal = await project.review.proposal()
    assert proposal.verdict == "passed"
    assert "Galley withholds STRIPE_KEY" in str(proposal)


async def test_a_check_that_only_looks_at_a_secret_file_gets_the_question_too(confined):
    project = await confined({".env": "A=1\n"}, check=["grep A= .env"], answers=["allow"])

    await project.run(EDIT, "Done.")

    assert "It read .env, which Galley withholds" in questions(project)[0]
    assert (await project.review.proposal()).verdict == "passed"


async def test_a_check_that_is_not_granted_names_galley_and_not_the_project(confined):
    project = await confined({".env": "A=1\n"}, check=[". ./.env; test $A = 1"], interactive=False)

    await project.run(EDIT, "Done.", "I cannot fix that.")

    proposal = str(await project.review.proposal())
    assert "It read .env, which Galley withholds" in project.told()
    assert "It read .env, which Galley withholds" in proposal
    assert "without the draft" not in proposal + project.told()


@pytest.fixture
def postgres():
    """A real server on loopback that demands the password. It gives the port."""
    folders = [*os.get_exec_path(), *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    initdb = shutil.which("initdb", path=os.pathsep.join(folders)) or unavailable(
        "PostgreSQL is not installed"
    )
    control = Path(os.path.realpath(initdb)).with_name("pg_ctl")
    # It refuses to run as root.
    user = "nobody" if os.getuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder, socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
        probe.close()
        Path(folder, "password").write_text(PASSWORD)
        if user:
            shutil.chown(folder, user)

        def run(*argv):
            subprocess.run(argv, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        run(
            initdb,
            "-D",
            "data",
            "-U",
            "shop",
            "--pwfile=password",
            "--auth=scram-sha-256",
            "--no-sync",
            "--no-locale",
        )
        options = f"-p {port} -h 127.0.0.1 -k '' -F"
        run(control, "start", "-D", "data", "-l", "log", "-o", options)
        yield port
        run(control, "stop", "-D", "data", "-m", "immediate")


SUITE = """
import subprocess, unittest

class Database(unittest.TestCase):
    def test_it_adds(self):
        url = dict(line.strip().split("=", 1) for line in open(".env") if "=" in line)["DATABASE_URL"]
        print("Connecting to", url, "with", url.split(":")[2].split("@")[0])
        self.assertEqual(subprocess.check_output(["psql", "-XAtc", "select 1 + 1", url]), b"2\\n")
"""


async def test_a_suite_that_needs_env_and_postgresql_takes_one_question_ever(confined, server, postgres):
    require("psql")
    files = {
        ".env": f"DATABASE_URL=postgresql://shop:{PASSWORD}@localhost:{postgres}/postgres\n",
        "test_db.py": SUITE,
    }
    check = f"{sys.executable} -m unittest"
    first = await confined(files, check=[check], answers=["always"])
    await first.run(EDIT, "Done.")
    assert (await first.review.proposal()).verdict == "passed"
    await first.app.close()

    later = await confined(check=[check])
    await later.run(EDIT, shell(f"{check} -v"), call("read_file", path="output:1"), "Done.")

    assert (await later.review.proposal()).verdict == "passed"
    # It is in the result, or in the whole output if that was long enough to be digested.
    assert any("Connecting to" in each.text for each in server.results[-2:])
    (question,) = questions(first) + questions(later)
    assert ".env" in question
    assert f"port {postgres}" in question
    logs = [path.read_text() for path in SessionStore(str(first.root)).folder.rglob("*.jsonl")]
    assert len(logs) == 2
    assert PASSWORD not in json.dumps(server.requests) + "".join(logs) + str(first.events + later.events)
