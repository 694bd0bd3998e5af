"""A command gives the same result in a shell that was waiting for it as in one that starts with it."""

import asyncio
import os
import shutil
import threading

import psutil
import pytest

from galley.scripted.replies import call, pause, reply
from tests.sandbox.bench import waiting_shells
from tests.sandbox.test_confinement import SECRET
from tests.support.driver import until
from tests.support.files import write_tree

LINES = [
    "env | sort; pwd; echo $0 $# $-; umask; trap -p; ls /proc/$$/fd; readlink /proc/$$/fd/0",
    "grep ^Sig[BI] /proc/$$/status",
    "echo 'a\\b'  \"é\" \n\n no-such-program; (",
    " \n echo é",
    "false | true",
    "kill -9 $$",
    "echo " + "x" * 9000,
]


@pytest.mark.parametrize("line", LINES, ids=range(len(LINES)))
async def test_a_command_cannot_tell(open_bench, monkeypatch, line):
    monkeypatch.setenv("not.a-name", "kept")
    waited, fresh = await open_bench("standby", {"a b/file": ""}), await open_bench("overlay")
    assert await waited.run(line, cwd="a b") == await fresh.run(line, cwd="a b")


async def test_the_waiting_shell_runs_the_command_on_a_later_draft(open_bench):
    bench = await open_bench("standby", {"old/gone": "", "old/file": "old\n"})
    waiting = bench.waiting
    bench.draft({"old/gone": None, "old/file": "drafted\n", "new/file": "new\n"})
    write_tree(bench.root, {"old/saved": "saved\n"})
    running = asyncio.create_task(bench.run("cat ../*/*; exec sleep 60", cwd="new"))
    await until(lambda: waiting.name() == "sleep")
    waiting.kill()
    assert (await running).tail == "new\ndrafted\nsaved\n"


async def test_a_secret_that_is_made_or_replaced_meanwhile_is_withheld(open_bench, home, plain_host_folder):
    vault = write_tree(plain_host_folder, {"vault": "old"}) / "vault"
    bench = await open_bench("standby", secret_paths=(str(vault),))
    for path in (vault, home / ".netrc"):
        path.with_name("new").write_text(SECRET)
        os.replace(path.with_name("new"), path)
        assert SECRET not in (await bench.run(f"cat {path}")).tail


async def test_a_project_that_is_replaced_meanwhile_is_seen(open_bench):
    bench = await open_bench("standby", {"file": "old\n"})
    shutil.rmtree(bench.root)
    write_tree(bench.root, {"file": "new\n"})
    assert await bench.output("cat file") == "new\n"


async def test_a_shell_that_died_waiting_is_passed_over(open_bench):
    bench = await open_bench("standby")
    outermost = next(each for each in bench.waiting.parents() if each.ppid() == os.getpid())
    bench.waiting.kill()
    await until(lambda: not outermost.is_running())
    await asyncio.sleep(0)
    assert await bench.output("echo alive") == "alive\n"


@pytest.mark.parametrize(("variable", "path"), [("LD_LIBRARY_PATH", "lib"), ("BASH_ENV", "lib/file")])
async def test_a_variable_that_leads_into_the_project_hides_nothing(open_bench, monkeypatch, variable, path):
    bench = await open_bench("standby", {"lib/file": "# old\n"}, expose=["BASH_ENV"])
    monkeypatch.setenv(variable, str(bench.root / path))
    bench.waiting = None
    await bench.output("true")
    # These take their turns before and after the next shell's start.
    for _ in range(2):
        await bench.output("true", access="host")
    assert not waiting_shells()
    bench.draft({"lib/file": "# drafted\n"})
    assert await bench.output("cat lib/file") == "# drafted\n"


async def test_a_bashrc_that_looks_into_the_project_uncovers_nothing(open_bench, home, monkeypatch, tmp_path):
    """Under SSH, many builds of bash read it even for `-c`."""
    write_tree(home, {".bashrc": f"cd '{tmp_path}/my project' && test -e file -a -e .env; echo read"})
    monkeypatch.setenv("SSH_CLIENT", "set")
    monkeypatch.delenv("SHLVL", raising=False)
    files = {"file": "old\n", ".env": SECRET}
    waited, fresh = await open_bench("standby", files), await open_bench("overlay")
    await until(lambda: waited.waiting.status() == psutil.STATUS_SLEEPING)
    for each in (waited, fresh):
        each.draft({"file": "drafted\n"})
    output = await waited.output("cat file .env")
    assert "drafted" in output and SECRET not in output
    assert output == await fresh.output("cat file .env")


async def test_a_shell_that_is_passed_over_ends_first(open_bench):
    """It may still be mounting the folders that the next start removes."""
    bench, others = await open_bench("standby"), []
    bench.on_output = lambda _: others.append(waiting_shells())
    await bench.output("echo go", access="network")
    assert others[0] == []


async def test_no_shell_waits_after_the_run(galley, open_bench):
    await open_bench("standby")
    before, project, gate = psutil.Process().children(), galley(), threading.Event()
    project.start(call("run_shell", command="true"), reply(pause(gate), "Done."))
    await until(lambda: len(waiting_shells()) == 2)
    gate.set()
    await project.session.wait()
    await until(lambda: {*psutil.Process().children()} <= {*before})
