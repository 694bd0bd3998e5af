"""Checks on the draft, and how honest their evidence is."""

import contextlib
import threading

import psutil
import pytest

from galley.errors import UsageError
from galley.events import CheckFinished, CheckStarted, Question
from galley.scripted.replies import call, pause, reply
from tests.support.driver import until
from tests.support.programs import unavailable

CHECK = "python check.py"
FILES = {
    "value.py": "value = 1\n\n\nother = 1\n",
    "check.py": "from value import value\nprint('value is', value)\nassert value < 3\n",
    "notes.txt": "notes\n",
    ".gitignore": "__pycache__\n",
}


def set_to(new, old=1, name="value"):
    return call("edit_file", path="value.py", edits=[{"old": f"{name} = {old}", "new": f"{name} = {new}"}])


def sleeping():
    with contextlib.suppress(psutil.NoSuchProcess):
        return any(child.name() == "sleep" for child in psutil.Process().children(recursive=True))


@pytest.fixture(params=["overlay", "copy"])
async def checked(request, galley):
    from galley.sandbox.sandbox import Sandbox

    probing = galley()
    sandbox = Sandbox(probing.app.workspace, probing.client.settings)
    backend = await sandbox.capabilities()
    await sandbox.close()
    if request.param == "overlay" and not backend.confined:
        unavailable(backend.advice)
    defaults = {"check": [CHECK], "sandbox": request.param, "allow_commands": ["python"]}
    return lambda files=FILES, **options: galley(files, **defaults | options)


async def test_a_failure_goes_back_to_the_model_and_the_fix_passes(checked):
    project = checked()
    await project.run(set_to(5), "Done.", set_to(2, 5), "Fixed.")
    assert "value is 5" in project.told(2)
    assert "passes without your draft" in project.told(2)
    proposal = await project.review.proposal()
    assert (proposal.verdict, [(c.command, c.exit_code, c.stale) for c in proposal.checks]) == (
        "passed",
        [(CHECK, 0, False)],
    )
    assert not project.of(Question)


async def test_a_lasting_failure_is_shown_after_a_bounded_number_of_attempts(checked):
    project = checked({**FILES, "check.py": "raise SystemExit(4)\n"})
    finished = await project.run(set_to(5), "Done.", set_to(6, 5), "Now.", set_to(7, 6), "Still failing.")
    proposal = await project.review.proposal()
    assert (finished.outcome, finished.summary, proposal.verdict) == ("done", "Still failing.", "failed")
    assert (proposal.checks[0].exit_code, proposal.checks[0].fails_without_draft) == (4, True)


async def test_a_result_is_stale_while_its_content_differs(checked):
    project = checked()
    await project.run(set_to(2), "Done.")

    async def verdict():
        return (await project.review.proposal()).verdict

    for name in ("value.py", "notes.txt"):
        project.type(name, FILES[name] + "# typing\n")
        assert await verdict() == "stale"
        project.type(name, FILES[name])
        assert await verdict() == "passed"
    project.app.workspace.buffers.clear()
    await project.apply()
    assert await verdict() == "passed"
    (project.root / "check.py").write_text("raise SystemExit(1)\n")
    assert await verdict() == "stale"


async def test_checks_run_on_just_the_picked_hunks(checked):
    project = checked()
    await project.run(reply(set_to(5), set_to(2, name="other")), "Done.", "It is meant to fail.")
    bad, good = await project.hunks()
    project.review.check([good.id])
    await project.session.runner.wait()
    proposal = await project.review.proposal()
    assert [(c.exit_code, c.stale, c.hunks) for c in proposal.checks] == [
        (1, False, None),
        (0, False, [good.id]),
    ]
    assert proposal.verdict == "failed", "a part's pass says nothing of the whole"
    assert proposal.evidence.startswith(f"The check `{CHECK}` fails on this draft.")
    assert proposal.evidence.endswith(f"The check `{CHECK}` passes on 1 picked hunk alone (value.py:4).")
    assert [detail.text for detail in proposal.details] == [
        f"exit status 1: {CHECK}",
        f"passed on 1 picked hunk alone (value.py:4): {CHECK}",
    ]
    project.review.discard([bad.id])
    assert (await project.review.proposal()).verdict == "passed"


async def test_the_pass_of_a_hunk_that_was_applied_is_not_shown_beside_the_rest(checked):
    project = checked()
    await project.run(reply(set_to(5), set_to(2, name="other")), "Done.", "It is meant to fail.")
    _, good = await project.hunks()
    project.review.check([good.id])
    await project.session.runner.wait()
    await project.apply([good.id])
    proposal = await project.review.proposal()
    assert [detail.text for detail in proposal.details] == [f"exit status 1: {CHECK}"]
    assert "picked" not in proposal.evidence


async def test_a_check_that_the_agent_ran_on_the_same_content_is_not_repeated(checked):
    project = checked()
    await project.run(set_to(2), call("run_shell", command=CHECK), "Done.")
    assert not project.of(CheckStarted)
    assert (await project.review.proposal()).verdict == "passed"


async def test_a_check_runs_only_for_its_paths_and_in_its_folder(checked):
    checks = [
        {"command": "python here.py", "cwd": "web", "paths": ["*.py"]},
        {"command": "python missing.py", "paths": ["docs"]},
    ]
    project = checked({**FILES, "web/here.py": "open('made.txt', 'w')\n"}, check=checks)
    await project.run(set_to(2), "Done.")
    proposal = await project.review.proposal()
    assert ([check.cwd for check in proposal.checks], proposal.verdict) == (["web"], "passed")
    assert [file.path for file in proposal.files] == ["value.py"], "what a check writes is not proposed"


async def test_without_checks_only_commands_on_the_final_draft_are_shown(checked):
    project = checked(check=[])
    await project.run(call("run_shell", command="python -V"), set_to(2), "Done.")
    proposal = await project.review.proposal()
    assert (proposal.verdict, proposal.checks) == ("untested", [])
    await project.run(reply(set_to(1, 2), set_to(0), call("run_shell", command=CHECK)), "Done.")
    proposal = await project.review.proposal()
    assert (proposal.verdict, [check.command for check in proposal.checks]) == ("commands", [CHECK])
    with pytest.raises(UsageError, match="No check is configured"):
        project.review.check()


async def test_an_unconfined_check_needs_approval(galley):
    project = galley(FILES, check=[CHECK], confinement="none", interactive=False)
    await project.run(set_to(2), "Done.")
    proposal = await project.review.proposal()
    assert (proposal.verdict, proposal.checks[0].exit_code) == ("untested", None)
    assert "--allow shell" in proposal.evidence


@pytest.mark.parametrize("checked", ["overlay"], indirect=True)
async def test_a_check_starts_behind_the_closing_words(checked):
    project, gate = checked(check=["sleep 0.5"]), threading.Event()
    project.start(set_to(2), reply(pause(gate), "Done."))
    await until(sleeping)
    gate.set()
    await project.session.runner.wait()
    (result,) = project.of(CheckFinished)
    assert result.exit_code == 0
    assert result.started < project.of(CheckStarted)[0].time


@pytest.mark.parametrize("checked", ["overlay"], indirect=True)
async def test_a_check_that_started_early_is_repeated_if_the_disk_changed_since(checked):
    project, gate = (
        checked(check=["grep -q notes notes.txt; found=$?; sleep 0.5; exit $found"]),
        threading.Event(),
    )
    project.start(set_to(2), reply(pause(gate), "Done."), "It is unrelated.")
    await until(sleeping)
    (project.root / "notes.txt").write_text("other\n")
    gate.set()
    await project.session.runner.wait()
    assert (await project.review.proposal()).verdict == "failed"


async def test_one_approval_of_a_check_does_not_reach_into_a_later_run(galley, tmp_path):
    count = tmp_path / "count"
    project = galley(FILES, check=[f"echo >> '{count}'; exit 1"], confinement="none", answers=["allow"])
    await project.run(set_to(2), "Done.", "It is unrelated.")
    assert len(count.read_text()) == 2, "once with the draft, and once without"
    await project.run("Nothing to add.", "As I said.")
    assert len(count.read_text()) == 2


async def test_the_agents_own_failed_attempt_is_not_taken_for_the_check(checked):
    project = checked()
    await project.run(set_to(2), "Done.")
    await project.run(set_to(5, 2), call("run_shell", command=CHECK), "Done.", "It is meant to fail.")
    assert len(project.of(CheckStarted)) == 2


async def test_a_draft_that_no_check_covers_says_so(checked):
    project = checked(check=[{"command": CHECK, "paths": ["docs"]}])
    await project.run(set_to(2), "Done.")
    proposal = await project.review.proposal()
    assert proposal.verdict == "untested"
    assert "no check covers" in proposal.evidence


@pytest.mark.parametrize(
    ("pattern", "applies"),
    [
        *((each, True) for each in ("web", "web/", "./web", "/web/", "./web/*.js", ".", "*.{js,ts}")),
        ("./we", False),
    ],
)
async def test_paths_as_people_write_them(galley, pattern, applies):
    project = galley(check=[{"command": "true", "paths": [pattern]}], sandbox="copy", allowed=["shell"])
    await project.run(call("write_file", path="web/a.js", content="x\n"), "Done.")
    assert (await project.review.proposal()).verdict == ("passed" if applies else "untested")
