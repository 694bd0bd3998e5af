import pytest

from galley.agent.skills import MAX_SKILLS, discover, expand_prompt, prompt_names
from galley.errors import GalleyError
from galley.events import ToolFinished
from galley.scripted.replies import call, reply
from galley.workspace.folders import config_folder
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace
from tests.support.files import write_tree


def skill(description):
    return f"---\nname: any\ndescription: {description}\n---\nThe steps.\n"


@pytest.fixture
def root(tmp_path):
    return write_tree(tmp_path / "project", {".env": "TOKEN=hunter2\n"})


@pytest.fixture
def workspace(root, tmp_path):
    return Workspace(PathPolicy([root, tmp_path / "second"]))


def test_every_layout_is_found_and_a_project_cannot_replace_the_users_own(workspace, root, home, tmp_path):
    assert (discover(workspace).listing, prompt_names(workspace)) == ("", [])
    write_tree(config_folder(), {"skills/a/SKILL.md": skill("config"), "prompts/p.md": "config"})
    write_tree(home, {".claude/skills/b/SKILL.md": skill("home"), ".agents/prompts/q.md": "home"})
    write_tree(root, {f".agents/skills/{name}/SKILL.md": skill("project") for name in "bc"})
    write_tree(root, {".claude/commands/q.md": "project", ".claude/skills/notes.txt": "No skill."})
    write_tree(
        tmp_path / "second", {".claude/skills/d/SKILL.md": skill("second"), ".claude/commands/r.md": "2nd"}
    )
    skills = discover(workspace)
    entries = [line for line in skills.listing.splitlines() if line.startswith("- ")]
    assert (entries, skills.warnings) == (["- a: config", "- b: home", "- c: project", "- d: second"], [])
    assert [expand_prompt(workspace, f"/{name}") for name in prompt_names(workspace)] == [
        "config",
        "home",
        "2nd",
    ]


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("\ufeff---\r\ndescription: Café menus\r\n---\r\nBody", "Café menus"),
        (skill(">\n  Folded\n  lines"), "Folded lines"),
        (skill("Use when: it rains"), "Use when: it rains"),
        (skill("'yes'"), "yes"),
        ("---\nname: one\ndescription:\u00a0From a\u00a0web page\n---\nBody", "From a web page"),
        ("---\ndescription:No space\n---\nBody", "No space"),
        (skill("[" * 3000), "[" * 500),
        ("---\n- a list\n---\n# Heading", "Heading"),
        ("---\n---\nFirst line\n\n---\nMore", "First line"),
        ("# No header\n", "No header"),
    ],
    ids=range(10),
)
def test_headers_as_people_write_them(workspace, root, text, description):
    write_tree(root, {".claude/skills/one/SKILL.md": text})
    assert f"\n- one: {description}\n" in discover(workspace).listing


def test_a_skill_can_be_for_the_user_alone(workspace, root):
    write_tree(root, {".claude/skills/ship/SKILL.md": "---\ndisable-model-invocation: true\n---\nShip $0."})
    assert discover(workspace).listing == ""
    assert expand_prompt(workspace, "/ship v2").startswith("Ship v2.\n")


def test_what_is_left_out_is_reported(workspace, root):
    write_tree(root, {".agents/skills/0/SKILL.md": skill("x").encode("utf-16")})
    write_tree(root, {f".agents/skills/s{number}/SKILL.md": skill("x") for number in range(MAX_SKILLS + 1)})
    skills = discover(workspace)
    assert len(skills.documents) == MAX_SKILLS
    assert "not UTF-8" in skills.warnings[0]
    assert "the limit is" in skills.warnings[1]


@pytest.mark.parametrize("target", [".env", "../private.md"])
def test_a_projects_link_cannot_leak_but_the_users_own_is_followed(workspace, root, home, target):
    private = write_tree(root.parent, {"private.md": "hunter2"}) / "private.md"
    for link in (root / ".claude/skills/leak/SKILL.md", root / ".claude/commands/leak.md"):
        link.parent.mkdir(parents=True)
        link.symlink_to(root / target)
    skills = discover(workspace)
    assert (skills.listing, skills.documents, len(skills.warnings)) == ("", {}, 1)
    with pytest.raises(GalleyError, match=r"secret|outside the workspace"):
        expand_prompt(workspace, "/leak")
    (home / ".claude/commands").mkdir(parents=True)
    (home / ".claude/commands/mine.md").symlink_to(private)
    assert expand_prompt(workspace, "/mine") == "hunter2"


@pytest.mark.parametrize(
    ("prompt", "task", "expanded"),
    [
        ("Fix $ARGUMENTS now.", r"/git:fix $1 \1 $ARGUMENTS", r"Fix $1 \1 $ARGUMENTS now."),
        ("Move $1 to $2.", '/git:fix "a b" c', "Move a b to c."),
        ("Move $1.", "/git:fix a with care", "Move a.\n\na with care"),
        ("awk '{print $2}' costs $10", "/git:fix", "awk '{print $2}' costs $10"),
        ("\ufeff---\r\ndescription: x\r\n---\r\nOne\r\nTwo\r\n", " /git:fix\nmore", "One\nTwo\n\nmore"),
        ("Unused", "/usr/bin/env is missing", "/usr/bin/env is missing"),
        ("Unused", "/health returns 500", "/health returns 500"),
        ("Unused", "/git:..:git:fix", "/git:..:git:fix"),
        ("Unused", "see /git:fix", "see /git:fix"),
    ],
)
def test_expansion(workspace, root, prompt, task, expanded):
    write_tree(root, {".agents/prompts/git/fix.md": prompt})
    assert expand_prompt(workspace, task) == expanded


def test_claude_codes_prompts_count_their_arguments_from_zero(workspace, root):
    write_tree(root, {".claude/commands/move.md": "Move $0 to $1, as $ARGUMENTS[2] said, for $0.50."})
    assert expand_prompt(workspace, "/move a b c") == "Move a to b, as c said, for $0.50."


@pytest.mark.parametrize(
    ("prompt", "message"), [("---\na: b\n---\n", "empty"), ("$ARGUMENTS " * 2000, "more than")], ids=range(2)
)
def test_an_empty_or_enormous_expansion_is_refused(workspace, root, prompt, message):
    write_tree(root, {".agents/prompts/p.md": prompt})
    with pytest.raises(GalleyError, match=message):
        expand_prompt(workspace, f"/p {'x' * 1000}")


async def test_the_model_gets_the_prompt_and_loads_a_skill_on_demand(galley, home):
    write_tree(
        home, {".agents/skills/pdf/SKILL.md": skill("Fill forms"), ".agents/skills/pdf/more.md": "Detail"}
    )
    project = galley({".claude/commands/fill.md": "Fill in $ARGUMENTS."})
    reads = reply(call("read_file", path="skill:pdf"), call("read_file", path="skill:pdf/more.md"))
    await project.run(reads, "Done.", task="/fill the tax form")
    assert "- pdf: Fill forms" in project.told(0)
    assert "The steps." not in project.told(0)
    assert project.told(0).endswith("Fill in the tax form.")
    assert {each.output.rpartition("|")[2] for each in project.of(ToolFinished)} == {"The steps.", "Detail"}
