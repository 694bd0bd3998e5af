"""A check says on the draft what it says in a plain shell after accepting, whatever was left lying around.

Each seed is one project with several drafts, and a session often has more than one. The check prints all that it can
see, so a difference shows even where the exit status happens to agree.
"""

import dataclasses
import os
import random
import subprocess
import tempfile
from collections import Counter

import pytest

from galley.checks import verdict
from galley.events import CheckFinished
from galley.sandbox.executor import Executor
from galley.sandbox.sandbox import Sandbox
from galley.scripted.replies import call, reply
from tests.sandbox.bench import Bench, for_real
from tests.support.files import write_tree

CASES_IN_A_PROJECT = 10
WAYS = {
    "overlay": {"sandbox": "overlay"},
    "copy": {"sandbox": "copy"},
    "unconfined copy": {"confinement": "none"},
}
CHECK = "sh check.sh"
SOURCES = ("src/a", "src/deep/b", "lib/c")
PLACES = ("build/x", "deps/lib/y", "run.log", '"$HOME"/marks/h', '"$TMPDIR"/marks/t')
FOLDERS = ("empty", "src/deep", "lib", "build", "deps/lib")

# It builds as `make` would, shows what it sees, judges, and then litters.
SCRIPT = """
exec 2>/dev/null; mkdir -p out; if [ -f src/a ] && ! [ out/a -nt src/a ]; then cp src/a out/a; fi
find . | LC_ALL=C sort | while read -r path; do
    [ -f "$path" ] && [ "$path" != ./check.sh ] && cat "$path"; echo "$path"
done
cat "$HOME"/marks/h "$TMPDIR"/marks/t
{condition}; status=$?
{litter}
exit $status
"""
FILES = {
    ".gitignore": "build/\ndeps/\nout/\n*.log\n",
    "check.sh": SCRIPT.format(condition="true", litter=""),
    **dict.fromkeys(SOURCES, "first\n"),
}


def making(place, text):
    return f"mkdir -p {os.path.dirname(place) or '.'} && echo {text} > {place}"


def leftover(dice, text):
    """A command that changes what is not reviewed, and a condition that it makes true."""
    place, folder = dice.choice(PLACES), dice.choice(FOLDERS)
    return dice.choice(
        [
            (making(place, text), f"grep -q {text} {place}"),
            (making(place, text), f"test -e {place}"),
            (f"rm -f {place}", f"! test -e {place}"),
            (f"mkdir -p {folder}", f"test -d {folder}"),
            ("rm -rf build deps", "! test -d deps"),
            (making("out/a", text), f"grep -q {text} out/a"),
        ]
    )


def draw_calls(dice, text):
    calls, conditions = [], []
    for _ in range(dice.randint(1, 4)):
        source = dice.choice(SOURCES)
        line, condition = dice.choice(
            [
                leftover(dice, text),
                leftover(dice, text),
                (making(source, text), f"grep -q {text} {source}"),
                (making(source, text), f"grep -q {text} out/a"),
                (f"rm -f {source}", f"test -d {os.path.dirname(source)}"),
                (f"[ ! -f {source} ] || touch {source}", "grep -q first out/a"),
                (CHECK, "test -e run.log"),
            ]
        )
        calls.append(call("run_shell", command=line))
        conditions.append(condition)
    litter = dice.choice(["", "", making(dice.choice(PLACES[:3]), "litter"), "rm -rf deps", "mkdir -p empty"])
    script = SCRIPT.format(condition=f"{dice.choice(conditions)} # {text}\n(exit $?)", litter=litter)
    calls += [call("read_file", path="check.sh"), call("write_file", path="check.sh", content=script)]
    return calls + [call("run_shell", command=CHECK)] * (dice.random() < 0.5)


async def play(project, seed, seen):
    dice = random.Random(seed)
    for case in range(CASES_IN_A_PROJECT):
        text = f"seed{seed}case{case}x"
        if dice.random() < 0.4:
            for_real(project.root, leftover(dice, f"user{case}")[0])
        if project.client.settings.sandbox == "copy":
            # A confined copy has a temporary folder of its own, and cannot show what is in the user's.
            for_real(project.root, 'rm -rf "$TMPDIR"/marks')
        if dice.random() < 0.4:
            project.client.new_session()
        project.server.turns.clear()
        await project.run(reply(*draw_calls(dice, text)), "Done.", "It stays as it is.")
        proposal = await project.review.proposal()
        if dice.random() < 0.2:
            project.review.discard()
            seen["discarded"] += 1
            continue
        (status,) = proposal.checks
        seen[proposal.verdict] += 1
        seen["stood in"] += not project.of(CheckFinished)[-1].id.startswith("check-")
        report = await project.review.apply(setup=proposal.verdict == "needs_setup")
        real = subprocess.run(["bash", "-c", CHECK], cwd=project.root, capture_output=True, text=True)
        assert not report.pending and proposal.verdict in ("passed", "needs_setup", "failed"), text
        if proposal.verdict != "failed":
            assert real.returncode == 0, f"{text}: {proposal.verdict} was false"
        # A failure after set-up that was never run for real says nothing about the plain shell.
        if proposal.verdict != "failed" or not status.setup:
            assert (status.exit_code, status.output.rpartition("]\n")[2].rstrip()) == (
                real.returncode,
                real.stdout.rstrip(),
            ), f"{text}: the check saw\n{status.output}\nand a plain shell\n{real.stdout}"


@pytest.fixture(params=["overlay", "copy", pytest.param("unconfined copy", marks=pytest.mark.opt_in)])
async def sessions(request, galley, tmp_path, monkeypatch, home):
    """Plays seeds, each in a new project, and counts what happened."""
    settings = WAYS[request.param]
    bench = Bench([tmp_path], **settings)
    await bench.require_backend()
    await bench.sandbox.close()
    monkeypatch.setenv("TMPDIR", str(temporary := tmp_path / "temporary"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    temporary.mkdir()

    async def play_all(seeds):
        seen = Counter()
        for seed in seeds:
            for_real(tmp_path, 'rm -rf "$HOME"/marks "$TMPDIR"/marks')
            root = write_tree(tmp_path / f"project{seed}", FILES)
            project = galley(roots=[root], check=[CHECK], allowed=["shell"], **settings)
            await play(project, seed, seen)
            await project.app.close()
        return seen

    return play_all


async def test_a_sample(sessions):
    seen = await sessions(range(2))
    assert all(seen[each] for each in ("passed", "needs_setup", "failed", "stood in", "discarded")), seen


def checks_share_the_agents_files(monkeypatch):
    async def run_clean(self, commands, snapshot, on_output):
        return [await self.run(command, snapshot, on_output) for command in commands]

    monkeypatch.setattr(Sandbox, "run_clean", run_clean)


def checks_leave_their_files(monkeypatch):
    monkeypatch.setattr(Executor, "_reset", lambda self: None)


def any_pass_of_the_agents_counts(monkeypatch):
    run = Sandbox.run

    async def always_clean(*arguments):
        return dataclasses.replace(await run(*arguments), was_clean=True)

    monkeypatch.setattr(Sandbox, "run", always_clean)


def set_up_is_not_mentioned(monkeypatch):
    monkeypatch.setattr(verdict, "_caveat", lambda proposal: None)


@pytest.mark.parametrize(
    "plant",
    [
        checks_share_the_agents_files,
        checks_leave_their_files,
        any_pass_of_the_agents_counts,
        set_up_is_not_mentioned,
    ],
)
async def test_a_planted_fault_is_caught(sessions, monkeypatch, plant):
    plant(monkeypatch)
    with pytest.raises(AssertionError, match=r"was false|the check saw"):
        await sessions(range(10))


@pytest.mark.opt_in
@pytest.mark.timeout(3600)
async def test_a_thousand_accepted_drafts(sessions):
    """GALLEY_SEEDS=FIRST:END picks other seeds. One in five drafts is discarded, and so not counted."""
    first, end = map(int, os.environ.get("GALLEY_SEEDS", "1000:1130").split(":"))
    print(dict(await sessions(range(first, end))))
