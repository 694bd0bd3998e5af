"""What a command inherits: no secret variables but the exposed ones, and nothing that waits for a person."""

import os
import re
import shutil
import sys
from collections.abc import Collection, Iterable, Mapping
from functools import lru_cache
from pathlib import Path

from galley.workspace.git import ELSEWHERE

_SECRET_NAME = re.compile(
    r"^ANTHROPIC_|SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|CONNECTION_?STRING|^(OP|BW)_SESSION"
    r"|(TOKEN|(API|ACCESS|PRIVATE)KEY)S?($|_)|(^|_)(KEYS?|PASS|PAT|O?AUTH|AUTHORIZATION|DSN|JWT|SALT)($|_)"
    r"|_PWD$|^OTEL_.*HEADERS$",
    re.IGNORECASE,
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
_SECRET_VALUE = re.compile(
    rf"{_URL_PASSWORD.pattern}|://[\w-]{{20,}}@|PRIVATE KEY-----|(?i:authorization:|\bpassword=)"
    r"|\b(sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[abps]-|hf_|AKIA|eyJ)[\w-]{16}"
)
# These lead to the real repository, the desktop or the editor, or make the shell run something first.
_WAYS_OUT = re.compile(
    rf"{'|'.join(ELSEWHERE)}|GIT_ASKPASS|(WAYLAND_)?DISPLAY|DBUS_.*|NVIM.*"
    r"|VSCODE_.*|TMUX|SSH_ASKPASS|BASH_ENV|BASH_FUNC_.*|CDPATH|(OLD)?PWD"
)
_GIT_SETTING = re.compile(r"GIT_CONFIG_(COUNT|KEY_\d+|VALUE_\d+)")
_UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "false",
    "GIT_SEQUENCE_EDITOR": "false",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",
    "PYTHONUNBUFFERED": "1",
}
SHORTEST_SECRET = 4
"""Blanking anything shorter would garble the output."""


@lru_cache(maxsize=1024)
def _is_secret(name: str, value: str) -> bool:
    return bool(
        _SECRET_VALUE.search(value) or (_SECRET_NAME.search(name) and not _GIT_SETTING.fullmatch(name))
    )


def secret_variables(variables: Mapping[str, str]) -> set[str]:
    names = {name for name, value in variables.items() if _is_secret(name, value)}
    # Git refuses to start with a part of its list of settings.
    if any(map(_GIT_SETTING.fullmatch, names)):
        names.update(filter(_GIT_SETTING.fullmatch, variables))
    return names


def environment(expose: Collection[str] = ()) -> dict[str, str]:
    variables = dict(os.environ)
    withheld = secret_variables(variables).union(filter(_WAYS_OUT.fullmatch, variables)).difference(expose)
    return {name: value for name, value in variables.items() if name not in withheld} | _UNATTENDED


def host_environment() -> dict[str, str]:
    """A command on the host acts as the user, who may need a token to push. Galley's own key stays out."""
    return {
        name: value for name, value in os.environ.items() if not name.startswith("ANTHROPIC_")
    } | _UNATTENDED


def secret_values(variables: Iterable[str], files: Iterable[str]) -> set[str]:
    """The strings to blank in output, for these variables and the content of these files."""
    values = {os.environ.get(name, "") for name in variables}
    for path in filter(os.path.isfile, files):
        with open(path, encoding="utf-8", errors="replace") as file:
            for line in file.read(1 << 20).splitlines():
                if setting := re.fullmatch(r"""\s*(?:export\s+)?"?([\w.:/@-]+?)"?\s*[=:]\s*([^=].*)""", line):
                    quoted = re.match(r"""(["'])(.*?)\1""", setting[2])
                    value = quoted[2] if quoted else setting[2].split(" #")[0].strip()
                    # `true` and `5432` are no secrets, and turn up everywhere.
                    if len(value) >= 8 or _SECRET_NAME.search(setting[1]):
                        values.add(value)
                elif len(line.strip()) >= 8 and not line.lstrip().startswith("#"):
                    values.add(line.strip())
    values.update([password for value in values for password in _URL_PASSWORD.findall(value)])
    return {value for value in values if len(value) >= SHORTEST_SECRET}


PIPELINE_FAILURE = re.compile(r"\[An earlier command of the last pipeline failed with status (\d+)\.\]")
# Unlike `pipefail`, this changes no status. It says nothing after an explicit `exit`, nor of status 141, which
# only means that a reader such as `head` stopped early.
_REPORT_PIPELINE = (
    """trap 'set -- $? "${PIPESTATUS[@]}"; [[ $1${!#} = 00 && $BASH_COMMAND != exit* ]] && for s; do """
    """[[ $s = 0 || $s = 141 ]] || """
    """{ echo "[An earlier command of the last pipeline failed with status $s.]" >&2; break; }; done; :' EXIT; """
)


def shell_command(line: str) -> list[str]:
    """The arguments that run a line. If it ends like `pytest | tail`, a failure of `pytest` is added to its output."""
    program = shell()
    is_piped = "|" in line and os.path.basename(program[0]).startswith("bash")
    return [*program, _REPORT_PIPELINE + line if is_piped else line]


def shell() -> list[str]:
    """What a command line is given to: bash, since models write bash."""
    if sys.platform == "win32":
        # The `bash` on the PATH of Windows starts WSL, which is another machine.
        git = shutil.which("git")
        folders = Path(git).parents[:3] if git else ()
        found = next((str(each) for folder in folders if (each := folder / "bin/bash.exe").exists()), None)
        return [found, "-c"] if found else [os.environ.get("COMSPEC", "cmd.exe"), "/d", "/s", "/c"]
    return [shutil.which("bash", path=os.defpath) or shutil.which("bash") or "/bin/sh", "-c"]
