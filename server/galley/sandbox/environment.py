"""What a command inherits: no secret variables but the exposed ones, and nothing that waits for a person."""

import os
import re
import sys
from collections.abc import Collection, Mapping
from functools import lru_cache

from galley.sandbox.shell import shell
from galley.text.secret_shapes import SECRET_NAME, shaped_secrets
from galley.workspace.environ import environ
from galley.workspace.git import ELSEWHERE

_SECRET_VALUE = re.compile(r"://[^/\s:@]*:[^/\s@]+@|PRIVATE KEY-----|(?i:authorization:|\bpassword=)")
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
if sys.platform == "win32":
    # Into a pipe, Python would write the ANSI code page. PYTHONUTF8 would also change how tests open files.
    _UNATTENDED["PYTHONIOENCODING"] = "utf-8"


@lru_cache(maxsize=1024)
def _is_secret(name: str, value: str) -> bool:
    is_named = name.upper().startswith("ANTHROPIC_") or (
        SECRET_NAME.search(name) and not _GIT_SETTING.fullmatch(name)
    )
    return bool(is_named or _SECRET_VALUE.search(value) or any(shaped_secrets(value)))


def secret_variables(variables: Mapping[str, str]) -> set[str]:
    names = {name for name, value in variables.items() if _is_secret(name, value)}
    # Git refuses to start with a part of its list of settings.
    if any(map(_GIT_SETTING.fullmatch, names)):
        names.update(filter(_GIT_SETTING.fullmatch, variables))
    return names


def environment(expose: Collection[str] = ()) -> dict[str, str]:
    variables = dict(environ())
    withheld = secret_variables(variables).union(filter(_WAYS_OUT.fullmatch, variables)).difference(expose)
    return {name: value for name, value in variables.items() if name not in withheld} | _UNATTENDED


def host_environment() -> dict[str, str]:
    """A command on the host acts as the user, who may need a token to push. Galley's own key stays out."""
    return {
        name: value for name, value in environ().items() if not name.startswith("ANTHROPIC_")
    } | _UNATTENDED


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
