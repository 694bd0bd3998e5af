"""The messages that tell the model a task, with the files that the user was looking at."""

import os
import re

from galley.agent.agent import Agent
from galley.agent.briefing import briefing
from galley.agent.calls import call_context
from galley.agent.history import text_block
from galley.changes import File
from galley.errors import GalleyError
from galley.events import Block, MessageAdded, Problem
from galley.process.pdf import pdf_text
from galley.task import MAX_ATTACHMENTS, Selection, Task
from galley.tools.context import Context
from galley.tools.read_file import read_file

MAX_PROBLEMS = 30
LINES_AROUND_SELECTION = 150
MAX_SELECTION_CHARACTERS = 8000


async def present(agent: Agent, task: Task) -> None:
    """Tell the model the task, after the files that it would otherwise spend its first steps on."""
    context = call_context(agent, "task")
    content: list[Block] = []
    if task.path:
        content += await _active_file(context, task.path, task.selection)
    attachments = dict.fromkeys([*task.attachments, *_mentions(context, task.prompt or task.text)])
    for path in list(attachments)[:MAX_ATTACHMENTS]:
        content += await _shown(context, "attached_file", path, {})
    for name, given in task.documents[:MAX_ATTACHMENTS]:
        text = await _document_text(name, given)
        cut = "\n[The rest is too long to show.]" if len(text) > context.output_limit else ""
        head = context.files.workspace.redactor.excerpt(text, 0, context.output_limit)
        content.append(text_block(f'<attached name="{name}">\n{head}{cut}\n</attached>'))
    # A diagnostic can quote its file, so one about a secret is withheld with it.
    if problems := [_problem(each) for each in task.problems[:MAX_PROBLEMS] if _allowed(context, each.path)]:
        content.append(text_block("<editor_diagnostics>\n" + "\n".join(problems) + "\n</editor_diagnostics>"))
    if looked_up := await briefing(agent, context, task.prompt or task.text):
        content.append(text_block(looked_up))
    if content := [*content, *task.images]:
        context.emit(MessageAdded(content=content, kind="context"))
    agent.tell(task.prompt or task.text, "task")


async def _document_text(name: str, text: str) -> str:
    """A PDF that cannot be read is replaced by the reason, so that the task still arrives."""
    try:
        return await pdf_text(name, File(text).to_bytes()) if File(text).is_pdf else text
    except GalleyError as error:
        return str(error)


async def _active_file(context: Context, path: str, selection: Selection | None) -> list[Block]:
    first, last = (selection.first_line, selection.last_line) if selection else (1, LINES_AROUND_SELECTION)
    offset = max(1, first - LINES_AROUND_SELECTION)
    content = await _shown(
        context, "active_file", path, {"offset": offset, "limit": last + LINES_AROUND_SELECTION - offset}
    )
    if selection and _allowed(context, path):
        text = context.files.workspace.redactor.excerpt(selection.text, 0, MAX_SELECTION_CHARACTERS)
        text += "\n[The rest of the selection is in the file.]" * (
            len(selection.text) > MAX_SELECTION_CHARACTERS
        )
        where = (
            f'<selection lines="{first}-{last}">\n{text}\n</selection>'
            if text
            else f"The cursor is on line {first}."
        )
        content.append(text_block(where))
    return content


async def _shown(context: Context, tag: str, path: str, window: dict[str, int]) -> list[Block]:
    output = await read_file.call(context, {"path": path, **window})
    name = context.policy.display(_allowed(context, path) or path)
    return [text_block(f'<{tag} path="{name}">\n{output.text}\n</{tag}>'), *output.images]


def _mentions(context: Context, text: str) -> list[str]:
    """The files that the text names with `@`. A decorator or an address names none, and stays plain text."""
    named = [
        quoted or bare.rstrip(".,;:!?)")
        for quoted, bare in re.findall(r'(?<!\S)@(?:"([^"\n]+)"|(\S+))', text)
    ]
    paths = [path for name in named[:200] if 0 < len(name) < 1000 and (path := _allowed(context, name))]
    drafted = (*context.files.view.draft.changes, *context.files.view.draft.sources)
    return [path for path in paths if os.path.exists(path) or path in drafted]


def _allowed(context: Context, path: str) -> str | None:
    try:
        return context.policy.resolve(path)
    except GalleyError:
        return None


def _problem(problem: Problem) -> str:
    source = f" ({problem.source})" if problem.source else ""
    return f"{problem.path}:{problem.line}: {problem.severity}: {problem.message[:500]}{source}"
