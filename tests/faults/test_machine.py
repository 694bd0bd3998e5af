"""A seeded state machine on the real server. `world.py` has its actions, and `oracle.py` its judge."""

import asyncio
import contextlib
import itertools
import os
import re
import shutil
import subprocess
import sys
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, rule, run_state_machine_as_test

import galley
from galley.scripted.server import ScriptedServer
from tests.faults.world import World
from tests.support.editor import HABITS

ACTIONS = {
    "types": 50, "undoes": 16, "saves": 10, "formats_and_saves": 3, "closes": 6, "writes_outside": 8,
    "removes_or_renames": 1, "switches_branch": 4, "runs": 20, "starts_a_run": 10, "cancels": 2, "checks": 1,
    "applies": 18, "applies_an_old_revision": 1, "reverts": 9, "discards": 6, "resolves": 7, "restarts": 0.5,
}  # fmt: skip


def explore(folder, monkeypatch, kind, number, steps):
    """Act on one new project, and count what was done. Every fourth has a check."""
    done = Counter()

    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.open, self.world = contextlib.ExitStack(), None

        def start(self):
            self.runner = self.open.enter_context(asyncio.Runner())
            server = self.open.enter_context(ScriptedServer())
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
            root = Path(self.open.enter_context(tempfile.TemporaryDirectory(dir=folder))).resolve()
            self.world = World(root, server, kind, has_check=number % 4 == 3)
            self.runner.run(self.world.open())
            self.open.callback(lambda: self.runner.run(self.world.close()))

        @rule(choice=st.integers(0, 2**32))
        def act(self, choice):
            if not self.world:
                self.start()
            # Hypothesis has no weights for rules, and likes to repeat a number.
            random = Random(f"{number} {len(self.world.trace)} {choice}")
            try:
                self.runner.run(self.world.act(*random.choices(list(ACTIONS), ACTIONS.values()), random))
            except Exception as error:
                error.add_note("\n".join([f"In {kind}, with seed {number}:", *self.world.trace]))
                raise

        def teardown(self):
            self.open.close()
            if self.world:
                done.update(self.world.tally())

    options = settings(max_examples=2, stateful_step_count=steps, phases=[Phase.generate])
    run_state_machine_as_test(seed(number)(Machine), settings=options)
    return done


@pytest.mark.parametrize(("number", "kind"), list(enumerate(HABITS)), ids=list(HABITS))
def test_the_promises_hold_after_every_action(tmp_path, monkeypatch, number, kind):
    assert explore(tmp_path, monkeypatch, kind, number, 60)["actions"] >= 60


@pytest.mark.opt_in
@pytest.mark.timeout(0)
def test_a_long_run(tmp_path, monkeypatch):
    """`GALLEY_ACTIONS` says how long, and `GALLEY_SEED` where to start. Run it with `-s` to see the counts."""
    done, failed, kinds = Counter(), [], [*HABITS, "vscode", "vscode"]
    for number in itertools.count(int(os.environ.get("GALLEY_SEED", 100))):
        try:
            done += explore(tmp_path, monkeypatch, kinds[number % len(kinds)], number, 500)
        except Exception:  # noqa: BLE001 - one failure must not end an hour's search for others
            failed.append(number)
            traceback.print_exc()
        print(f"Up to seed {number}, failing at {failed}:", dict(done.most_common()), flush=True)
        if len(failed) == 5 or done["actions"] >= int(os.environ.get("GALLEY_ACTIONS", 100_000)):
            break
    assert not failed
    assert all(done[action] for action in ACTIONS)


PLANTS = {
    "a conflict is settled for the user": (
        "draft/rebase.py",
        "conflict=was is not None",
        "conflict=False",
        "pending work does not include",
    ),
    "a partial apply drops the other hunks": (
        "apply/plan.py",
        "rest.to_change(rest.hunks)",
        "rest.to_change(())",
        "The draft (has lost|no longer removes)",
    ),
    "a check outlives its content": (
        "checks/results.py",
        "if not _matches(result, view):\n            return False",
        "if True:\n            return True",
        "content that it did not run on",
    ),
}


@pytest.mark.opt_in
@pytest.mark.timeout(900)
@pytest.mark.parametrize(("name", "right", "wrong", "complaint"), PLANTS.values(), ids=PLANTS)
def test_a_planted_fault_is_caught(tmp_path, name, right, wrong, complaint):
    planted = shutil.copytree(Path(galley.__file__).parent, tmp_path / "galley") / name
    assert right in planted.read_text()
    planted.write_text(planted.read_text().replace(right, wrong))
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-x", "--tb=line", f"--basetemp={tmp_path / 'runs'}", __file__],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert re.search(f"AssertionError: .*{complaint}", result.stdout), result.stdout[-3000:]
