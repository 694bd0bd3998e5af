"""`galley stats` and `galley prune`."""

import json
import os
import threading
import time

import pytest

from galley.insight.stats import RunFigures, flag_changes
from galley.scripted.replies import call, pause, reply
from galley.store.sessions import SessionStore
from galley.workspace.folders import cache_folder

FILES = {"app.py": "a = 1\n"}
READ = call("read_file", path="app.py")
USUAL = {
    "steps": 6,
    "tokens": 40_000,
    "cost": 0.1,
    "cache_hit_rate": 0.8,
    "tool_errors": 0,
    "tool_error_rate": 0.0,
}


def figures(**changed):
    known = {
        "session": "s",
        "run": "r",
        "started": 0,
        "seconds": 1,
        "model": "m",
        "task": "t",
        "outcome": "done",
    }
    return RunFigures(tool_calls=8, **(known | USUAL | changed))


async def test_the_figures_are_those_of_the_runs(galley, command):
    driver = galley(FILES)
    has_failed = threading.Event()
    driver.client.subscribe(lambda event: "void.py" in getattr(event, "output", "") and has_failed.set())
    cut_off = reply(call("read_file", path="void.py"), pause(has_failed), "and", stop="max_tokens")
    first = await driver.run(reply(READ, call("read_file", path="absent.py")), cut_off, "Done.")
    second = await driver.run(call("delegate", task="Look."), READ, "Seen.", "Done.")
    stats = json.loads((await command("stats", "--json")).out)
    for run, finished in zip(stats["runs"], (first, second), strict=True):
        usage = finished.usage
        assert (run["run"], run["steps"], run["tokens"]) == (finished.run, finished.steps, usage.tokens)
        assert run["cost"] == pytest.approx(usage.cost)
        assert run["cacheHitRate"] == pytest.approx(usage.cache_read_tokens / usage.prompt_tokens)
    assert [run["toolErrorRate"] for run in stats["runs"]] == [0.5, 0]
    models = [(each["name"], each["runs"], each["steps"], each["toolCalls"]) for each in stats["models"]]
    assert models == [("claude-haiku-5-5", 1, 2, 1), ("claude-sonnet-5-6", 2, 5, 3)]
    for groups in (stats["models"], stats["days"], [stats["total"]]):
        assert sum(each["tokens"] for each in groups) == first.usage.tokens + second.usage.tokens
    out = (await command("stats")).out
    assert first.run[:8] in out
    assert "No eval" in out
    assert json.loads((await command("stats", "--json", "--days", "0")).out)["runs"] == []


async def test_an_unknown_price_is_never_shown_as_free(galley, command):
    await galley(FILES, model="unpriced-model").run("Done.")
    assert json.loads((await command("stats", "--json")).out)["total"]["cost"] is None
    assert "$" not in (await command("stats")).out


async def test_other_workspaces_and_damaged_logs(galley, command, project, tmp_path):
    (tmp_path / "other").mkdir()
    await galley(roots=[tmp_path / "other"]).run("Done.")
    await galley(FILES).run("Done.")
    SessionStore(str(project)).path_of("broken").write_text("nonsense\n")
    status, out, err = await command("stats", "--json")
    assert (status, len(json.loads(out)["runs"])) == (0, 1)
    assert "broken.jsonl is damaged" in err
    assert len(json.loads((await command("stats", "--json", "--all")).out)["runs"]) == 2


async def test_a_sudden_change_fails_only_while_it_is_the_latest(galley, command):
    driver = galley(FILES)
    for _ in range(5):
        await driver.run(READ, "Done.")
    assert (await command("stats", "--fail-on-change")).status == 0
    await driver.run(*(call("read_file", path=f"absent{number}.py") for number in range(8)), "Done.")
    status, out, _ = await command("stats", "--fail-on-change")
    assert status == 1
    assert "steps 9, usually 2" in out
    assert "tool error rate 100%, usually 0%" in out
    assert (await command("stats")).status == 0
    await driver.run(READ, "Done.")
    assert (await command("stats", "--fail-on-change")).status == 0


@pytest.mark.parametrize(
    ("before", "latest", "flagged"),
    [
        ([{}] * 5, {"cost": 0.35, "tokens": 120_000}, ["tokens", "cost"]),
        ([{}] * 5, {"cost": 0.25, "steps": 15}, []),
        ([{}] * 4, {"cost": 9.0}, []),
        ([{"cost": 0.001}] * 5, {"cost": 0.01}, []),
        ([{}] * 5 + [{"steps": 40}], {"steps": 30}, []),
        ([{}] * 5, {"cache_hit_rate": 0.2}, ["cache_hit_rate"]),
        ([{}] * 5, {"cache_hit_rate": 0.0, "steps": 1}, []),
        ([{}] * 5, {"tool_errors": 1, "tool_error_rate": 1.0}, []),
        ([{}] * 5, {"cost": None}, []),
    ],
)
def test_what_counts_as_sudden(before, latest, flagged):
    runs = [figures(**each) for each in (*before, latest)]
    flag_changes(runs)
    assert [change.measure for change in runs[-1].changes] == flagged


async def test_prune_keeps_what_is_recent_open_or_pending(galley, command, project):
    store, ids = SessionStore(str(project)), {}
    for name in ("old", "recent", "pending", "open"):
        driver = galley(FILES)
        await driver.run(*[call("write_file", path="new.py", content="x")] * (name == "pending"), "Done.")
        ids[name] = driver.session.id
        await driver.app.close()
    # It is opened without a run, whose sandbox would clear away the leftover in the background.
    galley().client.session(ids["open"])
    store.path_of("newer").write_text('{"format": 99}\n')
    long_ago = time.time() - 31 * 86_400
    for session in {*store.ids()} - {ids["recent"]}:
        os.utime(store.path_of(session), (long_ago, long_ago))
    leftover = cache_folder() / "sandbox" / "0123456789"
    leftover.mkdir(parents=True)

    assert "Would delete 1 session" in (await command("prune", "--dry-run")).out
    assert (len(store.ids()), leftover.exists()) == (5, True)
    out = (await command("prune")).out
    assert {*store.ids()} == {ids["recent"], ids["pending"], ids["open"], "newer"}
    assert "pending changes" in out
    assert "open in another Galley" in out
    assert not leftover.exists()
    await command("prune", "--force")
    assert {*store.ids()} == {ids["recent"], ids["open"]}


@pytest.mark.parametrize("days", ["-1", "nan", "inf", "soon"])
async def test_a_wrong_age_deletes_nothing(command, days):
    status, _, err = await command("prune", f"--days={days}")
    assert status == 2
    assert "give a number" in err
