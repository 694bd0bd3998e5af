"""Brings a test runner's reports back out of a command, although all else that a check writes is dropped."""

import os
import stat
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from galley.sandbox.confine.policy import Policy
from galley.sandbox.scratch import is_direct, status_of
from galley.sandbox.types import Launch, Reporter

MAX_BYTES = 20 << 20


def with_reporter(launch: Launch, policy: Policy, reporter: Reporter, folder: str) -> tuple[Launch, Policy]:
    """Put the reporter's files in the empty `folder`, and let the command find it and write to it."""
    for name, text in reporter.files.items():
        Path(folder, name).parent.mkdir(exist_ok=True)
        Path(folder, name).write_bytes(text.encode())
    variables = {**launch.env, **reporter.variables(folder, launch.env)}
    return replace(launch, env=variables), replace(policy, writable=(*policy.writable, folder))


def collect(reporter: Reporter, folder: str, in_project: Iterable[tuple[str, str]]) -> dict[str, bytes]:
    """The files that the command added to `folder`, by name, and its XML files in the project, by real path.

    `in_project` pairs each real path that it wrote with where the content is.
    """
    added = [(name, os.path.join(folder, name)) for name in os.listdir(folder) if name not in reporter.files]
    reports, room = {}, MAX_BYTES
    for name, source in (*sorted(added), *sorted(each for each in in_project if each[0].endswith(".xml"))):
        # A link could name a file that the command itself may not read.
        status = status_of(source) if is_direct(source) else None
        if status and stat.S_ISREG(status.st_mode) and status.st_size <= room:
            reports[name] = Path(source).read_bytes()
            room -= status.st_size
    return reports
