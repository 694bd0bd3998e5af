"""Getting a test runner to name every test, without changing a file of the project or the command's outcome.

pytest, Jest and Vitest are reached through variables, which pass through `make` and `npm test`. If a command
replaces those, as `PYTHONPATH=src pytest` does, the hook is simply absent and the printed output is read.
"""

import functools
import json
import os
import re
from collections.abc import Mapping
from importlib import resources

_PLUGIN, _PRELOAD = "galley_pytest_report.py", "galley_report.cjs"
_COMMAND_START = r"(?:^|&&|\|\||[;(\n])\s*(?:\w+=\S*\s+)*(?:(?:uv|poetry|pdm|pipenv) run\s+)?"
# For each runner that only a flag can reach: its command, the flag, and the flags that rule it out.
_FLAGS = (
    (r"go test(?!\s+-C\b)", "-v", r"-v\b|-json\b"),
    (r"cargo(?: \+\S+)? test", "--no-fail-fast", r"--no-fail-fast|--no-run"),
    (r"\S*python[\d.]*(?: -[BIEu])* -m unittest(?: discover)?", "-v", r" -[vq]\b|--verbose|--quiet"),
)


@functools.cache
def hook_files() -> Mapping[str, str]:
    """What the folder for reports must hold before the command starts."""
    hooks = resources.files("galley.testruns") / "hooks"
    return {name: (hooks / name).read_text("utf-8") for name in (_PLUGIN, _PRELOAD)} | {
        "galley_report-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: galley-report\nVersion: 1\n",
        "galley_report-1.dist-info/entry_points.txt": "[pytest11]\ngalley-report = galley_pytest_report\n",
    }


def hook_variables(folder: str, environment: Mapping[str, str], *, every_test: bool) -> dict[str, str]:
    """With `every_test`, pytest goes on after a failure or an import error, whatever its options say."""
    preload = json.dumps(os.path.join(folder, _PRELOAD), ensure_ascii=False)
    return {
        "GALLEY_REPORTS": folder,
        "GALLEY_EVERY_TEST": "1" * every_test,
        "PYTHONPATH": os.pathsep.join(filter(None, [environment.get("PYTHONPATH"), folder])),
        "NODE_OPTIONS": f"{environment.get('NODE_OPTIONS', '')} --require {preload}".strip(),
    }


def blames_hook(output: str) -> bool:
    """Whether a hook may be why the command failed, as where it cannot be loaded, or `pip freeze` lists it."""
    return any(mark in output for mark in (_PLUGIN, _PRELOAD, "galley-report=="))


def naming_every_test(line: str) -> str:
    """`line` with the flags that make go, cargo and unittest name all their tests: `go test -v ./...`.

    Only the part before any quote or pipe is looked at, and a line that does something with its output is left alone.
    """
    if re.search(r"(?<!\|)\|(?!\|)|\$\(|`|>(?!&)", line):
        return line
    unquoted = re.split("['\"]", line)[0]
    rest = line[len(unquoted) :]
    for command, flag, unless in _FLAGS:
        if not re.search(unless, line):
            unquoted = re.sub(
                rf"{_COMMAND_START}{command}(?=\s|;|$)(?! +discover)", rf"\g<0> {flag}", unquoted
            )
    return unquoted + rest
