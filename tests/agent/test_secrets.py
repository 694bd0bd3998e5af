"""No secret reaches the model or a log, and no marker reaches a file. All values are made up."""

import json
import os
import subprocess

import pytest

from galley.errors import GalleyError
from galley.events import ToolOutput
from galley.scripted.replies import call, reply
from galley.task import Selection, Task
from galley.text.redaction import MARKER
from galley.workspace.folders import state_folder
from tests.support.files import write_tree
from tests.support.programs import require
from tests.text.test_redaction import KEY, KEY_LINES, TOKEN, WORD

CONFIG = f'NAME = "shop"\nTOKEN = "{TOKEN}"\nKEY = """{KEY}"""\n'
CREDENTIALS = {
    ".npmrc": "//registry.example.invalid/:_authToken=plain-npm-1\n",
    ".pypirc": "[pypi]\nusername = me\npassword = plain-pypi-2\n",
    "infra/terraform.tfvars": 'region = "eu-west-1"\ndb_password = "plain tf 3"\n',
    "service-account.json": json.dumps({"private_key": KEY}),
}


def shell(command):
    return call("run_shell", command=command)


def leaked(project, *secrets):
    """Which of the secrets have a part in a request, a log, a stored output or the live output."""
    stored = [*state_folder().rglob("*.jsonl"), *state_folder().rglob("*.outputs/*")]
    assert stored
    places = [json.dumps(project.server.requests), *(path.read_text() for path in stored)]
    places.append("".join(event.text for event in project.of(ToolOutput)))
    parts = {each[at : at + 10]: each for each in secrets for at in range(max(1, len(each) - 9))}
    return {secret for part, secret in parts.items() if any(part in place for place in places)}


async def test_what_commands_print_is_redacted(galley, server, home, monkeypatch):
    monkeypatch.setenv("DEPLOY_PASSWORD", "tr0ub4dor&3")
    key = os.environ["ANTHROPIC_API_KEY"]
    write_tree(home, {".bashrc": f"export PORT=3000\nexport A={key}\nexport B='tr0ub4dor&3'\n"})
    project = galley({".gitignore": "\n".join(CREDENTIALS), **CREDENTIALS}, allowed=["shell"])
    for words in (["init", "-q"], ["remote", "add", "origin", "https://me:plain-url-4@example.invalid/r"]):
        subprocess.run([require("git"), *words], cwd=project.root, check=True)
    await project.run(
        shell(f"grep export {home}/.bashrc; git remote -v; grep -r . --exclude-dir=.git ."), "Done."
    )
    secrets = [key, "tr0ub4dor&3", "plain-npm-1", "plain-pypi-2", "plain tf 3", "plain-url-4", *KEY_LINES]
    assert leaked(project, *secrets) == set()
    assert all(words in server.results[0].text for words in ("PORT=3000", "eu-west-1", "username = me"))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("terraform.tfvars", 'db = { user = "app", password = "plain value 5" }\nregion = "eu-west-1"\n'),
        ("terraform.tfvars", 'api_token = <<EOT\nplain value 5\nEOT\nregion = "eu-west-1"\n'),
        ("secrets.yaml", "db:\n  password: |\n    plain value 5\n  region: eu-west-1\n"),
        ("auth.json", '{"region":"eu-west-1","basic":{"password":"plain value 5"}}'),
    ],
    ids=["map", "heredoc", "block", "minified"],
)
async def test_a_credential_is_found_however_its_file_lays_it_out(galley, name, text):
    project = galley({name: text})
    await project.run("Done.", task=f"Which region does {name} name?")
    assert "eu-west-1" in project.told() and len(MARKER.findall(project.told())) == 1
    assert leaked(project, "plain value 5") == set()


async def test_a_generated_value_in_a_credential_file_needs_no_telling_name(galley, server):
    project = galley(
        {"terraform.tfvars": f'datadog = "{WORD}"\nami = "ami-0c55b159cbfafe1f0"\n'}, allowed=["shell"]
    )
    await project.run(shell("cat terraform.tfvars"), "Done.")
    assert "ami-0c55b159cbfafe1f0" in server.results[0].text and leaked(project, WORD) == set()


async def test_a_key_that_the_agent_made_is_secret_once_applied_but_can_be_reverted(galley):
    project = galley()
    await project.run(call("write_file", path="test.key", content=KEY), "Done.")
    await project.apply()
    write_tree(project.root, {"test.key": f"{KEY}\nMine now."})
    with pytest.raises(GalleyError, match="withheld"):
        await project.review.revert()
    write_tree(project.root, {"test.key": KEY})
    await project.review.revert()
    assert not (project.root / "test.key").exists()


@pytest.mark.parametrize(
    "line", ["cat {far}/.env", "cd {far} && cat .env", "grep -rn = {far}", "cd {far}; grep -r = ."]
)
async def test_a_secret_file_far_from_the_project_is_redacted(galley, server, home, line):
    far = write_tree(home / "a/b/c/d", {".env": "PORT=3000\nDB_PASSWORD=plain-far-6\n"})
    await galley(allowed=["shell"]).run(shell(line.format(far=far)), "Done.")
    assert "PORT=3000" in server.results[0].text and MARKER.search(server.results[0].text)
    stored = [path.read_text() for path in state_folder().rglob("*.jsonl")]
    assert "plain-far-6" not in json.dumps([server.requests, stored])


async def test_values_that_only_git_or_a_profile_has_are_redacted(galley, server, home):
    write_tree(home, {".bashrc": "export PGPASSWORD=from-profile-6\n"})
    project = galley({".env": "PORT=3000\nDB_PASSWORD=long-ago-7\n"}, allowed=["shell"])
    git = [require("git"), "-c", "user.name=Me", "-c", "user.email=me@example.invalid"]
    for words in (["init", "-q"], ["add", "."], ["commit", "-qm", "One"]):
        subprocess.run([*git, *words], cwd=project.root, check=True)
    write_tree(project.root, {".env": "PORT=3000\nDB_PASSWORD=committed-8\n"})
    subprocess.run([*git, "commit", "-qam", "Two"], cwd=project.root, check=True)
    write_tree(project.root, {".env": "PORT=3000\nDB_PASSWORD=on-disk-9\n"})
    await project.run(shell(f"git log -p; cut -d= -f2 .env {home}/.bashrc"), "Done.")
    assert "+PORT=3000" in server.results[0].text and len(MARKER.findall(server.results[0].text)) == 5
    assert leaked(project, "from-profile-6", "long-ago-7", "committed-8", "on-disk-9") == set()


@pytest.mark.parametrize(
    "turn",
    [
        call("read_file", path="config.py"),
        call("read_file", path="config.py", offset=5, limit=2),
        call("search", pattern="[0-9]", path="config.py"),
        reply(call("read_file", path="long.txt"), call("read_file", path="long.txt", column=2001)),
        call("edit_file", path="config.py", edits=[{"old": f'TOKEN = "{TOKEN[:9]}"\nKEY = 1', "new": ""}]),
        shell("head -c 40 config.py; sleep 0.2; tail -c +41 config.py"),
        reply(shell("cat long.txt; printf '%15990s'"), call("read_file", path="output:1", column=2001)),
    ],
    ids=["read", "middle of a key", "search", "cut line", "nearest match", "two chunks", "cut output"],
)
async def test_no_way_of_looking_at_a_file_shows_its_secrets(galley, server, turn):
    project = galley({"config.py": CONFIG, "long.txt": " " * 1985 + TOKEN + " end"}, allowed=["shell"])
    await project.run(turn, "Done.")
    assert MARKER.search(server.results[-1].text)
    assert leaked(project, WORD, *KEY_LINES) == set()


async def test_rules_attachments_and_helpers_are_redacted_too(galley, server):
    project = galley({"config.py": CONFIG, "AGENTS.md": f"Deploy with {TOKEN}.\n"})
    task = Task("Look.", path=str(project.root / "config.py"), selection=Selection(2, 2, TOKEN))
    read = call("read_file", path="config.py")
    await project.run(call("delegate", task="Read it."), read, "Read.", "Done.", task=task)
    await project.run("Done.")
    assert leaked(project, WORD, *KEY_LINES) == set()
    assert json.dumps(server.requests[-1]).count("Deploy with") == 1


async def test_what_the_user_types_is_sent_but_not_logged(galley, server):
    project = galley(answers=[f"{TOKEN}2"])
    await project.run(call("ask_user", question="And the other?"), "Done.", task=f"Use {TOKEN}1")
    assert f"{TOKEN}1" in project.told(0) and f"{TOKEN}2" in server.results[0].text
    assert TOKEN not in project.app.store.path_of(project.session.id).read_text()


async def test_the_hunk_that_a_comment_quotes_is_not_the_users_words(galley):
    project = galley({"config.py": CONFIG})
    await project.run(call("edit_file", path="config.py", edits=[{"old": "shop", "new": "store"}]), "Done.")
    (hunk,) = await project.hunks()
    await project.run("Done.", task=f"Why?\n```diff\n{hunk.diff}```")
    assert TOKEN in hunk.diff and "+NAME" in project.told()
    assert leaked(project, WORD, *KEY_LINES) == set()


def as_shown(project):
    return project.app.workspace.redactor.redact(CONFIG)


@pytest.mark.parametrize("tool", ["edit_file", "write_file"])
async def test_a_changed_file_keeps_its_secrets_also_after_a_resume(galley, tool):
    first = galley({"config.py": CONFIG})
    await first.run(call("read_file", path="config.py"), "Read.")
    old, session = as_shown(first), first.session.id
    await first.app.close()

    second, new = galley(), old.replace("TOKEN", "API_TOKEN")
    second.client.session(session)
    change = {"edits": [{"old": old, "new": new}]} if tool == "edit_file" else {"content": new}
    await second.run(call(tool, path="config.py", **change), "Renamed.")
    assert leaked(second, WORD, *KEY_LINES) == set()
    await second.app.close()

    third = galley()
    third.client.session(session)
    await third.apply()
    assert (third.root / "config.py").read_text() == CONFIG.replace("TOKEN", "API_TOKEN")
    assert leaked(third, WORD, *KEY_LINES) == set()


async def test_a_marker_is_never_written_in_the_place_of_its_secret(galley, server):
    project = galley({"config.py": CONFIG, "other.py": "x = 1\n"}, allowed=["shell"])
    text = as_shown(project)
    await project.run(
        reply(
            call("write_file", path="copy.py", content=text),
            call("edit_file", path="other.py", edits=[{"old": "x = 1", "new": text}]),
            shell(f"cat > config.py <<'END'\n{text}END"),
        ),
        "Done.",
    )
    assert ["stands for a secret" in result.text for result in server.results] == [True] * 3
    assert await project.hunks() == []


async def test_a_session_does_not_resume_on_markers_and_its_secrets_go_with_it(galley):
    project = galley({"config.py": CONFIG})
    await project.run(call("edit_file", path="config.py", edits=[{"old": "shop", "new": "store"}]), "Done.")
    session, store = project.session.id, project.app.store
    await project.app.close_session(session)
    (private,) = store.folder.glob("*.private")
    assert os.name == "nt" or private.stat().st_mode & 0o077 == 0
    private.write_bytes(b"")
    with pytest.raises(GalleyError, match="missing or damaged"):
        project.client.session(session)
    store.delete(session)
    assert not private.exists()
