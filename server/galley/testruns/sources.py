"""Telling tests from the code that they test: which files are tests, and which tests a file defines."""

import contextlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from galley.testruns.results import Test, is_tail

MAX_LINE_CHARACTERS = 500

_TEST_PATH = re.compile(
    r"(^|/)(tests?|__tests__|__mocks__|__snapshots__|testdata)/"
    r"|(^|/)(test_[^/]*\.py|tests?\.\w+|conftest\.py)$|[._-](test|spec)\.\w+$|Tests?\.(java|kt|cs)$"
)
_RUNNER_SETTINGS = re.compile(
    r"(^|/)(\.?pytest\.(ini|toml)|tox\.ini|noxfile\.py|galley\.toml|(jest|vitest)\.(config|workspace)\.\w+|\.mocharc.*)$"
)
_TEST_HEADER = re.compile(
    r"\s*(?:(?:async )?def (test\w*)|func ((?:Test|Example|Fuzz)\w*)\("
    r"|(?:await )?(?:t\.)?[xf]?(?:it|test)(?:\.\w+)*(?:\(.*\))??\(\s*(['\"`])(.*?)(?<!\\)\3)"
)
_FUNCTION = re.compile(r"\s*(?:#\[.*\] *|@\w+ )*(?:\w+ )*?(?:fn|void|fun) (\w+)")
_TEST_ATTRIBUTE = re.compile(r"#\[(\w+::)*(rs)?test\b|@\w*Test\b")
_SCOPE = re.compile(r"\s*(?:class (\w+)|x?(?:describe|suite|context)(?:\.\w+)*\(\s*(['\"`])(.*?)(?<!\\)\2)")
_SKIP = re.compile(
    r"\b(?:skip\w*|Skip\w*|xfail|expectedFailure|todo|xit|xtest|xdescribe|Disabled)\b|#\[ignore"
)
_IMPORT = re.compile(r"\s*(import\b|from \S+ import |use |(const|let|var) .*= require\([^()]*\);?$)")
_RUST_TESTS = re.compile(r"^#\[cfg\(test\)\]\s*(?:pub )?mod \w+ \{(?s:.*?)^\}\r?\n?", re.M)


@dataclass(frozen=True)
class Definition:
    """One test in the source. A runner may make several of it, one for each parameter."""

    path: str
    scopes: tuple[str, ...]
    """The classes or `describe` blocks around it."""
    title: str
    text: str
    """With its decorators."""

    @property
    def key(self) -> tuple[str, ...]:
        return self.path, *self.scopes, self.title

    @property
    def label(self) -> str:
        """Its name, where no runner has given it one."""
        return (" > " if re.search(r"\.[cm]?[jt]sx?$", self.path) else "::").join(self.key)

    @property
    def skips(self) -> int:
        """How often it says that it is to be skipped."""
        return len(_SKIP.findall(self.text.replace(self.title, "")))

    @property
    def assertions(self) -> Counter[str]:
        """Its assertions, without their numbers and strings."""
        lines = (
            line for line in self.text.splitlines() if re.search(r"assert|expect|raises|t\.(Err|Fatal)", line)
        )
        return Counter(re.sub(r"""-?\d[\d.]*|'[^']*'|"[^"]*"|\s""", "", line) for line in lines)

    @property
    def shape(self) -> str:
        """Its text without its title, names and spacing, which a rename leaves as it was."""
        return re.sub(r"[^\W\d]\w*|\s", "", self.text.replace(self.title, ""))

    def among(self, tests: Iterable[Test]) -> list[Test]:
        """The results that are this test's."""
        # A JavaScript title may have placeholders, which the runner fills in.
        title = re.compile(
            ".*".join(map(re.escape, re.split(r"%[sdifjop#]|\$\{.*?\}|\$\w+", self.title)[:4]))
        )
        found = [
            test
            for test in tests
            if test.title and title.fullmatch(test.title) and (not test.file or is_tail(test.file, self.path))
        ]
        # Where several tests have this title, its scopes, its file's name and its folder's tell them apart.
        *_, folder, file = f"/{self.path}".split("/")
        for hint in (*self.scopes, file.partition(".")[0], folder):
            found = [
                test for test in found if re.search(rf"(?<!\w){re.escape(hint)}(?!\w)", test.name)
            ] or found
        return found


def is_test_file(path: str) -> bool:
    """`path` is relative to the workspace, with forward slashes."""
    return bool(_TEST_PATH.search(path))


def definitions(path: str, text: str) -> tuple[list[Definition], list[str]]:
    """The tests that `text` defines, and its other lines, except for imports and blank ones.

    A test is found by its first line, and ends where the indentation returns to that line's.
    """
    lines = [line.rstrip() for line in text.splitlines() if line.strip()]
    found, others, scopes, number = [], list[str](), list[tuple[int, str]](), 0
    while number < len(lines):
        line, indent = lines[number][:MAX_LINE_CHARACTERS], _indentation(lines[number])
        scopes = [each for each in scopes if each[0] < indent]
        decorators = _decorators(others, indent)
        header, function = _TEST_HEADER.match(line), _FUNCTION.match(line)
        is_marked = function and _TEST_ATTRIBUTE.search("".join([*decorators, line]))
        title = (
            (header[1] or header[2] or header[4]) if header else function[1] if function and is_marked else ""
        )
        end = number + 1
        if title:
            while end < len(lines) and (
                _indentation(lines[end]) > indent or re.match(rf"\s{{{indent}}}[)}}{{]", lines[end])
            ):
                end += 1
            del others[len(others) - len(decorators) :]
            body = "\n".join([*decorators, *lines[number:end]])
            found.append(
                Definition(path, tuple(name for _, name in scopes), re.sub(r"\\(.)", r"\1", title), body)
            )
        else:
            if scope := _SCOPE.match(line):
                scopes.append((indent, scope[1] or scope[3]))
            others.append(lines[number])
        number = end
    return found, list(_without_imports(others))


def _without_imports(lines: list[str]) -> Iterator[str]:
    is_open = False
    for line in lines:
        if is_open:
            is_open = not re.search(r"[)}]", line)
        elif _IMPORT.match(line[:MAX_LINE_CHARACTERS]):
            is_open = line.endswith(("(", "{"))
        else:
            yield line


def _decorators(before: list[str], indent: int) -> list[str]:
    """The last lines of `before`, if they are decorators or attributes for a line of this indentation."""
    start = len(before)
    for number in range(len(before) - 1, max(-1, len(before) - 200), -1):
        depth, mark = _indentation(before[number]), before[number].lstrip()
        if depth == indent and mark.startswith(("@", "#[")):
            start = number
        elif depth < indent or (depth == indent and not mark.startswith((")", "]"))):
            break
    return before[start:]


def _indentation(line: str) -> int:
    return len(line) - len(line.lstrip())


def inline_tests(path: str, text: str) -> str:
    """The tests inside a file of code, which is where Rust keeps them."""
    return "".join(_RUST_TESTS.findall(text)) if path.endswith(".rs") else ""


def with_inline_tests(code: str, tests: str) -> str:
    """`code` with `tests` in place of its own inline tests."""
    return f"{_RUST_TESTS.sub('', code)}\n{tests}"


def changes_how_checks_run(path: str, old: str, new: str, commands: Iterable[str]) -> bool:
    """Whether this change is to a runner's settings, or to a script that one of `commands` runs."""
    name = path.rpartition("/")[2]
    words = " ; ".join(commands)
    scripts = re.findall(r"(?:^|[;&|(])\s*(?:\w+=\S*\s+)*(?:(?:ba|z)?sh\s+)?([\w./-]+)", words)
    if _RUNNER_SETTINGS.search(path) or any(
        "/" in each or "." in each for each in scripts if is_tail(each, path)
    ):
        return True
    return _runner_settings(name, old, words) != _runner_settings(name, new, words)


def _runner_settings(name: str, text: str, commands: str) -> object:
    """The part of a shared file that says how tests run."""
    if name in ("pyproject.toml", "setup.cfg"):
        return [
            each.split()
            for each in re.findall(r"^\[tool[.:](?:pytest|tox).*\n(?:(?!\[\w).*\n?)*", text, re.M)
        ]
    if name == "conftest.py":
        return re.findall(
            r"^(?:def pytest_|collect_ignore|pytest_plugins).*\n?(?:\s.*\n?)*", text.strip() + "\n", re.M
        )
    if name in ("Makefile", "makefile", "justfile") and re.search(r"\b(make|just)\b", commands):
        return text
    if name == "package.json":
        with contextlib.suppress(ValueError, AttributeError, TypeError, RecursionError):
            package = json.loads(text.removeprefix("\ufeff"))
            scripts = {
                k: v for k, v in package.get("scripts", {}).items() if "test" in k or k in commands.split()
            }
            return scripts or None, package.get("jest")
        return None, None
    return None
