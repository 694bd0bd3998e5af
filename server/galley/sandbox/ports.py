"""The ports of the user's own services: which are open, which a text names, and which commands may reach."""

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path

import psutil

from galley.process.reaper import MARK

_ENTRY = re.compile(r"localhost:(\d{1,5})")
_LOCAL_HOST = r"(?:localhost|127\.0\.0\.1|\[?::1\]?)"
_IN_OUTPUT = re.compile(rf"""(?:{_LOCAL_HOST}['"]?[:,] ?|\bport[ =:]+)(\d{{2,5}})\b""", re.IGNORECASE)
# A web address or a plain PORT is more likely the project's own server, which tests must start for themselves.
_IN_SETTINGS = re.compile(
    rf"\b(?!http|ws)[a-z][\w+]*://(?:\S*@)?{_LOCAL_HOST}:(\d+)"
    r"""|(?:DB|DATABASE|PG|POSTGRES|MYSQL|REDIS|MONGO)\w*PORT\s*[=:]\s*['"]?(\d+)"""
)
_USUAL = {"postgres|pghost|pgpass": 5432, "mysql|mariadb": 3306, "redis": 6379, "mongo": 27017, "amqp": 5672}


def port_entry(port: int) -> str:
    """How the setting `expose` names a port."""
    return f"localhost:{port}"


def exposed_ports(expose: Iterable[str]) -> set[int]:
    return {int(found[1]) for entry in expose if (found := _ENTRY.fullmatch(entry))}


def exposed_sockets(expose: Iterable[str]) -> list[str]:
    return [os.path.realpath(entry) for entry in expose if os.path.isabs(entry) and Path(entry).is_socket()]


def refusals_file(folder: str) -> str:
    """Where a confinement lists the ports that a command tried in vain. `folder` is that of its policy."""
    return os.path.join(folder, "refused")


def take_refusals(folder: str) -> set[int]:
    path = Path(refusals_file(folder))
    ports = set(map(int, path.read_text().split())) if path.exists() else set()
    path.unlink(missing_ok=True)
    return ports


def ports_in_output(text: str) -> set[int]:
    return set(map(int, _IN_OUTPUT.findall(text)))


def ports_in_settings(text: str) -> set[int]:
    """The local databases and queues that a `.env` file or a variable points to."""
    named = {int(in_address or alone) for in_address, alone in _IN_SETTINGS.findall(text)}
    return named or {port for names, port in _USUAL.items() if re.search(names, text, re.IGNORECASE)}


def listening_ports() -> dict[int, str]:
    """The ports of the user's services, each with its program's name if that can be known. A job's is not one."""
    try:
        found = [(each, each.pid) for each in psutil.net_connections("tcp")]
    except psutil.AccessDenied:
        # macOS shows a user only the connections of their own processes.
        processes = psutil.process_iter(["net_connections"], ad_value=())
        found = [(each, process.pid) for process in processes for each in process.info["net_connections"]]
    ports = {}
    for connection, pid in found:
        if connection.status == psutil.CONN_LISTEN and connection.laddr and not _is_galleys(pid):
            ports[connection.laddr.port] = ""
            with contextlib.suppress(psutil.Error):
                ports[connection.laddr.port] = psutil.Process(pid).name() if pid else ""
    return ports


def _is_galleys(pid: int | None) -> bool:
    """Whether a command that is still running started this process. Under `copy`, jobs share the user's loopback."""
    try:
        return bool(
            pid
            and MARK in (process := psutil.Process(pid)).environ()
            and psutil.Process() in process.parents()
        )
    except psutil.Error:
        return False
