"""Rules and settings as projects really have them: in a larger repository, and written for Claude Code."""

import json
import os
import re
from pathlib import Path

import pytest

from galley.app.configuration import load_configuration
from galley.events import Compacted, Notice
from galley.scripted.replies import call, reply
from tests.support.files import write_tree
from tests.support.terminal import git

EDIT = call("edit_file", path="a.txt", edits=[{"old": "one", "new": "two"}])


def rules_in(request):
    return re.findall(r'<rules from="[^"]*">\n(.*?)\n</rules>', texts_of(request), re.DOTALL)


def texts_of(request):
    blocks = (block for message in request["messages"] for block in message["content"])
    return "\n".join(block["text"] for block in blocks if block["type"] == "text")


@pytest.fixture
def package(project, monkeypatch):
    """Writes a repository, and makes its folder `web` the current one."""

    def write(files):
        write_tree(project, {"web/a.txt": "one\n", **files})
        git(project, "init", "-q")
        monkeypatch.chdir(project / "web")

    return write


def test_the_repositorys_rules_skills_and_secrets_hold_in_a_package(package, cli, server):
    settings = 'secret_paths = ["creds.json", "web/private", "/a.txt"]'
    files = {
        "galley.toml": settings,
        "AGENTS.md": "Top.",
        "web/AGENTS.md": "Web.",
        ".agents/prompts/go.md": "Go on.",
    }
    package(files | {"web/creds.json": "hidden-1", "web/private/b": "hidden-2"})
    server.add(
        reply(*(call("read_file", path=each) for each in ("creds.json", "private/b", "a.txt"))), "Done."
    )
    cli("run", "/go")
    assert rules_in(server.requests[0]) == ["Top.", "Web."] and "Go on." in texts_of(server.requests[0])
    assert [each.is_error for each in server.results] == [True, True, False]


@pytest.mark.parametrize("sandbox", ["auto", "copy"])
@pytest.mark.parametrize(
    ("check", "text"),
    [
        ('"grep -q two web/a.txt"', "two\n"),
        ('"grep -q one web/a.txt"', "one\n"),
        ('{command = "grep -q two a.txt", cwd = "web"}', "two\n"),
        ('{command = "false", paths = ["web/*.txt"]}', "one\n"),
        ('{command = "false", paths = ["."]}', "one\n"),
        ('{command = "false", paths = ["api"]}', "two\n"),
    ],
)
def test_the_repositorys_checks_run_from_its_top_and_stop_yes(package, cli, server, sandbox, check, text):
    package({"galley.toml": f"check = [{check}]"})
    server.add(EDIT)
    server.author = lambda _: "Done."
    cli("run", "Do it.", "--yes", "--sandbox", sandbox, "--allow", "shell")
    assert Path("a.txt").read_text() == text


def test_files_above_need_trust_too_and_it_lapses(package, project, cli):
    servers = {"mcpServers": {"db": {"type": "stdio", "command": "serve", "args": ["${DIR:-.}"]}}}
    package({"galley.toml": "max_cost = 50", ".mcp.json": "\ufeff" + json.dumps(servers)})

    def widened():
        settings = load_configuration(os.getcwd()).settings
        return settings.max_cost == 50, "db" in settings.mcp_servers

    assert widened() == (False, False)
    assert b"mcpServers" in cli("trust", "--yes").out
    assert widened() == (True, True)
    (project / ".mcp.json").write_text(json.dumps(servers).replace("stdio", "other"))
    assert widened() == (True, False)
    cli("trust", "--withdraw")
    assert widened() == (False, False)


@pytest.mark.parametrize(
    "text", ["{", "[]", '{"mcpServers": []}', '{"mcpServers": {"a": 1}}', '{"mcpServers": {"a": {}}}']
)
def test_a_broken_mcp_file_is_a_warning(project, text):
    write_tree(project, {".mcp.json": text})
    (warning,) = load_configuration(str(project)).warnings
    assert ".mcp.json" in warning and "left out" in warning


async def test_claude_codes_files_are_read_once_each(galley, server):
    write_tree(
        Path.home(),
        {".claude/CLAUDE.md": "Mine. @~/notes.md", "notes.md": "Notes.", ".claude/rules/a.md": "A."},
    )
    files = {
        "AGENTS.md": "Shared.",
        "CLAUDE.md": "@AGENTS.md, @docs/my\\ style.md and @someone. Not `@docs/no.md`.\n```\n@docs/no.md\n```",
        "docs/my style.md": "\ufeffStyle.\r\n@../CLAUDE.md\r\n",
        "docs/no.md": "No.",
        ".claude/CLAUDE.md": "---\nkept: yes\n---\nInner.",
        "CLAUDE.local.md": "Local.",
        ".claude/rules/deep/b.md": "---\ndescription: x\n---\nB.",
    }
    project = galley(files)
    await project.run("Done.")
    starts = [each.split()[0] for each in rules_in(server.requests[0])]
    assert starts == ["Mine.", "Notes.", "A.", "Shared.", "@AGENTS.md,", "Style.", "---", "Local.", "B."]
    assert not project.of(Notice)


async def test_an_import_that_cannot_be_followed_is_named(galley, server, tmp_path):
    (tmp_path / "outside.md").write_text("hidden-1")
    chain = {f"{number}.md": f"Link {number}. @{number + 1}.md" for number in range(1, 8)}
    project = galley(chain | {"AGENTS.md": "@.env @../outside.md @gone.md @1.md", ".env": "hidden-2"})
    await project.run("Done.")
    sent, warned = texts_of(server.requests[0]), " ".join(each.text for each in project.of(Notice))
    assert "hidden" not in sent and "Link 5." in sent and "Link 6." not in sent
    assert all(each in warned for each in ("secret", "outside the workspace", "gone.md", "5 deep"))


@pytest.mark.parametrize(
    "paths",
    ['["src/**/*.{ts,tsx}"]', '\n  - "src/**/*.ts"', "**/*.ts", "lib/*.py, src", "\n  - *.ts\n  - *.js"],
)
async def test_a_rule_with_paths_comes_with_a_matching_file(galley, server, paths):
    project = galley(
        {".claude/rules/ts.md": f"---\npaths: {paths}\n---\nTyped.", "src/a/b.ts": "1\n", "a.txt": ""}
    )
    await project.run(call("read_file", path="a.txt"), call("read_file", path="src/a/b.ts"), "Done.")
    assert [rules_in(each) for each in server.requests] == [[], [], ["Typed."]]


async def test_a_run_does_not_end_on_a_change_whose_rules_the_model_never_saw(galley):
    project = galley({"web/AGENTS.md": "Tabs."})
    last = reply(call("write_file", path="web/new.txt", content="x\n"), call("finish", report="Early."))
    assert (await project.run(last, "Checked.")).summary == "Checked."
    assert "Tabs." in project.told()


async def test_a_skill_that_was_read_outlasts_compaction(galley, server):
    files = {f"{number}.txt": f"line of file {number}\n" * 400 for number in range(12)}
    project = galley(files | {".claude/skills/ship/SKILL.md": "Always tag."}, context_window=16_000)
    reads = [call("read_file", path=each) for each in reversed(["skill:ship", *files])]
    server.author = lambda request: (
        "Summary." if "nearly full" in str(request["messages"][-1]) or not reads else reads.pop()
    )
    await project.run()
    assert project.of(Compacted) and "Always tag." in rules_in(server.requests[-1])[0]


def test_doctor_lists_what_was_loaded(package, cli):
    package(
        {
            "AGENTS.md": "Top.",
            "web/.claude/rules/ts.md": "---\npaths: a\n---\nA.",
            ".claude/commands/go.md": "Go.",
        }
    )
    said = " ".join(cli("doctor").out.decode().split())
    assert "AGENTS.md For matching files: .claude/rules/ts.md Prompts: go" in said


def test_an_added_folder_is_edited_continued_and_reverted(project, cli, server, tmp_path):
    library = write_tree(tmp_path / "library", {"a.txt": "one\n", "AGENTS.md": "Library."})
    server.add(call("edit_file", path="../library/a.txt", edits=[{"old": "one", "new": "two"}]), "Done.")
    cli("run", "Do it.", "--add-dir", "../library")
    assert rules_in(server.requests[0]) == ["Library."]
    assert cli("run", "--continue", "--yes").status == 0 and (library / "a.txt").read_text() == "two\n"
    assert cli("revert").status == 0 and (library / "a.txt").read_text() == "one\n"
