"""Where Galley's own confinement may be why a command failed, and what the user can grant to lift it."""

import contextlib
import os
import re
import stat
import subprocess
import sys
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from wcmatch import glob

from galley.errors import GalleyError
from galley.sandbox.environment import secret_variables
from galley.sandbox.masks import tool_settings
from galley.sandbox.ports import (
    exposed_ports,
    listening_ports,
    port_entry,
    ports_in_output,
    ports_in_settings,
)
from galley.sandbox.project import Project
from galley.sandbox.renames import CAUSE, was_refused
from galley.sandbox.types import Capabilities, Command, Obstacle, Result, Snapshot
from galley.workspace.environ import environ
from galley.workspace.folders import config_folder, home_folder, state_folder
from galley.workspace.git import text_of
from galley.workspace.listing import ripgrep, walk_options
from galley.workspace.policy import is_within

# These read whatever lies in their way, and their failure says nothing about the project.
_ONLY_LOOKS = re.compile(
    r"\s*(cd|cat|[ef]?grep|rg|find|ls|head|tail|wc|git|diff|sed|awk|sort|echo|test|\[|\d*$)(\s|$)"
)
_WRITES = re.compile(r">(?!&| ?/dev/null)|sed -i|git config")
_SKIPPED = re.compile(
    r"\b[1-9]\d* (skipped|pending|ignored)|skipped[=:] ?[1-9]|skip(ped)? [1-9]|--- SKIP", re.I
)
_NO_NETWORK = re.compile(
    r"network is unreachable|ENETUNREACH|EAI_AGAIN|temporary failure in name resolution|could(n't| not) resolve"
    r"|getaddrinfo|dns error|dial tcp: lookup|UnknownHostException|nodename nor servname",
    re.IGNORECASE,
)
_NO_WRITE = {
    "overlay": re.compile(r"^.*read-only file system.*", re.IGNORECASE | re.MULTILINE),
    "copy": re.compile(r"""^(?=.*[ '"‘]/\w).*(permission denied|operation not permitted).*""", re.I | re.M),
}
_DENIED = re.compile("permission denied|operation not permitted", re.IGNORECASE)
_FIXED_TEMPORARY = (
    "It may use /tmp by name, which Galley keeps read-only under `copy`; $TMPDIR can be written. "
    'The `overlay` back end has a /tmp, and so does `confinement = "none"`.'
)
_NO_CONNECTION = re.compile(r"connect|ECONNREFUSED|dial tcp", re.IGNORECASE)
# Only those of databases. Others, such as Docker's, would undo the confinement as a whole.
_DATABASE_SOCKET = re.compile(r"/[\w./-]*(?:\.s\.PGSQL\.\d+|(?:mysqld?|redis[\w-]*|mongodb-\d+)\.sock)\b")
# What a tool says when it lacks the credentials in one of these files, which it seldom names.
_COMPLAINTS = {
    ".npmrc": r"\bE40[13]\b|ENEEDAUTH|ERR_PNPM_FETCH_40[13]",
    ".pgpass": "no password supplied",
    ".my.cnf": r"using password: NO",
    ".aws": "Unable to locate credentials|NoCredentialsError",
}


@dataclass(frozen=True)
class Attempt:
    """A command that has ended, with what was observed of it."""

    command: Command
    snapshot: Snapshot
    result: Result
    opened: Collection[str]
    """The masked files that it read."""
    refused: Collection[int]
    """The local ports that it tried in vain."""

    @property
    def output(self) -> str:
        return self.result.full_output[-200_000:] or self.result.tail


def find_obstacles(attempt: Attempt, project: Project, capabilities: Capabilities) -> list[Obstacle]:
    """Nothing for a command that succeeded, except a remark if it skipped tests."""
    found = [*_limits_of_overlays(attempt.output)] if capabilities.name == "overlay" else []
    line, has_failed = attempt.command.line, attempt.result.check_status != 0
    only_looks = not attempt.command.is_check and all(map(_ONLY_LOOKS.match, re.split(r"[;&|\n]+", line)))
    if has_failed and capabilities.protects_files and (not only_looks or _WRITES.search(line)):
        refusal = _NO_WRITE[capabilities.name].search(attempt.output)
        if refusal and not any(root in refusal[0] for root in project.mount_roots):
            found.append(
                Obstacle(
                    'Galley lets it write only to the draft and to temporary files, without access "host".'
                )
            )
        # An error of `bind` names no path, so the project's code is asked.
        is_denied = capabilities.name == "copy" and _DENIED.search(attempt.output)
        if is_denied and (_words_in(["/tmp"], line) or _used_by_project(["/tmp"], attempt, project)):
            found.append(Obstacle(_FIXED_TEMPORARY))
    if only_looks:
        return found
    withheld = {name for name in secret_variables(environ()) if not name.startswith("ANTHROPIC_")}
    withheld.difference_update(project.expose)
    if not has_failed:
        return [*found, *_skips(attempt, withheld, project)]
    named = _words_in(withheld, f"{line}\n{attempt.output}")
    variables = sorted({*named, *_used_by_project(withheld - named, attempt, project)})
    files = sorted(_missed_files(attempt, project, capabilities))
    found += [
        Obstacle(
            f"It {verb} {_shown(path, project)}, which Galley withholds as a secret.", _entry(path, project)
        )
        for path in files
        for verb in ["read" if path in attempt.opened else "may need"]
    ]
    found += [
        Obstacle(f"{user} the variable {name}, which Galley withholds as a secret.", name)
        for name in variables
        for user in ["It names" if name in named else "The project uses"]
    ]
    if capabilities.blocks_network:
        settings = "\n".join([*map(text_of, files), *(f"{name}={environ()[name]}" for name in variables)])
        found += _services(attempt, settings, project)
    return found


def _limits_of_overlays(output: str) -> Iterator[Obstacle]:
    if was_refused(output):
        yield Obstacle(CAUSE)
    if re.search("value too large for defined data type", output, re.IGNORECASE):
        yield Obstacle(
            "Galley's overlay cannot change what belongs to another user or group. "
            'With the setting `sandbox = "copy"`, commands can.'
        )


def _skips(attempt: Attempt, withheld: set[str], project: Project) -> Iterator[Obstacle]:
    if _SKIPPED.search(attempt.output):
        files = [_shown(path, project) for path in attempt.opened if not tool_settings(path)]
        if names := ", ".join([*_used_by_project(withheld, attempt, project), *files]):
            yield Obstacle(
                f"Tests were skipped, and Galley withholds {names}, which the project uses. See `expose`."
            )


def _missed_files(attempt: Attempt, project: Project, capabilities: Capabilities) -> Iterator[str]:
    outside = project.policy.secrets.places if capabilities.hides_secrets else []
    own = (str(state_folder()), str(config_folder()))
    for path in {*project.masked, *outside}:
        if (
            not os.path.exists(path)
            or not project.is_hidden(path)
            or any(is_within(path, each) for each in own)
        ):
            continue
        name, complaint = os.path.basename(path), _COMPLAINTS.get(os.path.basename(path))
        # npm reads its settings at every start, so only its complaint counts.
        was_read = path in attempt.opened and not tool_settings(path)
        is_named = path in attempt.output or (path not in project.masked and f"~/{name}" in attempt.output)
        if was_read or is_named or (complaint and re.search(complaint, attempt.output)):
            yield path


def _services(attempt: Attempt, settings: str, project: Project) -> Iterator[Obstacle]:
    """`settings` is what the command is about to be granted. The services there go into the same question."""
    for path in set(_DATABASE_SOCKET.findall(attempt.output)) if sys.platform == "linux" else ():
        with contextlib.suppress(OSError):
            if (
                stat.S_ISSOCK(os.stat(path).st_mode)
                and (real := os.path.realpath(path)) not in project.expose
            ):
                yield Obstacle(f"It could not reach your service at {path}, which Galley hides.", real)
    if attempt.command.access != "draft":
        return
    refused = set(attempt.refused)
    # Seatbelt does not say what it has refused.
    if sys.platform == "darwin" and _NO_CONNECTION.search(attempt.output):
        refused = ports_in_output(attempt.output)
    proxies = ports_in_output(
        " ".join(value for name, value in environ().items() if name.lower().endswith("_proxy"))
    )
    wanted = (refused | ports_in_settings(settings)) - proxies - exposed_ports(project.expose)
    listening = listening_ports() if wanted else {}
    for port in sorted(wanted & listening.keys()):
        service = f"port {port}, where your {listening[port] or 'own service'} listens"
        text = (
            f"Galley refused it {service}, as it does all of your network."
            if port in refused
            else f"That points to {service}, which Galley blocks."
        )
        yield Obstacle(text, port_entry(port))
    if refused & proxies or _NO_NETWORK.search(attempt.output):
        yield Obstacle('Galley refused it the network. A command or a check gets that with access "network".')


def _words_in(names: Collection[str], text: str) -> set[str]:
    return {name for name in names if re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text)}


def _used_by_project(names: Collection[str], attempt: Attempt, project: Project) -> list[str]:
    """The names that occur in its code. Prose and hidden folders, such as those of CI workflows, are left out."""
    if not names:
        return []
    texts = [file.text for file in attempt.snapshot.values() if file]
    options = ["--no-config", "--no-hidden", "--glob=!*.{md,rst,txt}", "-woFI", "--max-count=20"]
    for root in project.roots:
        with contextlib.suppress(OSError, GalleyError, subprocess.TimeoutExpired):
            argv = [
                ripgrep(),
                *walk_options(root, project.roots),
                *options,
                *(f"-e{name}" for name in names),
                root,
            ]
            texts.append(
                os.fsdecode(
                    subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, timeout=5).stdout
                )
            )
    return sorted(_words_in(names, "\n".join(texts)))


def _shown(path: str, project: Project) -> str:
    shown = project.policy.display(path)
    return (
        "~" + path[len(home_folder()) :] if os.path.isabs(shown) and is_within(path, home_folder()) else shown
    )


def _entry(path: str, project: Project) -> str:
    """The entry of `expose` for this one file: a bare name would stand for every file of that name."""
    shown = _shown(path, project)
    return (
        glob.escape(path)
        if glob.is_magic(shown)
        else shown
        if shown.startswith(("~/", "/"))
        else f"./{shown}"
    )
