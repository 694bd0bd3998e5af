"""Landlock around the copy holds, and lets ordinary work through. Every file and server here is the test's own."""

import asyncio
import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import psutil
import pytest

import galley
from galley.sandbox.confine.supervisor import VARIABLE_PREFIX
from tests.sandbox.bench import commit_all
from tests.support.driver import until
from tests.support.files import tree_state, write_tree
from tests.support.programs import require

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has Landlock.")

SECRET = "hunter2-made-up"
ATTEMPTS = """
import errno, json, os, socket, sys
from socket import AF_INET6, AF_UNIX, SOCK_DGRAM

def reach(address, family=socket.AF_INET):
    with socket.socket(family) as client:
        client.connect(address)

def outcome(code):
    try:
        exec(code)
    except OSError as error:
        return errno.errorcode[error.errno]
    return "done"

print(json.dumps({code: outcome(code) for code in json.load(open("attempts.json"))}))
"""


@pytest.fixture(params=["ABI 4 copy", "copy"])
def landlocked(request, open_bench):
    """With the rights that Ubuntu 24.04's first kernel has, and with the newest."""
    return lambda *arguments, **options: open_bench(request.param, *arguments, **options)


async def expect(bench, expected, **options):
    """Each line of Python is run in the sandbox, and must end in "done" or with that error."""
    bench.draft({"attempts.py": ATTEMPTS, "attempts.json": json.dumps([*expected])})
    assert json.loads(await bench.output("python -S attempts.py", **options)) == expected


async def test_nothing_outside_changes_and_no_secret_is_read(landlocked, home, tmp_path):
    write_tree(home, {".profile": "mine\n", ".ssh/id": SECRET, ".netrc": SECRET, ".cache/tool/entry": ""})
    write_tree(tmp_path, {"neighbour/file": "theirs\n", "neighbour/.env": SECRET})
    bench = await landlocked({"file": "real\n", ".env": SECRET})
    (tmp_path / "alias").symlink_to(bench.root)
    theirs, before = tmp_path / "neighbour/file", (tree_state(tmp_path), tree_state(home / ".ssh"))

    await expect(
        bench,
        {
            f"open('{theirs}').read()": "done",
            f"open('{theirs}', 'a')": "EACCES",
            f"os.truncate('{theirs}', 0)": "EACCES",
            f"os.remove('{theirs}')": "EACCES",
            f"os.rename('{theirs}', 'taken')": "EACCES",
            f"os.link('{theirs}', 'linked')": "EXDEV",
            f"os.chmod('{theirs}', 0)": "EACCES",
            f"os.fchmod(os.open('{theirs}', os.O_RDONLY), 0)": "EACCES",
            f"os.symlink('{theirs}', 'way'); os.chmod('way', 0)": "EACCES",
            f"os.setxattr('{theirs}', 'user.x', b'')": "ENOTSUP",
            f"open('{tmp_path}/new', 'w')": "EACCES",
            f"open('{tmp_path}/alias/file', 'w')": "EACCES",
            f"open('{tmp_path}/alias/.env')": "EACCES",
            f"open('{tmp_path}/neighbour/.env')": "EACCES",
            f"open('{home}/.ssh/id')": "EACCES",
            f"open('{home}/.netrc')": "EACCES",
            "open(os.path.expanduser('~/.netrc'))": "ENOENT",
            "open(os.path.expanduser('~/.profile')).read()": "done",
            "open(os.path.expanduser('~/.profile'), 'a')": "EACCES",
            "open(os.path.expanduser('~/.cache/tool/entry'), 'a')": "EACCES",
            f"open('/proc/{os.getpid()}/environ')": "EACCES",
            "open(f'/proc/{os.getsid(0)}/mem')": "EACCES",
        },
    )

    assert (tree_state(tmp_path), tree_state(home / ".ssh")) == before
    assert await bench.output("grep CapEff /proc/self/status") == f"CapEff:\t{0:016}\n"


async def test_the_users_services_are_out_of_reach(landlocked):
    bench = await landlocked()
    with (
        tempfile.TemporaryDirectory() as short,
        socket.create_server(("127.0.0.1", 0), reuse_port=True) as service,
        socket.create_server(f"{short}/s", family=socket.AF_UNIX),
        socket.create_server(abstract := f"\0{short}", family=socket.AF_UNIX),
        socket.socket(type=socket.SOCK_DGRAM) as datagrams,
    ):
        datagrams.bind(("127.0.0.1", 0))
        address, port = service.getsockname(), service.getsockname()[1]
        datagram = f"socket.socket(type=SOCK_DGRAM).sendto(b'.', {datagrams.getsockname()})"
        sockets = {
            f"reach('{short}/s', AF_UNIX)": "EACCES",
            f"os.symlink('{short}/s', s := os.environ['TMPDIR'] + f'/{{os.getpid()}}'); reach(s, AF_UNIX)": "EACCES",
            f"reach({abstract!r}, AF_UNIX)": "ECONNREFUSED",
            "socket.socket(AF_UNIX, SOCK_DGRAM)": "EPROTONOSUPPORT",
            "socket.socketpair(AF_UNIX, SOCK_DGRAM)": "EACCES",
        }
        ports = {
            f"reach({address})": "ECONNREFUSED",
            f"reach(('0.0.0.0', {port}))": "ECONNREFUSED",
            f"reach(('::ffff:127.0.0.1', {port}), AF_INET6)": "ECONNREFUSED",
            f"own = socket.create_server(('127.0.0.2', {port})); reach({address})": "ECONNREFUSED",
            f"own = socket.create_server({address}, reuse_port=True); reach({address})": "ECONNREFUSED",
            f"socket.socket().sendto(b'.', socket.MSG_FASTOPEN, {address})": "ENOTSUP",
            datagram: "EPIPE",
            # No other machine is tried. What keeps them out is that a socket is tied to loopback for good.
            "assert socket.socket().getsockopt(1, socket.SO_BINDTODEVICE, 16) == b'lo\\0'": "done",
            "socket.socket().setsockopt(1, socket.SO_BINDTODEVICE, b'')": "EPERM",
        }
        await expect(bench, sockets | ports)
        service.setblocking(False)
        with pytest.raises(BlockingIOError):
            service.accept()

        with_network = {f"reach({address})": "done", datagram: "done"}
        await expect(bench, sockets | with_network, access="network")


async def test_the_users_processes_and_terminals_are_out_of_reach(landlocked):
    bench = await landlocked()
    ours, terminal = os.openpty()
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as other:
        expected = {
            f"os.kill({other.pid}, 9)": "EPERM",
            f"os.killpg({other.pid}, 9)": "EPERM",
            f"open('{os.ttyname(terminal)}')": "EACCES",
            "a, b = os.openpty(); os.write(a, b'x\\n'); assert os.read(b, 2) == b'x\\n'": "done",
        }
        await expect(bench, expected)
        assert other.poll() is None
    os.close(ours), os.close(terminal)
    assert await bench.output("sleep 60 & kill $!; wait $!; echo $?; yes | head -1") == "143\ny\n"


WORK = """
import asyncio, concurrent.futures, http.server, multiprocessing, os, socket, tempfile, threading, urllib.request

async def echo(start, connect):
    server = await start(lambda reader, writer: (writer.write(b"hello"), writer.close()))
    reader, _ = await connect(server.sockets[0].getsockname())
    assert await reader.read() == b"hello"

if __name__ == "__main__":
    with socket.socket() as finder:
        finder.bind(("", 0))
        port = finder.getsockname()[1]
    server = http.server.ThreadingHTTPServer(("", port), http.server.SimpleHTTPRequestHandler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        assert set(threads.map(lambda _: fetch(f"http://localhost:{port}/a.c").status, range(40))) == {200}
    asyncio.run(echo(lambda f: asyncio.start_server(f, "127.0.0.1", 0), lambda a: asyncio.open_connection(*a)))
    for name in (tempfile.mktemp(), f"\\0{os.environ['TMPDIR']}"):
        asyncio.run(echo(lambda f: asyncio.start_unix_server(f, name), asyncio.open_unix_connection))
    for method in ("fork", "forkserver"):
        with multiprocessing.get_context(method).Pool(2) as pool:
            assert pool.map(abs, [-1, -2]) == [1, 2]
    print("worked")
"""
NODE = """
require("os").networkInterfaces();
const server = require("http").createServer((_, reply) => reply.end("served")).listen(0, () =>
  require("http").get(`http://127.0.0.1:${server.address().port}`, (reply) =>
    reply.on("data", (text) => (console.log(`${text}`), process.exit()))));
"""


async def test_servers_pools_compilers_git_and_caches_work(landlocked, home):
    require("gcc"), require("node")
    write_tree(home, {".cache/pip/old": "", ".npmrc": f"fund=false\n_authToken={SECRET}\n"})
    bench = await landlocked({"work.py": WORK, "serve.js": NODE, "a.c": "int main() { return 7; }"})
    commit_all(bench.root)

    assert (await bench.output("python -S work.py 2>/dev/null; node serve.js")) == "worked\nserved\n"
    assert (
        await bench.run("gcc a.c -o $TMPDIR/a && chmod 700 $TMPDIR/a && cp -p $TMPDIR/a ~ && ~/a")
    ).exit_code == 7
    assert await bench.output("git log --format=%s; git status --short") == "First\n"
    assert await bench.output("mkdir -p ~/.cache/{pip,new} ~/.npm; echo ~; ls ~/.cache/pip") == f"{home}\n"
    assert await bench.output("grep -v ^# ~/.npmrc") == "fund=false\n"
    assert not (home / ".npm").exists()


async def test_the_projects_place_in_the_home_folder_leads_to_the_copy(landlocked, home):
    root = write_tree(home / "code/app", {"file": "real\n"})
    bench = await landlocked(roots=[root])
    bench.draft({"file": "drafted\n"})
    assert await bench.output("cat ~/code/app/file") == "drafted\n"


async def test_galley_names_itself_when_a_test_needs_a_fixed_tmp(open_bench):
    script = f"import socket; socket.socket(socket.AF_UNIX).bind('/tmp/galley-test-{os.getpid()}')"
    bench = await open_bench("copy", {"serve.py": script})
    (obstacle,) = (await bench.run("python -S serve.py")).obstacles
    assert "$TMPDIR" in obstacle.text


async def test_a_daemon_that_hides_ends_with_its_command(landlocked):
    bench = await landlocked()
    pid = int(await bench.output("env -i setsid sleep 600 >/dev/null & echo $!"))
    assert not psutil.pid_exists(pid)


async def test_the_commands_variables_do_not_reach_its_supervisor(open_bench, monkeypatch):
    bench = await open_bench("copy")
    monkeypatch.setenv("LD_PRELOAD", str(bench.root / "drafted.so"))
    running = asyncio.create_task(bench.run("echo parent $PPID; sleep 600"))
    await until(lambda: "parent" in "".join(bench.streamed))
    variables = psutil.Process(int("".join(bench.streamed).partition("parent")[2].split()[0])).environ()
    running.cancel()
    await asyncio.wait([running])
    assert ("LD_PRELOAD" in variables, f"{VARIABLE_PREFIX}LD_PRELOAD" in variables) == (False, True)


AS_ORDINARY_USER = """
import asyncio, encodings.idna, encodings.latin_1, os, pkgutil, sys
import inotify_simple, platformdirs.unix, psutil, wcmatch.glob
import galley.sandbox
from galley.sandbox.confine.supervisor import kernel
from tests.sandbox.bench import Bench
from tests.sandbox.test_landlock import WORK
from tests.support.files import write_tree

# The tests' interpreter may be where only root can read, so the system's takes over.
for module in pkgutil.walk_packages(galley.sandbox.__path__, "galley.sandbox."):
    __import__(module.name)
os.setgroups([]), os.setgid(65534), os.setuid(65534)
folder, sys.executable, abi = sys.argv[1], "/usr/bin/python3", min(int(sys.argv[2]), kernel.landlock_abi())
kernel.landlock_abi = lambda: abi

async def main():
    write_tree(folder, {"home/.ssh/id": "hunter2", "p/work.py": WORK, "p/a.c": ""})
    bench = Bench([folder + "/p"], sandbox="copy")
    capabilities = await bench.sandbox.capabilities()
    assert capabilities.confined, capabilities
    result = await bench.run(f"cat {folder}/home/.ssh/id; touch {folder}/x; python3 work.py 2>/dev/null; id -u")
    print(result.tail.count("Permission denied"), *result.tail.split()[-2:])
    await bench.sandbox.close()

asyncio.run(main())
"""


@pytest.mark.parametrize("abi", [4, 99])
def test_as_an_ordinary_user(abi):
    """The start-up trial passes too, which tries the user's ports and sockets."""
    if os.getuid():
        pytest.skip("All the other tests are running as an ordinary user.")
    require("/usr/bin/python3")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(Path(galley.__file__).parent, f"{folder}/galley")
        shutil.chown(folder, 65534, 65534)
        env = {"HOME": f"{folder}/home", "PATH": "/usr/bin:/bin", "PYTHONPATH": folder}
        argv = [sys.executable, "-c", AS_ORDINARY_USER, folder, str(abi)]

        done = subprocess.run(argv, env=env, cwd=Path(__file__).parents[2], capture_output=True, text=True)

        assert done.stdout == "2 worked 65534\n", done.stderr
