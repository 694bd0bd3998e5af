"""Confinement by bubblewrap: Linux namespaces, in which the machine is read-only and has no network."""

import asyncio
import contextlib
import json
import os
import socket
from collections.abc import Callable
from dataclasses import dataclass, replace

from galley.sandbox.confine.loopback import Loopback
from galley.sandbox.confine.policy import Mount, Policy, read_only
from galley.sandbox.process import Process
from galley.sandbox.types import Launch
from galley.workspace.programs import find_program

# bubblewrap before 0.11 cannot mount an overlay, so it is handed ones that are mounted already.
_MOUNT_FIRST = 'cd "$1" && shift && mount --no-mtab --no-canonicalize --all --fstab fstab && exec "$@"'
_ISOLATION = (
    "--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try",
    "--die-with-parent", "--new-session", "--cap-drop", "ALL",
    "--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc",
)  # fmt: skip


@dataclass(frozen=True)
class _Confined(Launch):
    policy: Policy


@dataclass(frozen=True)
class Bubblewrap:
    program: str
    mounts_overlays: bool

    def confine(self, launch: Launch, policy: Policy) -> Launch:
        folder, argv, table = policy.folder, [self.program, *_ISOLATION], []
        enter, network = [], [] if policy.network else ["--unshare-net"]
        if policy.shared and not policy.network:
            nsenter = find_program("nsenter") or "/usr/bin/nsenter"
            enter, network = (
                [nsenter, "--preserve-credentials", "-U", "-n", "-t", str(policy.shared.holder)],
                [],
            )
        program = ["--chdir", launch.cwd, *network, "--", *launch.argv]
        mounts = [*policy.mounts, *(Mount(each, ("--bind", each)) for each in policy.writable)]
        mounts += map(read_only, policy.sockets)
        # An outer mount would cover an inner one made before it. At the same point, the later one wins.
        for number, mount in enumerate(sorted(mounts, key=lambda mount: len(mount.point))):
            if isinstance(mount, Mount):
                argv += [*mount.options, mount.point]
                continue
            work = os.path.join(folder, f"work{number}")
            os.mkdir(work)
            lower = (mount.point, *mount.layers)
            if self.mounts_overlays:
                argv += [word for layer in lower for word in ("--overlay-src", layer)]
                argv += ["--overlay", mount.upper, work, mount.point]
                continue
            # The mount options name links to the layers, so that no path needs escaping.
            names = [f"layer{number}-{depth}" for depth in range(len(lower) + 1)]
            for name, layer in zip(names, (mount.upper, *reversed(lower)), strict=True):
                os.symlink(layer, os.path.join(folder, name))
            os.mkdir(merged := os.path.join(folder, f"merged{number}"))
            layers = f"upperdir={names[0]},lowerdir={':'.join(names[1:])},workdir=work{number}"
            table.append(f"overlay merged{number} overlay userxattr,{layers} 0 0\n")
            argv += ["--bind", merged, mount.point]
        if self.mounts_overlays:
            return _Confined([*enter, *argv, *program], launch.env, "/", policy)
        with open(os.path.join(folder, "fstab"), "w") as fstab:
            fstab.writelines(table)
        owner = os.stat(folder)
        argv += ["--uid", str(owner.st_uid), "--gid", str(owner.st_gid), *program]
        unshare = find_program("unshare") or "/usr/bin/unshare"
        outer = [unshare, "--map-root-user", "--mount", "/bin/sh", "-c", _MOUNT_FIRST, "sh", folder]
        return _Confined([*enter, *outer, *argv], launch.env, "/", policy)

    async def run(self, launch: Launch, seconds: float, on_data: Callable[[bytes], None]) -> int | None:
        assert isinstance(launch, _Confined)
        process, loopback, code, first = Process(on_data), Loopback(launch.policy), None, None
        # bubblewrap reports its first process on this socket, and starts the program once we answer.
        ours, theirs = socket.socketpair()
        with ours, contextlib.closing(loopback):
            with theirs, theirs.dup() as waiting:
                at, passed = launch.argv.index(self.program) + 1, [theirs.fileno(), waiting.fileno()]
                options = ["--info-fd", str(passed[0]), "--block-fd", str(passed[1])]
                argv = [*launch.argv[:at], *options, *launch.argv[at:]]
                await process.start(replace(launch, argv=argv), pass_fds=passed)
            try:
                if (first := await _first_process(ours)) and not launch.policy.network:
                    await loopback.attach(first)
                with contextlib.suppress(OSError):
                    ours.send(b".")
                code = await process.wait(seconds)
                return code
            finally:
                if code is None:
                    await process.kill()
                await _await_children(first)
                await process.close()


async def _first_process(channel: socket.socket) -> int | None:
    """The id of the sandbox's first process; None if bubblewrap failed before it had one."""
    channel.setblocking(False)
    report = b""
    while b"}" not in report:
        if not (data := await asyncio.get_running_loop().sock_recv(channel, 4096)):
            return None
        report += data
    return int(json.loads(report)["child-pid"])


async def _await_children(first: int | None) -> None:
    """Wait until the sandbox's first process has no children, so that nothing writes while its files are read.

    That process itself takes longer, since unmounting an overlay flushes the disk.
    """
    with contextlib.suppress(FileNotFoundError, ProcessLookupError):
        for _ in range(400):
            with open(f"/proc/{first}/task/{first}/children") as children:
                if not children.read():
                    return
            await asyncio.sleep(0.001)
