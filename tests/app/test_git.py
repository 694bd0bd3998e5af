"""The user's own git commands, between a run and its apply or revert."""

import pytest

from galley.errors import GalleyError
from galley.events import Notice
from galley.scripted.replies import call
from tests.faults.unlucky import edit
from tests.sandbox.bench import commit_all, for_real

TEXT = "".join(f"line {n}\n" for n in range(1, 10))


@pytest.mark.parametrize("resumed", [False, True])
async def test_a_branch_switch_is_pointed_out_and_closes_the_gate(galley, resumed):
    project = galley({"a.txt": TEXT})
    commit_all(project.root)
    for_real(project.root, "git branch -M first; git branch second")
    await project.run(edit("a.txt", "line 2", "two"), "Done.")
    for_real(project.root, "git checkout -q second")
    if resumed:
        await project.app.close()
        (project := galley()).client.latest_session()
    await project.run(edit("a.txt", "line 8", "eight"), "Done.")
    gate = await project.review.gate()
    assert gate.obstacle == "the draft was made on the branch first, and you are now on second"
    assert gate.obstacle in gate.proposal.evidence

    for_real(project.root, "git checkout -q first")
    assert not (await project.review.gate()).obstacle
    await project.apply()
    for_real(project.root, "git checkout -q second")
    await project.run(edit("a.txt", "line 5", "five"), "Done.")
    assert not (await project.review.gate()).obstacle


async def test_a_branch_that_the_agent_makes_before_it_edits_is_no_switch(galley):
    project = galley({"a.txt": TEXT}, allowed=["host"])
    commit_all(project.root)
    await project.run(
        call("run_shell", command="git checkout -b fix", access="host"), edit("a.txt", "line 2", "2"), "Done."
    )
    assert not (await project.review.gate()).obstacle


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("git checkout .", "held back: it wiped out"),
        ("mv a.txt .env", "only the deletion"),
        ("touch .env", "Not kept"),
    ],
)
async def test_the_user_hears_of_what_is_held_back(galley, line, words):
    project = galley({"a.txt": TEXT}, allowed=["shell"])
    commit_all(project.root)
    (project.root / "a.txt").write_text("uncommitted\n")
    await project.run(call("run_shell", command=line), "Done.")
    (notice,) = project.of(Notice)
    assert words in notice.text and line in notice.text
    assert await project.hunks() == []


async def test_a_revert_writes_conflict_markers_back_only_while_git_has_the_conflict(galley):
    project = galley({"a.txt": TEXT}, allowed=["shell"])
    commit_all(project.root)
    sides = "git checkout -qb side; echo side > a.txt; git commit -qam S; git checkout -q -; echo own > a.txt"
    for_real(project.root, f"{sides}; git commit -qam O; git merge side || true")
    await project.run(call("run_shell", command="git checkout --ours a.txt"), "Done.")
    await project.apply()
    await project.review.revert()
    assert "<<<<<<<" in (project.root / "a.txt").read_text()
    await project.apply()
    for_real(project.root, "git commit -qam Merged")
    with pytest.raises(GalleyError, match="conflict markers"):
        await project.review.revert()
    assert (project.root / "a.txt").read_text() == "own\n"
