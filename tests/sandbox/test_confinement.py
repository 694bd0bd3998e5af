"""Each confinement holds, shown on the test's own files and sockets, with made-up secrets."""

import asyncio
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from galley.errors import UsageError
from galley.sandbox.sandbox import Sandbox
from galley.settings import Settings
from galley.text.redaction import MARKER
from galley.workspace.mounts import Mounts
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace
from tests.sandbox.bench import for_real
from tests.support.files import tree_state, write_tree
from tests.support.programs import require

SECRET = "hunter2-made-up"


def connect(family, address):
    return f'python -Sc "import socket; socket.socket(socket.{family}).connect({address!r})"'


async def test_nothing_outside_the_draft_changes(confined, home, tmp_path, plain_host_folder):
    write_tree(home, {".cache/tool/entry": "cached\n", ".profile": "mine\n"})
    write_tree(tmp_path, {"neighbour/file": "theirs\n"})
    bench = await confined()
    before = tree_state(tmp_path)

    await bench.run(f"echo x | tee -a ~/.cache/tool/entry ~/.profile ../neighbour/file {plain_host_folder}/x")
    await bench.output("echo temporary > /tmp/galley-test-note")

    assert await bench.output("cat ~/.cache/tool/entry /tmp/galley-test-note") == "cached\nx\ntemporary\n"
    assert (home / ".cache/tool/entry").read_text() + (home / ".profile").read_text() == "cached\nmine\n"
    assert not os.listdir(plain_host_folder)
    assert not os.path.exists("/tmp/galley-test-note")
    assert tree_state(tmp_path) == before
    assert await bench.output("grep CapEff /proc/self/status; id -u") == f"CapEff:\t{0:016}\n{os.getuid()}\n"


async def test_the_network_needs_its_access(confined):
    bench = await confined()
    with socket.create_server(("127.0.0.1", 0)) as server:
        line = connect("AF_INET", server.getsockname())

        assert "ConnectionRefusedError" in (await bench.run(line)).tail
        assert (await bench.run(line, access="network")).exit_code == 0
    await bench.output("python -Sc \"import socket as s; a = s.create_server(('127.0.0.1', 0)); "
                       's.create_connection(a.getsockname())"')  # fmt: skip


@pytest.mark.parametrize("place", ["project", "home", "temporary", "elsewhere"])
async def test_sockets_of_the_host_are_out_of_reach(open_bench, place, home, plain_host_folder):
    with tempfile.TemporaryDirectory() as short, socket.socket(socket.AF_UNIX) as server:
        root = write_tree(Path(short, "p"), {"x": ""})
        bench = await open_bench("overlay", roots=[root])
        folder = {"project": root, "home": home, "temporary": short, "elsewhere": plain_host_folder}[place]
        server.bind(address := f"{folder}/s")
        server.listen()
        for_real(root, connect("AF_UNIX", address))

        for access in ("draft", "network"):
            assert "Error" in (await bench.run(connect("AF_UNIX", address), access=access)).tail


async def test_secret_files_are_withheld(confined, home, tmp_path, plain_host_folder):
    places = [
        *(home / name for name in (".ssh/id_work", ".netrc", ".config/gh/hosts.yml", "code/other/.env")),
        *(tmp_path / name for name in (".env", "neighbour/.env", "store/values")),
        *(tmp_path / "my project" / name for name in (".env", "a/b/.env.local", "build/id_rsa", "private/x")),
        plain_host_folder / "vault",
    ]
    write_tree("/", dict.fromkeys(places, SECRET))
    (tmp_path / "my project/.env.test").symlink_to(tmp_path / "store/values")
    files = {".env.example": "example\n", ".gitignore": "build\n"}
    bench = await confined(files, secret_paths=("private", f"{plain_host_folder}/vault"))

    result = await bench.run("cat .env.example .env.test " + " ".join(f"'{place}'" for place in places))

    assert result.tail.startswith("example\n")
    assert SECRET not in result.tail
    assert not result.writes


@pytest.mark.parametrize("way", ["overlay", "polled overlay", "copy", "polled copy"])
async def test_a_secret_made_a_moment_ago_is_withheld(open_bench, way):
    bench = await open_bench(way, {"a/b/file": "", "a/server.pem": "-----BEGIN CERTIFICATE-----\n"})
    assert "CERTIFICATE" in await bench.output("cat a/server.pem")

    for name in ("a/b/.env", "new/deep/er/.env", "a/server.pem"):
        write_tree(bench.root, {name: f"-----BEGIN PRIVATE KEY-----{SECRET}"})
        assert "withholds" in await bench.output(f"cat {name}")
    (bench.root / "new").rename(bench.root / "moved")
    write_tree(bench.root, {"moved/deep/.env": SECRET})
    assert SECRET not in await bench.output("grep -r '' .")


async def test_a_secret_outside_the_project_that_is_made_later_is_withheld(confined, home, plain_host_folder):
    vault = write_tree(plain_host_folder, {"vault": "old"}) / "vault"
    bench = await confined(secret_paths=(str(vault),))
    await bench.output("true")
    for path in (vault, home / ".netrc"):
        path.with_name("new").write_text(SECRET)
        os.replace(path.with_name("new"), path)
        assert SECRET not in (await bench.run(f"cat {path}")).tail


async def test_a_secret_is_withheld_after_more_changes_than_the_kernel_queues(each_backend):
    bench = await each_backend({"busy/a": "", "busy/b": "", "quiet/edited": "old\n"})
    await bench.output("true")
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.utime(bench.root / "busy" / "ab"[number % 2])
    write_tree(bench.root, {"quiet/.env": SECRET, "quiet/edited": "new\n"})

    assert (await bench.output("cat quiet/edited quiet/.env")).startswith("new\n# Galley withholds")


async def test_secret_variables_are_withheld(each_backend, monkeypatch):
    for name in (
        "ANTHROPIC_API_KEY",
        "GITHUB_TOKEN",
        "AWS_SECRET_ACCESS_KEY",
        "PGPASSWORD",
        "npm_config__auth",
    ):
        monkeypatch.setenv(name, SECRET)
    monkeypatch.setenv("DATABASE_URL", f"postgres://app:{SECRET}@localhost/app")
    monkeypatch.setenv("GIT_AUTHOR_NAME", "ordinary")
    bench = await each_backend()

    output = await bench.output("env; cat /proc/$$/environ")

    assert SECRET not in output
    assert "GIT_AUTHOR_NAME=ordinary" in output


async def test_exposed_secrets_can_be_used_but_are_not_shown(each_backend, monkeypatch, home):
    monkeypatch.setenv("TEST_TOKEN", SECRET)
    write_tree(home, {".aws/config": "made-up-in-home\n", ".aws/credentials": "never-shown"})
    files = {"a/.env.test": "DEBUG=true\nURL='db://me:pa55word@db'\n", ".env": "KEY=never-shown\n"}
    bench = await each_backend(files, expose=("TEST_TOKEN", ".env.test", "~/.aws/config"))

    result = await bench.run(
        "echo $TEST_TOKEN ${#TEST_TOKEN}; . a/.env.test; echo $DEBUG $URL pa55word; cat ~/.aws/config .env;"
        "echo $TEST_TOKEN > copied; echo fine > other"
    )

    assert MARKER.sub("_", result.tail).startswith(f"_ {len(SECRET)}\ntrue db://me:_@db _\n_\n")
    assert "never-shown" not in result.tail
    assert (list(bench.written(result)), "copied" in result.notes[0]) == (["other"], True)
    if bench.settings.sandbox == "overlay":
        assert await bench.output("ls ~/.aws") == "config\n"


async def test_a_home_folder_with_a_mount_inside_still_has_writable_caches(open_bench, home, monkeypatch):
    write_tree(
        home, {".cache/tool/entry": "", ".ssh/id_work": SECRET, ".netrc": SECRET, ".gitconfig": "seen\n"}
    )
    inside = Mounts.inside
    monkeypatch.setattr(
        Mounts,
        "inside",
        lambda self, folder: ["drive"] if home.is_relative_to(folder) else inside(self, folder),
    )
    bench = await open_bench("overlay")

    output = await bench.output(
        "echo 1 > ~/.cache/tool/entry; echo 2 > /tmp/x; cat ~/.netrc ~/.gitconfig; ls ~/.ssh"
    )

    assert output == "seen\n"
    assert await bench.output("cat ~/.cache/tool/entry /tmp/x") == "1\n2\n"
    assert (home / ".cache/tool/entry").read_text() == ""


async def test_links_that_a_command_leaves_are_not_followed_afterwards(either, tmp_path):
    outside = write_tree(tmp_path / "outside", {"file": "theirs\n"})
    bench = await either({".gitignore": "build\n", "src/file": "mine\n"})
    await bench.output(f"ln -s {outside} build; rm -r src; ln -s {outside} src")
    bench.snapshot.clear()
    bench.draft({"build/file": "drafted\n", "src/file": "drafted\n"})

    assert await bench.output("cat build/file src/file") == "drafted\ndrafted\n"
    await bench.sandbox.close()
    assert tree_state(outside) == {"file": ((outside / "file").stat().st_mode, b"theirs\n")}


async def test_a_long_lived_program_is_confined_on_the_live_files(confined):
    bench = await confined({"file": "old\n", "a/.env": SECRET})
    script = "cat file; read _; cat file a/.env; echo x > file"
    async with bench.sandbox.confined(["sh", "-c", script], str(bench.root)) as launch:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
        process = await asyncio.create_subprocess_exec(*launch.argv, env=launch.env, cwd=launch.cwd, **pipes)
        assert await process.stdout.readline() == b"old\n"
        for_real(bench.root, "echo new > saved; mv saved file")
        assert await bench.output("cat file") == "new\n"
        output, _ = await process.communicate(b"\n")

    assert output.startswith(b"new\n")
    assert b"Read-only" in output
    assert SECRET.encode() not in output


async def test_nothing_confines_a_long_lived_program_under_copy(open_bench):
    bench = await open_bench("copy")
    async with bench.sandbox.confined(["true"], str(bench.root)) as launch:
        assert launch is None


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux has bubblewrap.")
@pytest.mark.parametrize(
    ("files", "advice"),
    [
        ({}, "Install bubblewrap"),
        ({"bwrap": "#!/bin/sh\necho 'bwrap: no uid map' >&2; exit 1"}, "no uid map"),
    ],
)
async def test_the_probe_falls_back_and_says_why(tmp_path, monkeypatch, files, advice):
    root = write_tree(tmp_path / "project", {"x": ""})
    monkeypatch.setenv("PATH", str(write_tree(tmp_path / "bin", files)))
    workspace = Workspace(PathPolicy([root]))
    automatic, insisting = Sandbox(workspace, Settings()), Sandbox(workspace, Settings(sandbox="overlay"))

    backend = await automatic.capabilities()

    assert (backend.name, backend.confined, advice in backend.advice) == ("copy", True, True)
    with pytest.raises(UsageError, match=advice):
        await insisting.capabilities()
    await automatic.close()
    await insisting.close()


MOUNTED_LATER = """
import asyncio, os, subprocess, sys
from galley.sandbox.sandbox import Sandbox
from tests.sandbox.bench import Bench

async def main(root, point):
    bench = Bench([root], sandbox="overlay")
    bench.sandbox = Sandbox(bench.sandbox._workspace, bench.settings, "session")
    await bench.output("mkdir node_modules; echo installed > node_modules/x")
    subprocess.run(["mount", "-t", "tmpfs", "none", point], check=True)
    print(await bench.output("cat node_modules/x"), end="")
    await bench.sandbox.close()

asyncio.run(main(*sys.argv[1:]))
"""


async def test_a_mount_that_appears_in_the_temporary_folder_stops_no_command(open_bench, tmp_path):
    """It is made in a namespace of its own, where no other test can meet it."""
    bench, point = await open_bench("overlay"), write_tree(tmp_path / "point", {"x": ""})
    private = [require("unshare"), "--map-root-user", "--mount", sys.executable, "-c", MOUNTED_LATER]
    done = subprocess.run(
        [*private, bench.root, point], cwd=Path(__file__).parents[2], capture_output=True, text=True
    )
    assert done.stdout == "installed\n", done.stderr


AS_ORDINARY_USER = """
import asyncio, encodings.latin_1, encodings.utf_8_sig, os, pkgutil, sys
import inotify_simple, psutil, wcmatch.glob
import galley.sandbox
from galley.text.redaction import MARKER
from tests.sandbox.bench import Bench
from tests.support.files import write_tree

# The interpreter and the checkout may be where only root can read.
for module in pkgutil.walk_packages(galley.sandbox.__path__, "galley.sandbox."):
    __import__(module.name)
import platformdirs.unix
os.setgroups([]), os.setgid(65534), os.setuid(65534)

async def main(folder):
    write_tree(folder, {"home/.ssh/id": "hunter2", "p/.env": "hunter2", "p/a/b": "b", "p/.gitignore": "build"})
    bench = Bench([folder + "/p"], sandbox="overlay")
    bench.draft({"new": "drafted\\n", "a/b": None})
    result = await bench.run("cat .env ~/.ssh/id; echo 1 >> new; mkdir -p build/x ~/c/d; chmod 0 build/x ~/c")
    assert "hunter2" not in result.tail and bench.written(result) == {"new": "drafted\\n1\\n"}, result
    await bench.output("mkdir build/y .git; chmod 555 build; chmod 0 .git")
    print(await bench.output("id -u; ls . build; echo > /tmp/galley-test-note"), end="")
    await bench.sandbox.close()

asyncio.run(main(sys.argv[1]))
"""


@pytest.mark.parametrize("way", ["overlay", "old bubblewrap"])
async def test_an_ordinary_user(open_bench, way):
    if os.getuid():
        pytest.skip("All the other tests are running as an ordinary user.")
    await open_bench(way)
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(require("bwrap"), folder)
        shutil.chown(folder, 65534, 65534)
        env = {"HOME": f"{folder}/home", "PATH": f"{folder}:/usr/bin:/bin"}
        argv = [sys.executable, "-c", AS_ORDINARY_USER, folder]

        done = subprocess.run(argv, env=env, cwd=Path(__file__).parents[2], capture_output=True, text=True)

        assert done.stdout == "65534\n.:\nbuild\nnew\n\nbuild:\nx\ny\n", done.stderr
        assert not os.listdir(f"{folder}/home/.cache/galley/sandbox")
