"""A real process that is stopped from outside."""

import signal
import subprocess
import sys

import psutil
import pytest

from galley.scripted.replies import call, reply
from tests.support.terminal import GALLEY

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Needs POSIX signals")


@pytest.mark.parametrize(("how", "status"), [("SIGINT", 130), ("SIGTERM", 143), ("closed pipe", 141)])
def test_it_ends_its_command_and_keeps_the_draft(cli, server, project, how, status):
    endless = call("run_shell", command="while true; do echo tick; sleep 0.05; done")
    server.add(reply(call("write_file", path="a.txt", content="a\n"), endless))
    words = [*GALLEY, "run", "--json", "--allow", "shell", "Do it"]
    with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        next(line for line in process.stdout if b"tool_output" in line)
        children = psutil.Process(process.pid).children(recursive=True)
        if how == "closed pipe":
            process.stdout.close()
        else:
            process.send_signal(getattr(signal, how))
            assert b'"cancelled"' in process.stdout.read().splitlines()[-1]
        errors = process.stderr.read()
    assert process.returncode == status
    assert b"Traceback" not in errors and b"Exception" not in errors
    alive = psutil.wait_procs(children, timeout=0.2)[1]
    assert children and not [each for each in alive if each.status() != psutil.STATUS_ZOMBIE]
    assert not list(project.iterdir())
    assert b"+a\n" in cli("run", "--continue").out
