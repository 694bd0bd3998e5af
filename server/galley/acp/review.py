"""The proposal as diffs behind a permission request. Each conflict and each sensitive hunk gets its own."""

import asyncio
import os
from collections.abc import Coroutine, Iterator
from typing import Any

from acp import schema

from galley.acp.files import ClientFiles
from galley.acp.outbox import Detail, OptionKind, Outbox, detail, fenced, verbatim
from galley.app.review import Review
from galley.changes import File
from galley.errors import GalleyError
from galley.events import Applied
from galley.proposal import Proposal, ProposedFile, ProposedHunk
from galley.text.display import one_line, visible

_CHOICES: dict[str, tuple[str, OptionKind]] = {
    "apply": ("Apply", "allow_once"),
    "discard": ("Discard", "reject_once"),
    "later": ("Keep in the draft", "reject_once"),
}
_WITH_SETUP: dict[str, tuple[str, OptionKind]] = {
    "apply": ("Apply, without the set-up", "allow_once"),
    "setup": ("Apply, and run the set-up unconfined", "allow_once"),
    **{key: choice for key, choice in _CHOICES.items() if key != "apply"},
}
# A client that approves everything takes the first, and must not overwrite the user's text by that.
_SIDES: dict[str, tuple[str, OptionKind]] = {
    "mine": ("Keep my text", "allow_once"),
    "draft": ("Take the draft's, and review it", "allow_once"),
    "later": ("Decide later", "reject_once"),
}


class Reviewer:
    def __init__(self, review: Review, files: ClientFiles, outbox: Outbox) -> None:
        self._review = review
        self._files = files
        self._outbox = outbox

    async def review(self) -> None:
        put_off: set[str] = set()
        while True:
            await self._files.fetch()
            proposal = await self._review.proposal()
            rest = [(file, hunk) for file in proposal.files for hunk in file.hunks if hunk.id not in put_off]
            if conflict := next((pair for pair in rest if pair[1].conflict), None):
                put_off |= await self._resolve(*conflict)
            elif ordinary := [(file, hunk) for file, hunk in rest if not hunk.sensitive]:
                paths = list(dict.fromkeys(file.path for file, _ in ordinary))
                title = f"Apply the changes to {paths[0] if len(paths) == 1 else f'{len(paths)} files'}"
                put_off |= await self._offer(proposal, title, [hunk.id for _, hunk in ordinary])
            elif rest:
                file, hunk = rest[0]
                title = (
                    f"Apply a sensitive hunk to {file.path}, line {hunk.line}: it can change Galley's settings, "
                    "run without being asked, or lead out of the workspace"
                )
                put_off |= await self._offer(proposal, title, [hunk.id])
            else:
                break
        if proposal.files:
            self._outbox.say("The rest stays in the draft. `/review` offers it again.")

    async def revert(self) -> None:
        applies = [event for event in self._review.session.journal.past() if isinstance(event, Applied)]
        await self._files.fetch_all(path for event in applies for path in event.paths)
        await _to_the_end(self._revert())

    async def _revert(self) -> None:
        self._outbox.say((await self._review.revert()).message)

    async def _resolve(self, file: ProposedFile, hunk: ProposedHunk) -> set[str]:
        title = f"Conflict in {file.path}, line {hunk.line}: - is your text, and + the draft's"
        call = _call(title, [verbatim(hunk.diff, "diff")])
        side = await self._outbox.ask(call, _SIDES)
        self._outbox.finish(call, f"{_SIDES[side][0]}.")
        if side == "later":
            return {hunk.id}
        await self._files.fetch()
        if hunk in self._review.hunks(None):
            self._review.resolve(hunk.id, "mine" if side == "mine" else "draft")
        return set()

    async def _offer(self, proposal: Proposal, title: str, ids: list[str]) -> set[str]:
        """Ask what to do with these hunks, and do it. Return those that are not to be offered again."""
        review = self._review
        call = _call(title, [*_evidence(proposal), *self._diffs(proposal, set(ids))])
        choice = await self._outbox.ask(call, _WITH_SETUP if proposal.setup else _CHOICES)
        await self._files.fetch()
        now = {hunk.id: hunk for hunk in review.hunks(None)}
        if choice == "later":
            self._outbox.finish(call, "Kept in the draft.")
        elif choice == "discard":
            review.discard([each for each in ids if each in now])
            self._outbox.finish(call, "Discarded.", failed=True)
        elif any(each not in now or now[each].conflict for each in ids):
            self._outbox.finish(
                call, "Nothing was applied: you have changed the same lines since.", failed=True
            )
            return set()
        else:
            await _to_the_end(self._apply(call, proposal.revision, ids, choice == "setup"))
        return set(ids)

    async def _apply(self, call: schema.ToolCallStart, revision: int, ids: list[str], setup: bool) -> None:
        try:
            report = await self._review.apply(revision, ids, setup=setup)
            words, failed = report.message, bool(report.pending) or report.setup_failed
            if commands := "\n".join(report.setup):
                words = words.removesuffix(commands) + fenced(commands, "sh")
        except GalleyError as error:
            words, failed = str(error), True
        self._outbox.finish(call, words, failed=failed)
        self._outbox.say(words)

    def _diffs(self, proposal: Proposal, ids: set[str]) -> Iterator[Detail]:
        """Each file's diff. A diff shows only text, so a move, a deletion or a mode is put in words."""
        hunks = {hunk.id: (file, hunk) for file in proposal.files for hunk in file.hunks}
        for update in self._review.updates(ids):
            for file, hunk in (hunks[each] for each in update.hunks):
                operation = hunk.diff if hunk.kind == "rename" else f"\n{hunk.diff}".partition("\n@@")[0]
                operation = operation.strip() or ("delete" if file.change == "delete" else "")
                origin = (
                    f"made by the command {hunk.origin}" if hunk.origin and hunk.id == update.hunks[0] else ""
                )
                if notes := "; ".join(filter(None, [operation, origin])):
                    yield verbatim(f"{file.path}: {notes}")
            old, new = _shown(update.before), _shown(update.after)
            if old != new:
                path = self._files.spelled(update.destination)
                yield schema.FileEditToolCallContent(path=path, old_text=old, new_text=new or "")


def _call(title: str, content: list[Detail]) -> schema.ToolCallStart:
    return schema.ToolCallStart(
        tool_call_id=f"review-{os.urandom(6).hex()}",
        title=one_line(title, None),
        kind="edit",
        status="pending",
        content=content,
    )


def _evidence(proposal: Proposal) -> Iterator[Detail]:
    yield detail(one_line(proposal.evidence, None))
    if lines := [line for each in proposal.details for line in (each.text, each.output) if line]:
        yield verbatim("\n".join(lines))


def _shown(file: File | None) -> str | None:
    """The text with its own endings, and with escapes for what an editor would not draw."""
    return "\r\n".join(map(visible, file.text.split("\r\n"))) if file and file.is_text else None


async def _to_the_end(change: Coroutine[Any, Any, None]) -> None:
    """Finish an apply or a revert even if the turn is cancelled, so that no change is half made or untold."""
    task = asyncio.create_task(change)
    try:
        await asyncio.shield(task)
    finally:
        await asyncio.wait([task])
