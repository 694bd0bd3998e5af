"""Finding the values that are secret on this machine: in variables, shell profiles and credential files."""

import asyncio
import contextlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from string import Template

from galley.errors import GalleyError
from galley.settings import Settings
from galley.text.redaction import Redactor
from galley.text.secret_shapes import (
    CREDENTIAL_NAME,
    SECRET_NAME,
    is_ordinary,
    looks_random,
    shaped_secrets,
)
from galley.workspace.environ import environ
from galley.workspace.folders import make_private, state_folder
from galley.workspace.listing import list_files
from galley.workspace.policy import PathPolicy
from galley.workspace.secrets import CREDENTIAL_FILES, has_mixed_name, has_secret_name

MAX_FILE_BYTES = 100_000
MAX_FILES = 200
MAX_DEPTH = 6

# An editor that was not started from a shell lacks the variables that these set.
_PROFILES = (".bashrc", ".bash_profile", ".profile", ".zshrc", ".zshenv", ".zprofile")
_LINE_START = re.compile(r"^[^:\n]{1,500}(?=:)", re.MULTILINE)
_WORD = re.compile(r"""[^\s:'"=;|&<>()]+""")
_SETTING = re.compile(r"""\s*(?:export\s+|-\s+)?["']?([\w.:/@-]{1,200}?)["']?\s*(?:=|:\s|":)\s*([^=\s].*)""")
_INNER_SETTING = re.compile(r"""(?<![\w-])([\w-]{1,200}+)["']?\s{0,9}[=:]\s{0,9}(["'])(.{1,500}?)\2""")
_VALUE_BELOW = re.compile(r"(.{1,200}?[=:])\s{0,40}(?:<<-?(\w+)|[|>][+-]?)")
_QUOTED = re.compile(r"""(["'])(.*?)\1""")
# In a file of credentials this is a secret whatever its name. The ids there, such as an image's, are in lower case.
_GENERATED = re.compile(r"(?=.*[A-Z])(?=.*[a-z])[\w+/=-]{20,500}")
_PATH = re.compile(r"(~|\.{0,2}|[A-Za-z]:)[/\\][\w./\\ -]*")


def new_redactor() -> Redactor:
    """One that knows the secrets in Galley's own environment, such as its API key."""
    redactor = Redactor(cache(_marker_key))
    redactor.add(values_of(os.environ))
    return redactor


async def learn_secrets(redactor: Redactor, policy: PathPolicy, settings: Settings) -> None:
    """Add the secrets in credential files and shell profiles, and those that MCP servers are given."""
    redactor.add(values_of(environ()))
    for server in settings.mcp_servers.values():
        given = (server.env | server.headers).items()
        redactor.add(values_of({name: Template(value).safe_substitute(environ()) for name, value in given}))
    paths = [*await _credential_files(policy), *(os.path.expanduser(f"~/{name}") for name in _PROFILES)]
    redactor.add(await asyncio.to_thread(list, values_in_files(paths, policy)))


def _marker_key() -> bytes:
    """This user's key for markers. It is stored, so that a resumed session gets the markers of its history."""
    path, fresh = state_folder() / "marker.key", os.urandom(32)
    with contextlib.suppress(OSError):
        make_private(path.parent)
        with contextlib.suppress(FileExistsError), open(path, "xb", opener=_private) as file:
            file.write(fresh)
        return path.read_bytes()[:32] or fresh
    return fresh


def values_of(variables: Mapping[str, str]) -> Iterator[str]:
    """The secrets among the values of variables, or of headers."""
    for name, value in variables.items():
        if name.upper().endswith("HEADERS"):
            yield from _values_in(value.replace(",", "\n"), is_withheld=False)
        for line in value.splitlines():
            yield from _secrets_of(name, line.strip(), is_withheld=False)


async def _credential_files(policy: PathPolicy) -> list[str]:
    """The workspace's files that may hold credentials, ignored ones too. Installed packages are skipped."""
    added = [
        os.path.basename(each.rstrip("/")) for each in policy.secrets.patterns if not each.startswith("!")
    ]
    # People call their SSH keys `id_work` and the like. Those are not withheld by name, but are known by content.
    names = [*CREDENTIAL_FILES, "id_*", *added, *(f"**/{each}/**" for each in added)]
    options = [f"--iglob={name}" for name in (*names, "!node_modules", "!site-packages", "!.git")]
    with contextlib.suppress(GalleyError):
        listing = await list_files(
            policy.roots, options=[*options, "--no-ignore", f"--max-depth={MAX_DEPTH}"]
        )
        return sorted(listing.paths, key=len)[:MAX_FILES]
    return []


def values_in_named_files(line: str, output: str, cwd: str, policy: PathPolicy) -> Iterator[str]:
    """The secrets in the secret files that a command or its output names, as `cat` and `grep -r` do.

    Confinement cannot hide a `.env` that lies far from the project, since it cannot search the whole machine.
    """
    own = [os.path.expanduser(word) for word in _WORD.findall(line)[:MAX_FILES]]
    starts = _LINE_START.findall(output)
    names = [word for word in dict.fromkeys([*own, *starts]) if has_secret_name(os.path.basename(word))]
    folders = {cwd, *filter(os.path.isdir, (os.path.join(cwd, word) for word in own if names))}
    paths = {os.path.normpath(os.path.join(folder, name)) for folder in folders for name in names[:MAX_FILES]}
    return values_in_files(paths, policy)


def values_in_files(paths: Iterable[str], policy: PathPolicy) -> Iterator[str]:
    for path in filter(os.path.isfile, paths):
        with contextlib.suppress(OSError), open(path, encoding="utf-8-sig", errors="replace") as file:
            yield from values_in_file(path, file.read(MAX_FILE_BYTES), policy)


def values_in_file(path: str, text: str, policy: PathPolicy) -> Iterator[str]:
    """The secrets in a file that would not be recognised out of their place, as in a line that grep prints."""
    is_withheld = policy.secrets.covers(path)
    if "PRIVATE KEY-----" in text or os.path.basename(path) in _PROFILES:
        yield from (text[start:end] for start, end in shaped_secrets(text))
    elif is_withheld or has_mixed_name(os.path.basename(path)):
        yield from _values_in(text, is_withheld)


def _values_in(text: str, is_withheld: bool) -> Iterator[str]:
    secrets, others = list[str](), set[str]()
    for line in _lines(text[:MAX_FILE_BYTES]) if "\0" not in text else ():
        # A map or minified JSON has several settings on a line.
        for name, _, value in _INNER_SETTING.findall(line):
            secrets += _secrets_of(name, value, is_withheld)
        if setting := _SETTING.fullmatch(line.lstrip("#")):
            quoted = _QUOTED.match(setting[2])
            value = quoted[2] if quoted else setting[2].split(" #")[0].strip()
            is_suspect = is_withheld or bool(_GENERATED.fullmatch(value))
            secrets += (found := list(_secrets_of(setting[1], value, is_suspect)))
            others.update(() if found else [value])
        elif (
            is_withheld
            and len(line) >= 8
            and not (line.startswith(("#", "[", "-----")) or line.endswith(":"))
        ):
            # It is no setting, so it may be a bare key. In a .netrc or a .pgpass, the password comes last.
            last = re.search(r"(?:\bpassword |:\d+:.*:)(\S+)$", line[-500:])
            secrets += _secrets_of("password", last[1] if last else line, is_withheld)
    # A password that is also the name of the user or the database is all over the project.
    yield from (each for each in secrets if each not in others or not re.fullmatch("[a-z_-]+", each))


def _lines(text: str) -> Iterator[str]:
    """The stripped lines, with a value that stands below its name put after it.

    Both "token = <<EOT\\nabc\\nEOT" and "token: |\\n  abc" give one line for the token, with "abc" as its value.
    """
    opening, end, depth = "", "", 0
    for line in text.splitlines():
        bare, indent = line.strip(), len(line) - len(line.lstrip())
        if opening and (bare != end if end else indent > depth):
            yield f"{opening} {bare}"
        elif below := _VALUE_BELOW.fullmatch(bare):
            opening, end, depth = below[1], below[2], indent
        else:
            yield "" if opening and bare == end else bare
            opening = ""


def _secrets_of(name: str, value: str, is_withheld: bool) -> Iterator[str]:
    """What is secret of one setting. `DB_PASSWORD=hunter2` is, and `PORT=3000` and `AUTH_MODE=local` are not."""
    name, value = name.replace("-", "_"), re.sub(r"^(Bearer|Basic) ", "", value)
    parts = [value[start:end] for start, end in shaped_secrets(value)]
    if parts or (_PATH.fullmatch(value) and not looks_random(value)) or os.path.isdir(value[:1000]):
        yield from parts
    elif "://" in value:
        yield from [value] if re.search("WEBHOOK|DSN", name, re.IGNORECASE) else ()
    elif CREDENTIAL_NAME.search(name) or re.search(r"(\b|_)(key|pass)$", name, re.IGNORECASE):
        yield from [value] if len(value) >= 4 and not is_ordinary(value) else ()
    elif (is_withheld or SECRET_NAME.search(name)) and looks_random(value):
        yield value


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
