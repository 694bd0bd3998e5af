"""A check sees what the user will have after accepting. What else it needs is listed as set-up, and proved."""

import asyncio

import pytest

from galley.errors import GalleyError
from galley.events import (
    CheckStarted,
    Question,
    SetupFinished,
    SetupStarted,
    ToolFinished,
)
from galley.sandbox.types import Command, Reporter
from galley.scripted.replies import call, reply
from tests.sandbox.bench import Bench
from tests.support.driver import until
from tests.support.files import write_tree

FILES = {"a.txt": "one\ntwo\nthree\n", ".gitignore": "deps/\nbuild/\n"}
EDIT = call("edit_file", path="a.txt", edits=[{"old": "two", "new": "2"}])
INSTALL = "mkdir -p deps && echo x >> deps/lib && echo installed"
NEEDS_IT = "test -f deps/lib"


def shell(command, **options):
    return call("run_shell", command=command, **options)


def lines(proposal):
    return [each.command for each in proposal.setup]


@pytest.fixture(params=["overlay", "copy"])
async def either(request, galley, tmp_path):
    bench = Bench([tmp_path], sandbox=request.param)
    await bench.require_backend()
    await bench.sandbox.close()
    return lambda files=FILES, **options: galley(
        files, sandbox=request.param, **{"allowed": ["shell"], **options}
    )


@pytest.fixture
async def installed(galley):
    """A project whose draft passes only after INSTALL."""
    project = galley(FILES, check=[NEEDS_IT], allowed=["shell"])
    await project.run(reply(EDIT, shell(INSTALL)), "Done.")
    assert (await project.review.proposal()).verdict == "needs_setup"
    return project


async def test_a_check_leaves_nothing_for_the_agent_or_the_next_check(either):
    project = either(check=["! test -e build && mkdir build empty && touch build/x"])
    await project.run(EDIT, "Done.")
    project.review.check()
    await project.session.runner.wait()
    assert (await project.review.proposal()).verdict == "passed"
    await project.run(shell("ls"), "Done.")
    assert project.of(ToolFinished)[-1].output == "a.txt\nExit status 0."


@pytest.mark.parametrize(
    ("before", "stands_in"),
    [
        ("true", True),
        ("mkdir __pycache__; touch __pycache__/x", True),
        (INSTALL, False),
        ("mkdir empty", False),
    ],
)
async def test_a_pass_of_the_agents_counts_only_if_it_was_clean(either, before, stands_in):
    project = either(check=["grep 2 a.txt"])
    await project.run(reply(EDIT, shell(before), shell("grep 2 a.txt")), "Done.")
    proposal = await project.review.proposal()
    assert (proposal.verdict, proposal.setup, not project.of(CheckStarted)) == ("passed", [], stands_in)


async def test_only_the_commands_that_a_check_needs_are_listed(either):
    project = either(check=[NEEDS_IT])
    noise = ["mkdir -p build && touch build/x", "mkdir -p build; touch build/y; false"]
    await project.run(reply(EDIT, shell(noise[0]), shell(INSTALL), shell(noise[1]), shell(NEEDS_IT)), "Done.")
    proposal = await project.review.proposal()
    assert (proposal.verdict, lines(proposal)) == ("needs_setup", [INSTALL])
    assert any("unconfined" in each.text and each.output == INSTALL for each in proposal.details)


@pytest.mark.parametrize("folder", ["build", "empty"])
async def test_removing_an_empty_folder_is_set_up_too(either, folder):
    project = either(check=[f"! test -e {folder}"])
    (project.root / folder).mkdir()
    await project.run(reply(EDIT, shell(f"rmdir {folder}")), "Done.")
    proposal = await project.review.proposal()
    assert (proposal.verdict, lines(proposal)) == ("needs_setup", [f"rmdir {folder}"])


async def test_a_failed_check_runs_again_once_the_agent_has_installed(either):
    project = either(check=[NEEDS_IT])
    await project.run(EDIT, "Done.", shell(INSTALL), "Installed.")
    assert (await project.review.proposal()).verdict == "needs_setup"


async def test_the_model_may_name_the_set_up_and_hears_if_it_is_wrong(either):
    project = either(check=[NEEDS_IT])
    wrong, right = (call("finish", report="Done.", setup=[each]) for each in ("echo no; false", INSTALL))
    await project.run(reply(EDIT, wrong), right)
    assert "`echo no; false` fails as set-up:\nno" in project.told()
    proposal = await project.review.proposal()
    assert (proposal.verdict, lines(proposal)) == ("needs_setup", [INSTALL])


async def test_set_up_may_not_change_what_was_reviewed(either):
    project = either(check=[NEEDS_IT])
    await project.run(shell(f"{INSTALL}; echo more >> a.txt"), "Done.", "So be it.")
    assert "cannot be set-up: it changes a.txt" in project.told()
    assert (await project.review.proposal()).verdict == "failed"


async def test_every_check_must_pass_after_the_same_set_up(either):
    project = either(check=["! test -e deps", NEEDS_IT])
    await project.run(reply(EDIT, shell(INSTALL)), "Done.", "So be it.")
    assert (await project.review.proposal()).verdict == "failed"


async def test_without_checks_an_install_is_listed_and_a_build_is_not(either):
    project = either()
    install = "mkdir node_modules && touch node_modules/x"
    await project.run(reply(EDIT, shell("mkdir build && touch build/x"), shell(install)), "Done.")
    assert lines(await project.review.proposal()) == [install]
    assert "--allow host" in (await project.review.gate()).obstacle
    project.review.discard()
    assert not (await project.review.proposal()).setup


async def test_proving_an_install_asks_for_the_network_again(either):
    project = either(check=[NEEDS_IT], answers=["allow", "deny"])
    await project.run(reply(EDIT, shell(INSTALL, access="network")), "Done.", "So be it.")
    assert "clean start" in project.of(Question)[1].text
    assert (await project.review.proposal()).verdict == "failed"


async def test_accepting_with_set_up_runs_it_and_then_the_checks(installed):
    report = await installed.review.apply(setup=True)

    assert (report.setup, report.setup_failed, "the checks pass" in report.message) == ([], False, True)
    assert (installed.root / "deps/lib").read_text() == "x\n"
    assert installed.of(SetupFinished)[0].output == "installed\n"
    proposal = await installed.review.proposal()
    assert (proposal.verdict, proposal.setup) == ("passed", [])
    assert f"not undone: `{INSTALL}`" in (await installed.review.revert()).message


async def test_declined_set_up_stays_on_offer(installed):
    report = await installed.review.apply()
    assert report.setup == [INSTALL] and report.message.endswith(f"\n{INSTALL}")
    assert not (installed.root / "deps").exists()

    assert lines(await installed.review.proposal()) == [INSTALL]
    await installed.review.apply(setup=True)
    await installed.review.apply(setup=True)
    assert (installed.root / "deps/lib").read_text() == "x\n"


async def test_set_up_that_was_not_shown_does_not_run(galley):
    project = galley(FILES, allowed=["shell"])
    await project.run(EDIT, "Done.")
    await project.review.proposal()
    await project.run(shell("mkdir node_modules && touch node_modules/x"), "Done.")
    with pytest.raises(GalleyError, match="not the one that was shown"):
        await project.review.apply(setup=True)
    assert (project.root / "a.txt").read_text() == FILES["a.txt"]


async def test_set_up_that_fails_for_real_is_reported(installed):
    write_tree(installed.root, {"deps": "A file is in the way."})
    await installed.review.proposal()
    report = await installed.review.apply(setup=True)
    assert (report.setup_failed, report.setup, installed.of(SetupFinished)[0].exit_code) == (
        True,
        [INSTALL],
        1,
    )


async def test_a_message_waits_for_the_set_up(galley, tmp_path):
    project = galley(FILES, allowed=["shell"])
    wait = f"until test -e {tmp_path}/go; do sleep 0.01; done"
    await project.run(reply(EDIT, call("finish", report="Done.", setup=[wait])))
    await project.review.proposal()
    applying = asyncio.create_task(project.review.apply(setup=True))
    await until(lambda: project.of(SetupStarted))
    project.start("Later.")
    (tmp_path / "go").touch()

    assert not (await applying).setup_failed
    assert (await project.session.runner.wait()).summary == "Later."


async def test_set_up_is_not_repeated_after_a_crash(installed, galley):
    await installed.review.apply(setup=True)
    log = installed.app.store.path_of(installed.session.id)
    await installed.app.close()
    text = log.read_text()
    log.write_text(text[: text.index("\n", text.index('"setup_started"')) + 1])

    resumed = galley((), check=[NEEDS_IT], allowed=["shell", "host"])
    session = resumed.client.latest_session()
    await resumed.review.gate(setup=True)

    assert "not run again" in list(session.transcript.items.values())[-1].output
    assert (resumed.root / "deps/lib").read_text() == "x\n"


async def test_a_draft_with_a_conflict_has_not_passed(galley):
    project = galley(FILES, check=["true"], allowed=["shell"])
    await project.run(EDIT, "Done.")
    project.type("a.txt", "one\nmine\nthree\n")
    project.review.check()
    await project.session.runner.wait()
    proposal = await project.review.proposal()
    assert (proposal.verdict, "1 hunk in conflict" in proposal.evidence) == ("untested", True)


async def test_a_result_for_picked_hunks_names_them(galley):
    project = galley(FILES, check=["true"], allowed=["shell"])
    await project.run(reply(EDIT, call("write_file", path="b.txt", content="b\n")), "Done.")
    project.review.check([(await project.hunks())[0].id])
    await project.session.runner.wait()
    assert "on 1 picked hunk alone (a.txt:2)" in (await project.review.proposal()).evidence
    assert "(a.txt:2)" in list(project.session.transcript.items.values())[-1].result


@pytest.mark.parametrize(
    ("encoding", "word", "ending"),
    [
        ("latin-1", "café", "\n"),
        ("cp1251", "привет", "\n"),
        ("cp932", "表示", "\n"),
        ("utf-16", "é", "\r\n"),
        ("utf-8-sig", "é", "\r\n"),
    ],
)
async def test_an_open_file_is_checked_as_it_will_be_saved(galley, encoding, word, ending):
    text = f"{word}\none\ntwo\n"
    saved, wanted = (
        each.replace("\n", ending).encode(encoding) for each in (text, text.replace("two", word * 2))
    )
    project = galley({"a.txt": saved, "wanted": wanted}, check=["cmp a.txt wanted"], allowed=["shell"])
    project.type("a.txt", text)
    await project.run(call("edit_file", path="a.txt", edits=[{"old": "two", "new": word * 2}]), "Done.")
    assert (await project.review.proposal()).verdict == "passed"


async def test_an_encoding_that_cannot_be_told_gives_no_pass(galley):
    project = galley({"a.txt": b"caf\xe9\ntwo\n"}, check=["true"], allowed=["shell"])
    project.type("a.txt", "\u2603\ntwo\n")
    await project.run(reply(EDIT, shell("true")), "Done.")
    proposal = await project.review.proposal()
    assert (proposal.verdict, "a.txt is not UTF-8" in proposal.evidence) == ("untested", True)


@pytest.mark.parametrize("backend", ["overlay", "copy"])
async def test_reports_come_back_but_no_link_is_followed(tmp_path, backend):
    bench = Bench([write_tree(tmp_path / "p", FILES)], sandbox=backend)
    await bench.require_backend()
    reporter = Reporter({"hook/given": "text"}, lambda folder, variables: {"OUT": folder})
    line = 'cp "$OUT/hook/given" "$OUT/made"; ln -s "$PWD/a.txt" "$OUT/link"; mkdir build; pwd > build/r.xml'
    (result,) = await bench.sandbox.run_clean([Command(line, ".", 60, reporter=reporter)], {}, len)
    await bench.sandbox.close()
    assert result.reports == {"made": b"text", str(bench.root / "build/r.xml"): f"{bench.root}\n".encode()}
