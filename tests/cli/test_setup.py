"""`galley run` on a draft that needs an install."""

import pytest

from tests.support.dependencies import with_npm, with_pip
from tests.support.files import tree_state


@pytest.mark.parametrize(("manager", "sandbox"), [(with_pip, "copy"), (with_npm, "auto")])
def test_yes_applies_only_with_leave_to_run_the_set_up(cli, server, project, manager, sandbox):
    task = manager(project)
    before, flags = (
        tree_state(project),
        ["--yes", "--sandbox", sandbox, "--allow", "shell", "--check", task.check],
    )
    server.add(*task.turns)

    refused = cli("run", *flags, "Add it.")
    assert (refused.status, "--allow host" in refused.err, tree_state(project)) == (1, True, before)

    assert cli("run", "--continue", *flags, "--allow", "host").status == 0
    assert "tinydep" in next(project.glob("answer.*")).read_text() and task.passes()


@pytest.mark.parametrize(("manager", "key"), [(with_pip, "s"), (with_npm, "o")])
def test_the_review_offers_the_set_up(terminal, server, project, manager, key):
    task = manager(project)
    server.add(*task.turns)
    user = terminal("run", "--allow", "shell", "--check", task.check, "Add it.")
    user.expect("pass only after the set-up", "unconfined")
    user.answer("? help", "a")
    user.answer("apply and run the set-up", key)
    user.expect(
        *(["Successfully installed", "checks pass on your files"] if key == "s" else ["still to be run"])
    )
    assert (user.finish(), task.passes()) == (0, key == "s")
