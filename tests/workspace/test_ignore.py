"""Git is the judge of what is ignored."""

import os
import random
import subprocess

import pytest

from galley.workspace.git import Repository, text_of
from galley.workspace.ignore import Ignores
from tests.sandbox.bench import for_real
from tests.support.files import write_tree
from tests.support.programs import require

NAMES = ["a", "b", "ab", "a.o", ".a", "A", "é", "a b", "a ", "#a", "!a", "[a]", "*"]
PIECES = [
    *NAMES, "*", "**", "***", "?", "??", "*.o", "a*", "[ab]", "[!a]", "[^a]", "[a-c]*", "[[:upper:]]",
    "[", "\\#a", "\\!a", "a\\ ", "\\*", "\\[a]", "a\\", "{a,b}", "", "*a*b*", "*?*?*?*?*",
    "[b-a]", "[]a]", "[a/]", "[[:punct:]]*", "[\\!#]a",
]  # fmt: skip


def rules(dice):
    lines = [
        dice.choice(["", "", "!"]) + dice.choice(["", "", "/"])
        + "/".join(dice.choices(PIECES, k=dice.choice([1, 1, 2, 3]))) + dice.choice(["", "", "/", " "])
        for _ in range(dice.randint(1, 6))
    ]  # fmt: skip
    return dice.choice(["", "\ufeff"]) + dice.choice(["\n", "\r\n"]).join(lines)


@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_git(tmp_path, home, seed):
    require("git")
    dice, files = random.Random(seed), {}
    for case in range(60):
        paths = {"/".join([str(case), *dice.choices(NAMES, k=dice.randint(1, 3))]) for _ in range(30)}
        files |= {path: "" for path in paths if not any(other.startswith(path + "/") for other in paths)}
        for folder in {str(case), os.path.dirname(dice.choice(sorted(files.keys() & paths)))}:
            files[f"{folder}/.gitignore"] = rules(dice)
    write_tree(tmp_path, files)
    for_real(tmp_path, "git init -q; echo ab > .git/info/exclude; git config core.ignorecase false")
    write_tree(home, {".config/git/ignore": "!ab\n.a\n"})
    git = ["git", "--literal-pathspecs", "-C", tmp_path]
    subprocess.run([*git, "add", "-f", *dice.sample(sorted(files), 40)], check=True)
    listed = subprocess.check_output([*git, "ls-files", "-zco", "--exclude-standard"], text=True).split("\0")

    ignores = Ignores([str(tmp_path)], Repository, text_of)

    wrong = [name for name in files if bool(ignores.outermost(f"{tmp_path}/{name}")) == (name in listed)]
    case = wrong and wrong[0].split("/")[0] + "/"
    assert not wrong, {name: text for name, text in files.items() if text and name.startswith(case)}


@pytest.mark.parametrize(("wildcard", "step"), [("*a", "a"), ("**/a/", "a/")])
def test_a_rule_with_many_wildcards_holds_and_does_not_take_for_ever(tmp_path, wildcard, step):
    write_tree(tmp_path, {".gitignore": wildcard * 20 + "*b\n"})
    ignores = Ignores([str(tmp_path)], Repository, text_of)

    assert ignores.outermost(f"{tmp_path}/{step * 200}b")
    assert not ignores.outermost(f"{tmp_path}/{step * 200}c")


def test_it_needs_no_git(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", "")
    write_tree(tmp_path, {".gitignore": "*.log\n", ".git/HEAD": "", "env/pyvenv.cfg": "home = /usr/bin"})
    ignores = Ignores([str(tmp_path)], Repository, text_of)

    names = ["a/b.log", "a/__pycache__/b.pyc", "env/bin/python", "a/b.py"]
    found = [ignores.outermost(f"{tmp_path}/{name}").removeprefix(f"{tmp_path}/") for name in names]

    assert found == ["a/b.log", "a/__pycache__", "env", ""]


def test_folders_may_nest_deeper_than_python_recurses(tmp_path):
    ignores = Ignores([str(tmp_path)], Repository, lambda _: "")
    deep = str(tmp_path.joinpath(*"d" * 1500))
    modules = os.path.join(deep, "node_modules")

    assert ignores.outermost(os.path.join(modules, "a.js")) == modules
    assert ignores.outermost(os.path.join(deep, "a.js")) == ""
