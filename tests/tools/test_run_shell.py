"""`run_shell` through the application layer, the real SDK and the scripted server."""

import json
import subprocess
import threading

import pytest

from galley.app.configuration import load_configuration
from galley.events import CheckFinished, IgnoredWritten, Question, ToolFinished, ToolOutput
from galley.scripted.replies import call, pause, reply
from galley.text.redaction import MARKER
from galley.tools.run_shell import run_shell
from tests.sandbox.bench import GIT, Bench, commit_all, for_real
from tests.support.driver import until
from tests.support.files import tree_state

FILES = {"a.txt": "one\ntwo\nthree\n", "b.txt": "b\n", ".gitignore": "build\n"}
EDIT = call("edit_file", path="a.txt", edits=[{"old": "two", "new": "2"}])


def shell(command, **options):
    return call("run_shell", command=command, **options)


def answer(project):
    return project.of(ToolFinished)[-1].output


@pytest.fixture
async def confined(galley, tmp_path):
    bench = Bench([tmp_path], sandbox="overlay")
    await bench.require_backend()
    await bench.sandbox.close()
    return lambda files=FILES, **options: galley(files, sandbox="overlay", **options)


@pytest.fixture
def copied(galley):
    return lambda files=FILES, **options: galley(files, confinement="none", **options)


@pytest.fixture(params=["confined", "copied"])
def either(request):
    opener = request.getfixturevalue(request.param)
    return lambda files=FILES, **options: opener(files, allowed=["shell"], **options)


def test_the_definition_is_short():
    assert len(json.dumps(run_shell.definition, separators=(",", ":"))) < 700


async def test_a_fix_is_tested_on_the_draft_and_buffers_with_no_question(confined):
    project = confined()
    project.type("b.txt", "unsaved\n")
    before = tree_state(project.root)

    await project.run(reply(EDIT, shell("cat a.txt b.txt; mkdir build __pycache__; exit 4")), "Done.")

    assert answer(project) == "one\n2\nthree\nunsaved\nExit status 4."
    assert not project.of(ToolFinished)[-1].is_error
    assert not project.of(Question)
    assert "".join(each.text for each in project.of(ToolOutput)) == "one\n2\nthree\nunsaved\n"
    assert [each.paths for each in project.of(IgnoredWritten)] == [["build"]]
    proposal = await project.review.proposal()
    assert [(check.exit_code, check.stale) for check in proposal.checks] == [(4, False)]
    assert tree_state(project.root) == before


async def test_what_a_command_changes_is_reviewed_and_applied(either, tmp_path):
    project = either({**FILES, "old": "old\n", "run": "x\n", "folder/x": "in\n", "file": "file\n"})
    line = (
        r"sed -i s/two/2/ a.txt; mv b.txt c.txt; rm old; chmod +x run; printf '\0\377' > data; ln -s run link"
    )
    for_real(tmp_path, f"cp -a 'my project' expected; cd expected; {line}")

    await project.run(shell(line), "Done.")

    assert answer(project).endswith(
        "Joined the draft: b.txt (moved to c.txt), old (deleted), a.txt, data (new), link (new), run.\n"
        "a.txt:2\n-two\n+2"
    )
    assert {hunk.origin for hunk in await project.hunks()} == {line}
    await project.apply()
    assert tree_state(project.root) == tree_state(tmp_path / "expected")


async def test_files_and_folders_can_swap_places(either):
    project = either({"file": "file\n", "folder/x": "x\n"})
    line = "mv file t; mkdir file; mv t file/inner; mv folder/x t; rmdir folder; mv t folder"

    await project.run(shell(line), shell("cat file/inner folder"), "Done.")

    assert answer(project) == "file\nx\nExit status 0."


@pytest.mark.parametrize(
    ("typed", "drafted", "conflict"),
    [
        ("one\ntwo\nthree\nfour\n", "1\ntwo\nthree\nfour\n", False),
        ("uno\ntwo\nthree\n", "uno\ntwo\nthree\n", True),
    ],
)
@pytest.mark.parametrize("was_open", [False, True])
async def test_typing_during_a_command_is_never_undone(either, typed, drafted, conflict, was_open):
    project = either({"a.txt": "" if was_open else FILES["a.txt"]})
    if was_open:
        project.type("a.txt", FILES["a.txt"])
    project.client.subscribe(lambda event: isinstance(event, ToolOutput) and project.type("a.txt", typed))

    await project.run(shell("sed -i s/one/1/ a.txt; echo written"), "Done.")

    assert project.drafted("a.txt") == drafted
    assert [hunk.conflict for hunk in await project.hunks()] == [conflict]
    assert ("In conflict" in answer(project)) == conflict


@pytest.mark.parametrize("line", ["sed -i s/one/1/ a.txt", "rm a.txt", "mv a.txt c.txt"])
async def test_a_save_during_a_command_that_wrote_the_file_is_a_conflict(either, line):
    project = either()
    saved = FILES["a.txt"] + "four\n"
    project.client.subscribe(
        lambda event: isinstance(event, ToolOutput) and (project.root / "a.txt").write_text(saved)
    )

    await project.run(shell(f"{line}; echo written"), "Done.")

    assert project.drafted("a.txt") == saved
    assert (await project.hunks())[0].conflict


async def test_a_wipe_out_is_held_back(either):
    project = either()
    commit_all(project.root)

    await project.run(EDIT, shell(f"{GIT} stash; echo new > c.txt"), "Done.")

    assert "held back from the draft: it wiped out uncommitted work in a.txt" in answer(project)
    assert (project.drafted("a.txt"), project.drafted("c.txt")) == ("one\n2\nthree\n", None)


async def test_writes_join_all_or_not_at_all(either, monkeypatch):
    monkeypatch.setattr("galley.draft.transaction.MAX_DRAFT_FILES", 2)
    project = either()

    await project.run(shell("echo x | tee c d e"), "Done.")

    assert "held back" in answer(project)
    assert not await project.hunks()


@pytest.mark.parametrize("mode", ["ask", "plan"])
async def test_nothing_joins_and_the_host_is_refused_outside_edit_mode(confined, mode):
    project = confined(mode=mode, allowed=["host"], interactive=False)
    before = tree_state(project.root)

    await project.run(shell("echo x > a.txt"), shell("echo x > a.txt", access="host"), "Done.")

    dropped, refused = project.of(ToolFinished)
    assert ("a.txt were dropped" in dropped.output, refused.is_error) == (True, True)
    assert not await project.hunks()
    assert tree_state(project.root) == before


async def test_long_output_keeps_its_tail_and_can_be_paged(confined):
    project = confined()

    await project.run(shell("seq 3000000"), call("read_file", path="output:1", offset=7, limit=1), "Done.")

    ran, paged = project.of(ToolFinished)
    assert ("output:1" in ran.output, ran.output.endswith("3000000\nExit status 0.")) == (True, True)
    assert "7" in paged.output.splitlines()[0]
    assert not paged.is_error
    live = "".join(each.text for each in project.of(ToolOutput))
    assert len(live) < 2_000_000
    assert live.endswith("3000000\n")


async def test_a_resumed_session_has_its_outputs_and_hears_that_its_installs_are_gone(confined):
    first = confined()
    await first.run(shell("mkdir node_modules; touch node_modules/x; seq 20000"), "Done.")
    session = first.session.id
    await first.app.close()
    later = confined()
    later.client.session(session)

    pages = [call("read_file", path=f"output:{number}", limit=1) for number in (1, 2)]
    await later.run(shell("seq 77777 99999"), *pages, shell("true"), "Done.")

    ran, old, new, again = (each.output for each in later.of(ToolFinished)[-4:])
    assert "output:2" in ran and "node_modules is gone" in ran and "gone" not in again
    assert ("77777" in old, "77777" in new) == (False, True)


async def test_an_install_outlasts_a_change_of_an_unrelated_setting(confined):
    project = confined()
    await project.run(shell("mkdir node_modules; echo kept > node_modules/x"), "Done.")
    project.client.configuration = load_configuration(
        str(project.root), flags={"sandbox": "overlay", "max_steps": 9}
    )
    await project.run(shell("cat node_modules/x"), "Done.")
    assert project.of(ToolFinished)[-1].output == "kept\nExit status 0."


async def test_a_time_out_is_a_result(either):
    project = either()

    await project.run(shell("echo started; sleep 60", timeout=0.8), "Done.")

    assert answer(project).startswith("started\nTimed out after 0.8 s")
    assert project.of(CheckFinished)[0].exit_code is None


async def test_a_confined_command_starts_while_the_reply_streams(confined):
    project, go_on = confined(), threading.Event()
    project.start(reply(shell("echo early"), "And more.", pause(go_on)), "Done.")

    await until(lambda: project.of(ToolOutput))
    go_on.set()

    assert (await project.session.runner.wait()).outcome == "done"


async def test_an_unconfined_command_of_a_broken_reply_never_runs(copied, tmp_path):
    project = copied(allow_commands=["touch"])
    broken = reply(shell(f"touch {tmp_path}/ran"), "And more.", pause(0.3), "Cut.", cut_after=2)

    await project.run(broken, "Done.")

    assert not (tmp_path / "ran").exists()


async def test_approvals_last_once_for_the_session_or_always(copied):
    project = copied(answers=["deny", "allow", "session", "always", "deny"], allow_commands=["true"])
    lines = ["true", "echo", "echo", "echo; true", "echo a", "cat b.txt", "echo $(touch x)"]

    await project.run(*map(shell, lines), "Done.")

    assert [each.is_error for each in project.of(ToolFinished)] == [False, True, *[False] * 4, True]
    questions = project.of(Question)
    assert (len(questions), questions[-1].options) == (5, ["allow", "deny"])
    assert "not confined" in questions[0].text
    await project.app.close()
    later = copied(answers=["deny"])
    await later.run(shell("cat a.txt"), shell("echo"), "Done.")
    assert [each.is_error for each in later.of(ToolFinished)] == [False, True]


@pytest.mark.parametrize("access", ["network", "host"])
async def test_no_rule_for_the_shell_grants_the_network_or_the_host(either, access):
    project = either(allow_commands=["echo"], answers=["deny"])

    await project.run(shell("echo \x1b[2Kran", access=access), "Done.")

    (question,) = project.of(Question)
    assert ("not confined" in question.text, "\\x1b[2Kran" in question.text) == (True, True)
    assert project.of(ToolFinished)[0].is_error
    assert not project.of(ToolOutput)


async def test_the_host_is_the_real_workspace_after_the_review_was_offered(either, monkeypatch):
    monkeypatch.setenv("PUSH_TOKEN", "made-up-token")
    project = either(answers=["deny", "allow"])
    project.type("b.txt", "typed")
    line = shell("cp a.txt real; echo $PUSH_TOKEN $ANTHROPIC_API_KEY.", access="host")

    await project.run(EDIT, line, line, "Done.")

    assert [(each.kind, each.offers_review) for each in project.of(Question)] == [("approval", True)] * 2
    assert "unsaved changes to b.txt" in project.of(Question)[0].text
    assert (
        MARKER.sub("#", answer(project))
        == "# .\nExit status 0.\nIt did not see the draft's changes to a.txt.\n"
        "It did not see the user's unsaved changes to b.txt."
    )
    assert (project.root / "real").read_text() == FILES["a.txt"]
    assert not project.of(CheckFinished)


async def test_a_pipe_does_not_hide_a_failure(either):
    statuses = {
        "(exit 3) | tail -1": 3,
        "true | (exit 4)": 4,
        "yes | head -1": 0,
        "yes | head -1 && exit 5": 5,
        "false | cat; true": 0,
        "false || true": 0,
        "! false | false": 0,
        "echo | cat; exit 6": 6,
        "false | true; exit 0": 0,
        "set -eu; if grep zzz a.txt | head -1; then exit; fi": 0,
        "set -eu; true | true": 0,
    }
    project = either()
    await project.run(reply(*map(shell, statuses)), "Done.")
    assert {each.command: each.exit_code for each in project.of(CheckFinished)} == statuses
    for line, ran in zip(statuses, project.of(ToolFinished), strict=True):
        own = subprocess.run(["bash", "-c", line], cwd=project.root, capture_output=True).returncode
        assert ran.output.endswith(f"Exit status {own}.")


async def test_caches_inside_a_dependency_are_not_mentioned_but_an_install_is(either):
    project = either({"node_modules/lib/index.js": "\n", "build/lib/x.py": "\n", ".gitignore": "build\n"})
    caches = "for d in node_modules/.vite build/lib/__pycache__; do mkdir $d; touch $d/x; done"
    await project.run(shell(caches), shell("touch node_modules/lib/new.js"), "Done.")
    assert [each.paths for each in project.of(IgnoredWritten)] == [["node_modules"]]
