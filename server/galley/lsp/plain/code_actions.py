"""The code actions that start a task from a file, and those that answer a question.

Questions are code actions because Helix has no dialogs, and those of Neovim and Emacs take the keyboard.
"""

import textwrap
from collections.abc import Iterator
from functools import partial

from lsprotocol import types as lsp

from galley.app.items import Option, Prompt
from galley.lsp.capabilities import ClientQuirks
from galley.lsp.documents import Document
from galley.lsp.instructions import MAX_LINES, instruction_at
from galley.lsp.tasks import Diagnostic
from galley.settings import Mode
from galley.text.display import one_line

MAX_SEARCHED_LINES = 200
MAX_DIAGNOSTICS = 5
MAX_QUOTED = 500
MAX_UNCLIPPED = 66
"""What is left for an answer and its question in a menu of 80 columns."""
SOURCE = "galley"

_ON_SELECTION: tuple[tuple[str, str, Mode], ...] = (
    ("Fix the selection", "Find what is wrong with the selected code, and fix it.", "edit"),
    ("Explain the selection", "Explain the selected code.", "ask"),
    ("Document the selection", "Document the selected code, in this project's style.", "edit"),
    ("Write tests for the selection", "Write tests for the selected code, and run them.", "edit"),
)


def action(
    title: str, command: str, kind: lsp.CodeActionKind = lsp.CodeActionKind.QuickFix, **argument: object
) -> lsp.CodeAction:
    given = {key: value for key, value in argument.items() if value is not None}
    return lsp.CodeAction(title=title, kind=kind, command=lsp.Command(title, command, arguments=[given]))


def line_start(line: int) -> lsp.Range:
    return lsp.Range(lsp.Position(line, 0), lsp.Position(line, 0))


def whole_lines(first: int, last: int) -> lsp.Range:
    # A character past the end of a line stands for its end.
    return lsp.Range(lsp.Position(first, 0), lsp.Position(last, 10_000))


def task_actions(document: Document, params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    return [*_on_instructions(document, params.range), *_on_diagnostics(params), *_on_selection(params)]


def _on_instructions(document: Document, selected: lsp.Range) -> list[lsp.CodeAction]:
    first = selected.start.line
    count = min(MAX_SEARCHED_LINES, max(1, selected.end.line + bool(selected.end.character) - first))
    lines = document.buffer.lines(first, first + count + MAX_LINES)
    run = partial(action, command="galley.run", uri=document.uri, instruction=True)
    return [
        run(f"Galley: “{one_line(found.text, 200)}”", task=found.text, range=line_start(first + index))
        for index in range(min(count, len(lines)))
        if (found := instruction_at(lines[index : index + MAX_LINES]))
    ]


def _on_diagnostics(params: lsp.CodeActionParams) -> Iterator[lsp.CodeAction]:
    others = [diagnostic for diagnostic in params.context.diagnostics if diagnostic.source != SOURCE]
    for diagnostic in others[:MAX_DIAGNOSTICS]:
        # A diagnostic can quote the file, so its text goes in as context and never as the task.
        told = {key: getattr(diagnostic, key) for key in Diagnostic.__struct_fields__}
        run = partial(action, uri=params.text_document.uri, range=diagnostic.range, diagnostics=[told])
        for verb, mode in (("Fix", "edit"), ("Explain", "ask")):
            task = f"{verb} the diagnostic on line {diagnostic.range.start.line + 1}."
            yield run(
                f"Galley: {verb} “{one_line(diagnostic.message, 60)}”", "galley.run", task=task, mode=mode
            )


def _on_selection(params: lsp.CodeActionParams) -> list[lsp.CodeAction]:
    start, end = params.range.start, params.range.end
    # Helix's cursor is a selection of one character.
    if end.line == start.line and end.character - start.character <= 1:
        return []
    run = partial(
        action, kind=lsp.CodeActionKind.RefactorRewrite, uri=params.text_document.uri, range=params.range
    )
    return [
        run(f"Galley: {title}", "galley.run", task=task, mode=mode) for title, task, mode in _ON_SELECTION
    ]


def full_text(prompt: Prompt) -> str:
    return "\n\n".join(filter(None, (prompt.title, prompt.subject, prompt.detail)))


def compact_text(prompt: Prompt) -> str:
    """The question in few lines, with what is to be approved set off by its indentation."""
    return "\n".join(filter(None, (prompt.title, textwrap.indent(prompt.subject, "    "), prompt.detail)))


def fits_a_menu(prompt: Prompt, quirks: ClientQuirks) -> bool:
    """Whether code actions alone can show the question and its answers, without the transcript.

    The whole question counts, not only its command: the end of an approval says that the command is not confined.
    """
    titles = (_title(prompt, option, gist(prompt, None)) for option in prompt.options)
    if quirks.clips_menus and any(len(title) > MAX_UNCLIPPED for title in titles):
        return False
    return bool(prompt.options) and prompt.kind != "plan" and len(full_text(prompt)) <= MAX_QUOTED


def gist(prompt: Prompt, limit: int | None) -> str:
    """The question on one line. What is to be approved comes first, since an editor cuts off a long line."""
    return one_line(" — ".join(filter(None, (prompt.subject, prompt.title))), limit)


def answers(
    session: str, prompt: Prompt, *, in_transcript: bool = False, fits: bool = False
) -> list[lsp.CodeAction]:
    """An action for each option. The first one quotes the question.

    Outside the transcript, the user can only agree to a question that `fits` the menu, which then quotes it in full.
    """
    offered = [each for each in prompt.options if in_transcript or fits or each.effect == "refusal"]
    quote = gist(prompt, None if fits and prompt.subject else 60)
    answer = partial(action, command="galley.answer", session=session, question=prompt.question)
    return [
        answer(
            f"Galley: {_title(prompt, option, quote if option is offered[0] else '')}", answer=option.value
        )
        for option in offered
    ]


def _title(prompt: Prompt, option: Option, quote: str) -> str:
    """Such as "answer “three” to “How many?”", or "Allow once: make — Run this with the network?"."""
    if prompt.kind == "ask":
        return f"answer “{one_line(option.label, 200)}”{quote and f' to “{quote}”'}"
    if prompt.kind == "plan":
        return f"{option.value} the plan"
    if option.effect == "lasting":
        return f"{option.label}: {one_line(prompt.detail.split(': ', 1)[-1], None)}"
    return f"{option.label}: {quote}" if quote else option.label
