"""`run_shell`: a command on a snapshot of the draft, whose writes join the draft."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Annotated

from msgspec import Meta

from galley.changes import File, digests
from galley.draft.draft import Draft
from galley.draft.view import Basis, View
from galley.errors import GalleyError
from galley.events import CheckFinished, IgnoredWritten, Notice
from galley.sandbox.types import Command, Result, Write, listed
from galley.settings import Access
from galley.testruns.results import Results
from galley.text.display import one_line
from galley.tools.context import Context
from galley.tools.digest import digest, read_tests, runs_tests
from galley.tools.grants import explanation
from galley.tools.registry import Output, tool
from galley.tools.written import short_diff

DEFAULT_SECONDS = 120
MAX_SECONDS = 3600
CHECK_OUTPUT_CHARS = 4000
QUICK_SECONDS = 20
"""Failing tests that take less than this are run without the draft too."""

_LOST = File("\0The text that the command started from is not known.")
"""No real file equals it or merges with it, so a change written against it is a conflict."""


@tool("Run {command}", seconds=None)
async def run_shell(
    context: Context,
    command: Annotated[str, Meta(min_length=1)],
    timeout: Annotated[float, Meta(gt=0)] = DEFAULT_SECONDS,
    access: Access = "draft",
    background: bool = False,
) -> Output:
    """Run a new bash in the project root, on the draft. Long output is digested, so use no tail. `timeout` is in
    seconds (120). Access "network" or "host" (the real files, for git commit or Docker) asks the user."""
    if told := await context.commands.jobs.control(command, min(timeout, MAX_SECONDS)):
        return Output(told, needs_a_look=True)
    if access == "host" and background:
        raise GalleyError('A job runs on the draft, so it cannot have access "host".')
    if access == "host" and context.mode != "edit":
        raise GalleyError(f'Nothing may change in {context.mode} mode, so there is no access "host".')
    tail_chars = min(Command.tail_chars, context.output_limit * 3 // 4)
    request = Command(command, context.policy.roots[0], min(timeout, MAX_SECONDS), access, tail_chars)
    if access == "host":
        return Output(await _run_on_host(context, request), needs_a_look=True)
    await _require_permission(context, request)
    if background:
        await context.reply_confirmed()
        return Output(await context.commands.start_job(request, context.emit), needs_a_look=True)
    view, started = context.files.view, time.time()
    snapshot = view.overlay()
    bases = {path: Basis(view.entry_at(path).rebased.current, file) for path, file in snapshot.items()}
    result = await context.commands.run(
        request, snapshot, context.emit, context.call_id, context.reply_confirmed
    )
    seconds = time.time() - started
    joined, is_whole = _join(context, request, result, bases)
    reading = await read_tests(result, context.files.workspace)
    old = (
        await _old_failures(context, request, result, reading.results)
        if seconds < QUICK_SECONDS
        else frozenset()
    )
    output = await digest(request, result, reading, old, context.outputs)
    report = [
        output,
        _status(request, result),
        explanation(result),
        joined,
        *result.notes,
        *context.commands.notes,
    ]
    context.commands.notes.clear()
    if result.lost:
        names = listed(result.lost)
        context.emit(
            Notice(
                text=f"A command wrote to {names}, outside the workspace. That will not be applied.",
                level="warning",
            )
        )
    if result.leftovers:
        paths = [*map(context.policy.display, result.ignored)]
        others = [context.policy.display(path) for path in result.leftovers if path not in result.ignored]
        context.emit(IgnoredWritten(command=command, paths=paths, others=others, access=access))
    context.emit(
        CheckFinished(
            id=context.call_id,
            command=command,
            exit_code=result.check_status,
            output=_status(request, result) if result.exit_code is None else output[-CHECK_OUTPUT_CHARS:],
            configured=False,
            clean=result.was_clean,
            obstacle=explanation(result),
            started=started,
            seconds=seconds,
            tests=reading.results.summary(old) if reading.results else None,
            content=digests(snapshot),
        )
    )
    went_well = result.check_status == 0 and is_whole and not (result.notes or result.obstacles)
    return Output("\n".join(filter(None, report)), needs_a_look=not went_well)


async def _run_on_host(context: Context, request: Command) -> str:
    await context.reply_confirmed()
    display, view = context.policy.display, context.files.view
    unsaved = listed([*map(display, view.workspace.unsaved())])
    warning = (
        f"A command on your real files will not see your unsaved changes to {unsaved}." if unsaved else ""
    )
    review = "If it needs the draft's changes, review and apply those first."
    if warning:
        context.emit(Notice(text=warning, level="warning"))
    await _require_permission(context, request, warning, review if any(view.entries()) else "")
    pending = [display(entry.destination) for entry in context.files.view.entries()]
    missed = [f"It did not see the draft's changes to {listed(pending)}."] if pending else []
    if names := [*map(display, view.workspace.unsaved())]:
        missed.append(f"It did not see the user's unsaved changes to {listed(names)}.")
    result = await context.commands.run(request, {}, context.emit, context.call_id)
    context.files.note_branch()
    output = await digest(
        request, result, await read_tests(result, context.files.workspace), (), context.outputs
    )
    return "\n".join(filter(None, [output, _status(request, result), *missed]))


async def _require_permission(context: Context, request: Command, why: str = "", review: str = "") -> None:
    if not await context.commands.permitted(request, context.reply_confirmed, why=why, review=review):
        raise GalleyError(
            "The command was not approved, and did not run. Do not try it another way: "
            "go on without it, and say what you could not run."
        )


def _status(request: Command, result: Result) -> str:
    if result.exit_code is None:
        return f"Timed out after {request.timeout:g} s, and was stopped. If it needs longer, raise `timeout`."
    return f"Exit status {result.exit_code}."


async def _old_failures(
    context: Context, request: Command, result: Result, tests: Results | None
) -> frozenset[str]:
    """The failing tests that fail without the draft too. Finding that out would otherwise cost the model a step.

    Only a confined command that changed no file is repeated, since nobody is asked about that.
    """
    commands = context.commands
    if not (tests and tests.failures and runs_tests(request.line) and any(context.files.view.entries())):
        return frozenset()
    # Confinement is the same without the draft.
    if result.obstacles:
        return frozenset()
    if request.line not in commands.baselines:
        if result.writes or request.access != "draft" or not (await commands.sandbox.capabilities()).confined:
            return frozenset()
        bare = View(context.files.workspace, Draft()).overlay()
        try:
            (base,) = await commands.run_clean([replace(request, timeout=2 * QUICK_SECONDS)], bare, None)
        except GalleyError:
            return frozenset()
        commands.baselines[request.line] = (await read_tests(base, context.files.workspace)).results
    # Without the agent's installs a whole file may fail to load, which says nothing about its tests.
    baseline = commands.baselines[request.line]
    return frozenset(
        test.name for test in tests.failures if baseline and baseline.status_of(test.name) == "failed"
    )


def _join(context: Context, request: Command, result: Result, bases: Mapping[str, Basis]) -> tuple[str, bool]:
    """Put all of the writes in the draft or none. Returns what to tell the model, and whether they all arrived."""
    if result.held_back:
        return _held_back(context, request, result.held_back), False
    for note in result.refusals:
        context.emit(Notice(text=f"{note} The command was: {one_line(request.line)}", level="warning"))
    if not result.writes:
        return "", True
    if context.mode != "edit":
        names = listed([context.policy.display(write.path) for write in result.writes])
        return f"Nothing may change in {context.mode} mode, so its changes to {names} were dropped.", False
    try:
        with context.files.all_or_nothing():
            changes = _write(context, request.line, result.writes, bases)
    except GalleyError as error:
        return _held_back(context, request, str(error)), False
    view = context.files.view
    conflicts = [
        context.policy.display(write.path)
        for write in result.writes
        if any(hunk.conflict for hunk in view.entry_at(write.path).rebased.hunks)
    ]
    report = f"Joined the draft: {listed(changes, 40)}."
    moved = {write.before for write in result.writes if write.after is None}
    edits = [
        (context.policy.display(each.path), each.before, each.after)
        for each in result.writes
        if each.after not in moved
    ]
    if shown := short_diff(edits, request.line, context.files.workspace.redactor):
        report += f"\n{shown}"
    if conflicts:
        report += f"\nIn conflict with the user's changes, whose text stands: {listed(conflicts)}."
    return report, not conflicts


def _held_back(context: Context, request: Command, reason: str) -> str:
    """Tell the user, and return the words for the model. The advice after the first sentence is only for it."""
    cause = reason.partition(". ")[0].removesuffix(".")
    context.emit(
        Notice(text=f"The changes of `{one_line(request.line)}` were held back: {cause}.", level="warning")
    )
    return f"Its changes were held back from the draft: {reason}"


def _write(context: Context, origin: str, writes: Sequence[Write], bases: Mapping[str, Basis]) -> list[str]:
    files, display = context.files, context.policy.display
    renames = _renames(context, writes)
    done = {*renames, *renames.values()}
    changes = []
    # Removals come first, since a folder may take the place of a file.
    for write in sorted(writes, key=lambda write: write.after is not None):
        if write.path in renames:
            files.move(write.path, renames[write.path], origin=origin)
            changes.append(f"{display(write.path)} (moved to {display(renames[write.path])})")
        elif write.path not in done:
            before = write.before if write.before_known else _LOST
            since = bases.get(write.path, Basis(before, before))
            files.write(write.path, write.after, origin=origin, since=since)
            kind = " (deleted)" if write.after is None else "" if write.before else " (new)"
            changes.append(display(write.path) + kind)
    return changes


def _renames(context: Context, writes: Sequence[Write]) -> dict[str, str]:
    """The new path of each file that went from one path and came to another with the same content."""
    view = context.files.view
    known = [write for write in writes if write.before_known]
    removed: dict[File, list[str]] = {}
    for write in known:
        if write.before and write.after is None and view.read(write.path) and not view.is_folder(write.path):
            removed.setdefault(write.before, []).append(write.path)
    gone = tuple(path + separator for paths in removed.values() for path in paths for separator in "/\\")
    renames = {}
    for write in known:
        is_free = write.before is None and not (view.read(write.path) or write.path.startswith(gone))
        if write.after and is_free and removed.get(write.after):
            renames[removed[write.after].pop(0)] = write.path
    return renames
