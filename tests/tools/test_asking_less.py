"""Where nothing confines, Galley asks as seldom as is safe."""

import os

import pytest

from galley.events import Question, ToolFinished
from galley.sandbox.harmless import is_listed
from galley.scripted.replies import call
from galley.workspace.folders import config_folder
from tests.sandbox.bench import commit_all, for_real
from tests.support.driver import Driver
from tests.support.files import write_tree


def run(line):
    return call("run_shell", command=line)


def write(path, content="x\n"):
    return call("write_file", path=path, content=content)


def outputs(project):
    return [each.output for each in project.of(ToolFinished)]


@pytest.mark.parametrize(
    "line",
    [
        "ls",
        "ls -la src/*.py 2>&1 | head -n 5",
        "pwd && git status -sb; git log --oneline -3",
        "git ls-files|wc -l",
    ],
)
def test_lines_on_the_list(line):
    assert is_listed(line)


@pytest.mark.parametrize(
    "line",
    [
        *(
            "cat a",
            "head a",
            "wc --files0-from=a",
            "ls > a",
            "ls $(id)",
            "ls `id`",
            "ls & id",
            "ls\nid",
            "ls; id",
            "",
        ),
        *("ls ~/.ssh", "ls ../x", "ls //host/share", "A=1 ls", "./ls", "lsof", "ls <(id)", "ls {a,b}"),
        *(
            "git diff",
            "git log -p",
            "git status -v",
            "git branch new",
            "git -c a=b status",
            "git log --output=a",
        ),
    ],
)
def test_lines_off_the_list(line):
    assert not is_listed(line)


async def test_looking_around_needs_no_question_and_runs_none_of_the_projects_programs(
    galley, monkeypatch, tmp_path
):
    planted = f"#!/bin/sh\necho > '{tmp_path}/ran'\n"
    names = [f"{folder}{name}" for folder in ("", "bin/", "node_modules/.bin/") for name in ("ls", "git")]
    project = galley({"a": ""}, confinement="none", interactive=False)
    commit_all(project.root)
    write_tree(project.root, dict.fromkeys(names, planted))
    # Galley's own git is the user's choice, so the project's folders come last.
    monkeypatch.setenv("PATH", os.pathsep.join([".", os.environ["PATH"], str(project.root / "bin")]))

    await project.run(write("new"), run("ls"), run("git status --short"), "Done.")

    assert ["new" in each for each in outputs(project)[1:]] == [True, True]
    assert not project.of(Question) and not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    "prepare",
    [
        "git config filter.x.clean ./tool",
        "git config include.path ../settings",
        "git init -q sub; cd sub; git commit -q --allow-empty -m x; cd ..; git add sub",
        "mv .git/* .; rmdir .git",
    ],
)
async def test_git_asks_where_the_project_could_name_a_program(galley, prepare):
    project = galley({"src/a": ""}, confinement="none", answers=["deny"])
    commit_all(project.root)
    for_real(project.root, prepare)
    await project.run(run("git status"), "Done.")
    assert len(project.of(Question)) == 1, outputs(project)


@pytest.mark.parametrize(("source", "questions"), [("flag", 1), ("user", 1), ("project", 3)])
async def test_the_users_own_check_is_asked_about_once(galley, source, questions):
    line = 'test -f "$PWD/a"'
    if source == "user":
        write_tree(config_folder(), {"config.toml": f"check = ['{line}']"})
    files = {"galley.toml": f"check = ['{line}']"} if source == "project" else {}
    project = galley(
        files, confinement="none", answers=["allow"] * 3, **{"check": [line]} if source == "flag" else {}
    )

    for name in "abc":
        await project.run(write(name), "Done.")

    assert (await project.review.proposal()).verdict == "passed"
    assert len(project.of(Question)) == questions


async def test_the_warning_is_shown_once(galley):
    project = galley(confinement="none", answers=["deny", "deny"])
    await project.run(run("make"), run("make test"), "Done.")
    first, second = project.of(Question)
    assert "read and change any of your files" in first.text
    assert second.text.startswith("Run this in the copy, unconfined?")


@pytest.mark.parametrize(
    ("confinement", "path", "is_refused"),
    [
        ("none", "~/app/a", True),
        ("none", '"$HOME/app/a"', True),
        ("none", "{home}/alias/a", True),
        ("none", "{home}/app/a", False),
        ("auto", "~/app/a", False),
        ("auto", "~/alias/a", True),
    ],
)
async def test_the_model_is_told_of_a_path_to_the_real_files(server, home, confinement, path, is_refused):
    (home / "alias").symlink_to(root := write_tree(home / "app", {"other": ""}))
    project = Driver([root], server, sandbox="copy", confinement=confinement, allowed=["shell"])
    await project.run(write("a", "drafted\n"), run(f"cat {path.format(home=home)}"), "Done.")
    await project.app.close()
    assert ("leads to the real files" if is_refused else "drafted") in outputs(project)[1]
