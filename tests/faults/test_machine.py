"""A seeded state machine on the real server. `world.py` has its actions, and `ledger.py` its judge."""

import functools
import itertools
import os
import tempfile
import traceback
from collections import Counter
from pathlib import Path
from random import Random

import pytest

from galley.scripted.server import ScriptedServer
from tests.faults.unlucky import plant
from tests.faults.world import World
from tests.support.editor import HABITS

ACTIONS = {
    "types": 36, "types_at_a_hunk": 16, "undoes": 16, "saves": 10, "formats_and_saves": 3, "closes": 6,
    "writes_outside": 8, "removes_or_renames": 1, "switches_branch": 4, "runs": 20, "starts_a_run": 10, "cancels": 2,
    "checks": 2, "applies": 9, "applies_and_reverts": 6, "applies_an_old_revision": 1, "reverts": 6, "discards": 6,
    "resolves": 10, "restarts": 0.5, "steers": 3, "discards_and_undoes": 2, "applies_beside_another_galley": 2,
    "applies_one_and_formats": 8,
}  # fmt: skip
FLOORS = {
    "clean hunks that had to be": 1000,
    "clean hunks that might have conflicted": 100,
    "conflicts judged by stretch": 200,
    "conflicts judged by file": 20,
    "fresh checks": 10,
    "exact reverts": 6,
    "exact reverts after a formatter": 1,
    "drafts as before a formatter": 1,
    "reverts that kept the draft": 10,
    "hunks that outlived a formatter": 1,
    "draft sides taken": 3,
    "undone discards": 2,
    "messages that arrived": 4,
    "applies that kept another out": 1,
}
"""How often each of the judge's rules must come into play, in the sample or 1,000 actions."""
KINDS = [*HABITS, "vscode", "vscode"]


@pytest.fixture
def explore(tmp_path, monkeypatch):
    """`await explore(seed, steps)` acts on a new project, and counts what was done. Every eighth has a check."""

    async def run(seed, steps, *preparations):
        random, kind = Random(seed), KINDS[seed % len(KINDS)]
        with ScriptedServer() as server, tempfile.TemporaryDirectory(dir=tmp_path) as folder:
            monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
            world = World(Path(folder).resolve(), server, kind, seed % 8 == 3, preparations)
            await world.open()
            try:
                for action in random.choices(list(ACTIONS), ACTIONS.values(), k=steps):
                    await world.act(action, Random(random.random()))
            except Exception as error:
                error.add_note("\n".join([f"In {kind}, with seed {seed}:", *world.trace]))
                raise
            finally:
                await world.close()
        return world.tally()

    return run


def shortfalls(done, scale=1):
    assert {name for name in done if " " in name} <= FLOORS.keys(), "A counter has no floor."
    return {name: done[name] for name, floor in FLOORS.items() if done[name] < floor * scale}


async def test_the_promises_hold_after_every_action(explore):
    """Commands race with the other actions, so the counts vary. It goes on for a few seeds if one is short."""
    done = Counter()
    for seed in range(3 * len(HABITS)):
        if seed < len(HABITS) or shortfalls(done):
            done += await explore(seed, 120)
    assert not shortfalls(done)


@pytest.mark.opt_in
@pytest.mark.timeout(0)
async def test_a_long_run(explore):
    """`GALLEY_ACTIONS` says how long, and `GALLEY_SEED` where to start. Run it with `-s` to see the counts."""
    done, failed = Counter(), []
    first = int(os.environ.get("GALLEY_SEED", Random().randrange(10**9)))
    for seed in itertools.count(first):
        try:
            done += await explore(seed, 250)
        except Exception:  # noqa: BLE001 - one failure must not end the search for others
            failed.append(seed)
            traceback.print_exc()
        print(f"Seed {seed}: {done['actions']} actions so far.", flush=True)
        if len(failed) == 5 or done["actions"] >= int(os.environ.get("GALLEY_ACTIONS", 100_000)):
            break
    print(f"Seeds {first} to {seed}, failing at {failed}:", dict(done.most_common()))
    assert not failed
    assert not shortfalls(done, done["actions"] / 1000)


PLANTS = {
    "a conflict is settled for the user": (
        ("draft.rebase:_rebase_lines", "conflict=was is not None", "conflict=False"),
        "pending work does not include",
    ),
    "a partial apply drops the other hunks": (
        ("apply.plan:draft_after_apply", "rest.to_change(rest.hunks)", "rest.to_change(())"),
        "The draft (has lost|no longer removes)",
    ),
    "a check outlives its content": (
        ("checks.results:Evidence.holds", "if not _matches(result, view):", "return True\n    if False:"),
        "content that it did not run on",
    ),
    "a revert restores no content": (
        ("apply.plan:plan_revert", "after=undone.merged", "after=current"),
        "did not restore the files",
    ),
    "a revert puts no hunks back": (
        ("apply.plan:draft_after_revert", "update.destination: change}", "update.destination: None}"),
        "changed what the draft shows",
    ),
    "a revert says that it cannot put its hunks back": (
        ("apply.plan:draft_after_revert", "if change is None or", "if True or"),
        "did not put its hunks back",
    ),
    "an insertion that the file has is offered again": (
        ("text.merge:merge", "if len(whole) == len(changes):", "whole = partial = set()\n    if False:"),
        "The draft doubles",
    ),
    "an edit drops the BOM": (
        ("draft.hunks:with_hunks", "split_lines(file.text)", r"split_lines(file.text.lstrip('\ufeff'))"),
        "The BOM of",
    ),
    "a formatter's work counts as the user's": (
        ("apply.formatting:formatted", "<= known", "<= set()"),
        "did not restore the files|formatter made a conflict",
    ),
    "a formatter's work comes back as hunks": (
        ("apply.plan:_same_result", "if applied.unformatted:", "if False:"),
        "offers the formatter's work",
    ),
    "the draft's side takes a neighbour": (
        ("draft.rebase:_narrowed", "conflict.end - tail,", "min(len(lines), conflict.end - tail + 1),"),
        "takes other lines",
    ),
    "adjacent changes conflict": (
        (
            "text.merge:overlap",
            "a.start < b.end and b.start < a.end",
            "a.start <= b.end and b.start <= a.end",
        ),
        "An invented conflict",
    ),
}


@pytest.mark.parametrize(("fault", "complaint"), PLANTS.values(), ids=PLANTS)
async def test_a_planted_fault_is_caught(explore, fault, complaint):
    with pytest.raises(AssertionError, match=complaint):
        # These seeds have a check, and the editor that costs least.
        for seed in (19, 27, 43, 75, 83, 99, 131, 139):
            await explore(seed, 160, functools.partial(plant, *fault))
