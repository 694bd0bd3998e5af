"""What goes to the model with a task, unasked: the code that the task mentions, and the state of the project."""

import asyncio
import logging
import time
from typing import NamedTuple

from galley.agent.agent import Agent
from galley.changes import digest_of
from galley.errors import GalleyError
from galley.process.cancellation import stop
from galley.retrieval.excerpts import Excerpts
from galley.retrieval.project_facts import git_summary
from galley.retrieval.retriever import Retriever
from galley.tools.context import Context
from galley.tools.read_file import shown_lines

log = logging.getLogger(__name__)

MAX_SECONDS = 0.095
"""How long the request waits for the look-up. While the SDK is still loading, it has that time too."""
RANKING_SECONDS = 0.03
"""The end of that time, which is kept for ranking."""
MAX_CHARACTERS = 13_000


class _Excerpted(NamedTuple):
    """An entry of `Context.sent`: a line that an earlier task brought along."""

    path: str
    digest: str
    line: int


async def briefing(agent: Agent, context: Context, task: str) -> str:
    """Empty if there is nothing to add. A follow-up gets only what it names and the model has not seen."""
    is_first, view = not agent.history.now.tasks, context.files.view
    digests: dict[str, str] = {}

    def known(path: str) -> set[int]:
        version = path, digests.setdefault(path, digest_of(view.read(path)))
        earlier = (each.line for each in context.sent if isinstance(each, _Excerpted) and each[:2] == version)
        return {*earlier, *shown_lines(context, *version)}

    snapshot = context.intel.snapshot(view)
    excerpts = Excerpts(snapshot, min(MAX_CHARACTERS, context.output_limit // 2), known)
    retriever = Retriever(snapshot, excerpts, task)
    retrieval = asyncio.create_task(_retrieve(retriever, may_guess=is_first))
    git = asyncio.create_task(
        asyncio.to_thread(git_summary, view.workspace) if is_first else asyncio.sleep(0, "")
    )
    deadline = time.monotonic() + MAX_SECONDS
    try:
        await agent.model.ready()
        await asyncio.wait([retrieval], timeout=max(0, deadline - RANKING_SECONDS - time.monotonic()))
        retriever.hurry.set()
        await asyncio.wait([retrieval, git], timeout=max(0, deadline - time.monotonic()))
    finally:
        await stop([retrieval, git])
    facts = [time.strftime("Date: %Y-%m-%d"), "" if git.cancelled() else git.result()] if is_first else []
    for path, lines in excerpts.chosen.items():
        # This brings the rules of its folder, and a note if the user then changes it.
        if digest_of(context.files.read(path, shown=False)) == digests[path]:
            context.files.read(path, shown=True)
        context.sent.update(_Excerpted(path, digests[path], line) for line in lines)
    if retrieval.cancelled() and excerpts.chosen:
        excerpts.notes.append("The look-up ran out of time, so there may be more.")
    if excerpts.chosen or (is_first and excerpts.notes):
        facts.append(f"<excerpts>\n{excerpts.text()}\n</excerpts>")
    return "\n".join(filter(None, facts))


async def _retrieve(retriever: Retriever, *, may_guess: bool) -> None:
    """A failure costs only the steps that the look-up would have saved, so the run goes on."""
    try:
        await retriever.run(may_guess=may_guess)
    except GalleyError:
        log.debug("The look-up failed", exc_info=True)
