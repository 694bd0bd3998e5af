"""Confinement by Seatbelt, the sandbox of macOS. This has never run on a Mac: only the trial vouches for it.

A profile denies everything and then allows, and the last rule that matches wins.
"""

import contextlib
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import psutil

from galley.sandbox.confine.none import Unconfined
from galley.sandbox.confine.policy import Policy
from galley.sandbox.types import Launch

SESSION_VARIABLE = "GALLEY_SANDBOX"
"""It tells the processes of one session's commands from the user's."""

# Apple events, `lsopen` and the other Mach services stay denied, since they start programs outside the sandbox.
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork)
(allow signal (target same-sandbox))
(allow process-info* (target same-sandbox))
(allow file-read*)
(deny file-read-data (regex #"^/dev/ttys"))
(allow file-write-data file-ioctl (literal "/dev/null") (literal "/dev/zero") (literal "/dev/dtracehelper")
  (subpath "/dev/fd"))
(allow pseudo-tty)
(allow file-read-data file-write* file-ioctl (literal "/dev/ptmx")
  (require-all (regex #"^/dev/ttys[0-9]+") (extension "com.apple.sandbox.pty")))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow sysctl-write (sysctl-name "kern.grade_cputype") (sysctl-name "kern.tcsm_enable"))
(allow ipc-posix-sem ipc-posix-shm user-preference-read)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo") (global-name "com.apple.bsd.dirhelper")
  (global-name "com.apple.cfprefsd.daemon") (global-name "com.apple.cfprefsd.agent")
  (global-name "com.apple.PowerManagement.control"))
(allow system-socket (socket-domain AF_UNIX))
(allow network-bind (local tcp "*:*"))
(allow network-inbound (local tcp "localhost:*"))
(allow network-outbound (remote tcp "localhost:*"))"""
_NETWORK = """(allow network-bind network-inbound (local ip "*:*"))
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow system-socket (require-all (socket-domain AF_SYSTEM) (socket-protocol 2)))
(allow mach-lookup (global-name "com.apple.SecurityServer") (global-name "com.apple.trustd.agent")
  (global-name "com.apple.networkd") (global-name "com.apple.ocspd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration")
  (global-name "com.apple.SystemConfiguration.configd"))"""


@dataclass(frozen=True)
class Seatbelt(Unconfined):
    program: str = "/usr/bin/sandbox-exec"
    netstat: str = "/usr/sbin/netstat"

    def confine(self, launch: Launch, policy: Policy) -> Launch:
        open_ports = {*policy.ports, *_session_ports(policy.group)}
        profile, paths = build_profile(policy, sorted(self._listening_ports() - open_ports))
        argv = [self.program, "-p", profile, *(f"-DP{number}={path}" for number, path in enumerate(paths))]
        return Launch([*argv, "--", *launch.argv], launch.env | {SESSION_VARIABLE: policy.group}, launch.cwd)

    def _listening_ports(self) -> set[int]:
        """The ports of the servers that run on this machine now. psutil would need root for other users'."""
        argv = [self.netstat, "-an", "-p", "tcp"]
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=20)
        if done.returncode:
            raise OSError(f"netstat failed with status {done.returncode}")
        return {*map(int, re.findall(rb"(?m)^tcp\S* +\d+ +\d+ +\S+\.(\d+) +\S+ +LISTEN", done.stdout))}


def build_profile(policy: Policy, closed_ports: Iterable[int]) -> tuple[str, list[str]]:
    """The profile, and the paths that it calls P0, P1 and so on. As parameters, they need no quoting.

    There is no private loopback, so all of it is open but for `closed_ports`, where the user's servers listen.
    """
    rules, paths = [_BASE], list[str]()

    def add(rule: str, folders: Sequence[str], scope: str = "subpath") -> None:
        for folder in folders:
            rules.append(rule.format(f'({scope} (param "P{len(paths)}"))'))
            paths.append(folder)

    add("(deny file-read-data file-read-xattr {})", policy.hidden)
    add("(allow file-read-data file-read-xattr {})", (*policy.readable, *policy.writable))
    add("(allow file-write* {})", policy.writable)
    # Galley itself writes into these folders, so a command must not put a link in the place of one.
    add("(deny file-write-unlink {})", policy.writable, "literal")
    add("(allow network-bind network-inbound (local unix-socket {}))", policy.writable)
    add("(allow network-outbound (remote unix-socket {}))", (*policy.writable, *policy.sockets))
    closing = [f'(deny network-outbound (remote tcp "localhost:{port}"))' for port in closed_ports]
    return "\n".join([*rules, *([_NETWORK] if policy.network else closing)]), paths


def _session_ports(session: str) -> set[int]:
    """The ports on which the session's own jobs listen."""
    ports: set[int] = set()
    for process in psutil.Process().children(recursive=True):
        with contextlib.suppress(psutil.Error):
            if process.environ().get(SESSION_VARIABLE) == session:
                listening = (
                    each for each in process.net_connections("tcp") if each.status == psutil.CONN_LISTEN
                )
                ports.update(each.laddr.port for each in listening)
    return ports
