"""What the results of the checks say about a draft, in words. `verdict_tests.py` has those about single tests."""

import hashlib
import json
import re
from collections.abc import Sequence

from galley.checks import verdict_tests
from galley.checks.changed_tests import FileChange, file_changes
from galley.checks.results import Evidence
from galley.checks.run import relevant_checks
from galley.draft.view import View
from galley.events import CheckFinished
from galley.proposal import CheckStatus, Detail, Proposal, SetupCommand, Tone, Verdict
from galley.sandbox.types import listed
from galley.settings import Check
from galley.text.format import count
from galley.text.lines import split_once

MAX_LISTED = 30
MAX_NAMED = 8
OUTPUT_LINES = 12

_TONES: dict[Verdict, Tone] = {"passed": "good", "failed": "bad"}
_WITHOUT_DRAFT = {True: " It fails without the draft too.", False: " It passes without the draft.", None: ""}


def result_in_words(result: CheckFinished | CheckStatus) -> str:
    """Such as "passed" or "exit status 1". The agent's own command never "passed": it may test nothing."""
    words = "no result" if result.exit_code is None else f"exit status {result.exit_code}"
    if result.configured and result.exit_code == 0:
        words = "passed after set-up" if result.setup else "passed"
    return words + scope_of(result)


def scope_of(result: CheckFinished | CheckStatus) -> str:
    """Words that name the picked hunks of a result, so that nobody takes it for the whole draft's."""
    if not result.hunks:
        return "" if result.hunks is None else " without the draft"
    names = f" ({listed(result.picked, MAX_NAMED)})" if result.picked else ""
    return f" on {count(len(result.hunks), 'picked hunk')} alone{names}"


async def weigh(proposal: Proposal, evidence: Evidence, view: View, checks: Sequence[Check]) -> None:
    """Fill in the proposal's checks, verdict and details. The verdict is always the whole draft's."""
    chosen = [check.command for check in evidence.chosen.beside(checks)[len(checks) :]]
    wanted = {(check.command, check.cwd) for check in relevant_checks(evidence.chosen.beside(checks), view)}
    proposal.checks = await _statuses(evidence, view, wanted)
    proposal.verdict, sentence = _verdict(proposal.checks, len(wanted), bool(checks))
    proposal.setup = _setup(proposal, evidence, len(wanted))
    if proposal.verdict == "passed":
        proposal.verdict, sentence = _caveat(proposal) or ("passed", sentence)
    proposal.tone = _TONES.get(proposal.verdict, "warning")
    proposal.evidence = sentence
    proposal.details = [_check_detail(check) for check in proposal.checks[-MAX_LISTED:]]
    if wanted and (changes := list(file_changes(view))):
        _add_tests(proposal, changes, [command for command, _ in wanted])
    proposal.evidence += _obstacles(proposal.checks) + _on_picked(proposal.checks)
    if proposal.branch_switch:
        proposal.evidence += f" Note that {proposal.branch_switch}."
        proposal.tone = "warning" if proposal.tone == "good" else proposal.tone
    if chosen and proposal.files:
        proposal.details.append(_chosen_detail(chosen, checks))
    for number, each in enumerate(proposal.setup, 1):
        text = f"Set-up {number} of {len(proposal.setup)}. It runs unconfined, on your real files:"
        proposal.details.append(Detail(text=text, tone="warning", output=each.command))
    for problem in proposal.problems[:MAX_LISTED]:
        text = f"New error: {problem.path}:{problem.line}: {problem.message}"
        proposal.details.append(Detail(text=text, tone="bad"))
    if (paths := ", ".join(proposal.ignored[:MAX_LISTED])) and not proposal.setup:
        text = f"Commands also wrote ignored paths, which are not applied: {paths}"
        proposal.details.append(Detail(text=text))


def _add_tests(proposal: Proposal, changes: Sequence[FileChange], commands: Sequence[str]) -> None:
    """Add what the results on the whole draft say test by test, and point out a change to how they are run."""
    fresh = [each for each in proposal.checks if each.configured and each.hunks is None and not each.stale]
    fresh = [] if proposal.verdict == "stale" else fresh
    proposal.tests = verdict_tests.total(fresh)
    proposal.details += verdict_tests.details_of_tests(fresh)
    # Where the only check passes and is a run of tests, their counts say it all.
    is_told = proposal.verdict == "passed" and proposal.tests and len(commands) == 1
    changes_tests = any(each.changes_tests(commands) for each in changes)
    sentences = [] if is_told else [proposal.evidence]
    sentences += verdict_tests.tests_in_words(fresh, changes_tests=changes_tests)
    if settings := [each.name for each in changes if each.changes_settings(commands)]:
        sentences.append(f"The draft changes how the checks run: {listed(settings, MAX_NAMED)}.")
    proposal.evidence = " ".join(sentences)
    if proposal.tone == "good" and (
        settings or verdict_tests.is_doubtful(fresh, changes_tests=changes_tests)
    ):
        proposal.tone = "warning"


def _chosen_detail(chosen: list[str], configured: Sequence[Check]) -> Detail:
    """It says whose checks these are, and gives the line that makes them the user's own."""
    them = "it" if len(chosen) == 1 else "them"
    text = f"The agent chose {', '.join(f'`{each}`' for each in chosen)}. To run {them} on every draft, add"
    commands = json.dumps(chosen, ensure_ascii=False)
    if configured:
        return Detail(text=f"{text} to `check` in galley.toml:", output=commands[1:-1])
    return Detail(text=f"{text} to galley.toml:", output=f"check = {commands}")


def _check_detail(check: CheckStatus) -> Detail:
    has_failed = check.configured and check.exit_code
    # A digest of the tests starts with the newest failures, and any other output ends with what matters.
    digest = re.search(r"^Tests: [\d,]+ failed[^\n]*\.\n(FAILED .*)", check.output, re.M | re.S)
    lines = split_once(digest[1] if digest else check.output.strip("\n"))
    return Detail(
        text=f"{result_in_words(check)}{', on older content' if check.stale else ''}: {check.command}",
        tone="warning" if check.stale else "bad" if check.exit_code else "plain",
        output="".join(lines[:OUTPUT_LINES] if digest else lines[-OUTPUT_LINES:]) if has_failed else "",
        command=check.command,
    )


async def _statuses(evidence: Evidence, view: View, wanted: set[tuple[str, str]]) -> list[CheckStatus]:
    """The results of the `wanted` commands, or of the agent's own if no check is wanted."""
    statuses: list[CheckStatus] = []
    for result in list(evidence.results.values()):
        key = result.command, result.cwd
        if key not in wanted and (wanted or result.configured):
            continue
        if wanted and not (result.configured or result.clean):
            continue
        whole = await evidence.holds(result, view)
        hunks = None if whole else result.hunks
        if hunks is not None and not _are_pending(hunks, view):
            # Once a picked hunk is settled, its result would be taken for that of the hunks that are left.
            continue
        if whole:
            # The hunks that it was limited to may be all that is left, which outdates the result for more.
            statuses = [status for status in statuses if (status.command, status.cwd) != key]
        statuses.append(
            CheckStatus(
                command=result.command,
                exit_code=result.exit_code,
                stale=not (
                    whole or (hunks is not None and await evidence.holds(result, view.limited_to(hunks)))
                ),
                configured=key in wanted,
                cwd=result.cwd,
                output=result.output,
                hunks=hunks,
                fails_without_draft=result.fails_without_draft,
                obstacle=result.obstacle,
                picked=[] if hunks is None else result.picked,
                setup=result.setup,
                tests=result.tests if result.configured else None,
                flaky=result.flaky,
                comparison=evidence.comparisons.get(result.id),
            )
        )
    return statuses


def _setup(proposal: Proposal, evidence: Evidence, configured: int) -> list[SetupCommand]:
    """What the checks were proved to need. Where they have not all passed, it is what the agent installed."""
    # After an apply the result stays fresh, and the commands stay on offer until they have run.
    passed = [each for each in proposal.checks if each.exit_code == 0 and (proposal.files or not each.stale)]
    if configured and len({(each.command, each.cwd) for each in passed}) == configured:
        lines = [line for each in passed for line in each.setup if line not in evidence.candidates.done]
    else:
        lines = evidence.candidates.unproven() if proposal.files or proposal.can_revert else []
    return [
        SetupCommand(id=hashlib.sha256(line.encode(errors="replace")).hexdigest()[:8], command=line)
        for line in dict.fromkeys(lines)
    ]


def _caveat(proposal: Proposal) -> tuple[Verdict, str] | None:
    """The verdict where every check exited with 0, and yet the draft has not simply passed."""
    if conflicts := sum(hunk.conflict for hunk in proposal.hunks):
        return (
            "untested",
            f"Untested: the checks pass, but they ran without {count(conflicts, 'hunk')} in conflict.",
        )
    if not any(each.setup for each in proposal.checks if each.hunks is None):
        return None
    if not proposal.setup:
        return "stale", "The set-up has run, and the checks have not run since."
    return (
        "needs_setup",
        f"The checks pass only after the set-up, which has {count(len(proposal.setup), 'command')}.",
    )


def _are_pending(hunks: Sequence[str], view: View) -> bool:
    return {*hunks} <= {hunk.id for entry in view.entries() for hunk in entry.rebased.hunks}


def _obstacles(statuses: list[CheckStatus]) -> str:
    found = (each for each in statuses if each.obstacle and each.configured and not each.stale)
    return "".join(
        dict.fromkeys(
            f" {'Galley may be the cause. ' * (each.exit_code != 0)}{each.obstacle}" for each in found
        )
    )


def _on_picked(statuses: list[CheckStatus]) -> str:
    """The results for picked hunks, as sentences. Some fronts show no details, only the verdict's sentence."""
    sentences = []
    for status in statuses:
        if status.hunks is not None and not status.stale:
            how = {0: "passes", None: "gave no result"}.get(status.exit_code, "fails")
            sentences.append(f" The check `{status.command}` {how}{scope_of(status)}.")
    return "".join(sentences)


def _verdict(statuses: list[CheckStatus], configured: int, has_checks: bool) -> tuple[Verdict, str]:
    whole = [status for status in statuses if status.hunks is None]
    for status in whole:
        if configured and status.exit_code and not status.stale:
            is_told = (status.tests and status.tests.failed) or (
                status.obstacle and status.fails_without_draft
            )
            also = "" if is_told else _WITHOUT_DRAFT[status.fails_without_draft]
            return "failed", f"The check `{status.command}` fails on this draft.{also}"
    # A check without a result has tested nothing, old or new.
    if any(status.stale and (status.exit_code is not None or not configured) for status in whole):
        since = "it was tested" if configured else "the agent's commands ran"
        return "stale", f"The content has changed since {since}."
    if not configured:
        why = "covers these files" if has_checks else "is configured"
        if whole:
            return "commands", f"No check {why}. The agent ran these commands on this draft."
        return (
            "untested",
            f"Untested: no check {why}, and no command has run on the draft since it last changed.",
        )
    for status in whole:
        if status.exit_code is None:
            why = status.output.strip().rpartition("\n")[2]
            return "untested", f"Untested: the check `{status.command}` gave no result. {why}"
    if len(whole) < configured:
        return "untested", "Untested: the checks have not run on the whole draft."
    return (
        "passed",
        "The check passes on this draft." if configured == 1 else "All checks pass on this draft.",
    )
