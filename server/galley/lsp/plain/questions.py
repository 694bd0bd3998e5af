"""Questions as code actions, since Helix has no dialogs and those of Neovim and Emacs take the keyboard."""

from functools import partial

from lsprotocol import types as lsp

from galley.app.items import Prompt
from galley.lsp.plain.code_actions import action
from galley.text.display import one_line

MAX_QUOTED = 500


def full_text(prompt: Prompt) -> str:
    return "\n\n".join(filter(None, (prompt.title, prompt.subject, prompt.detail)))


def fits_a_menu(prompt: Prompt) -> bool:
    """Whether code actions alone can show the question and its answers, without the transcript."""
    return bool(prompt.options) and prompt.kind != "plan" and len(full_text(prompt)) <= MAX_QUOTED


def gist(prompt: Prompt, limit: int | None) -> str:
    """The question on one line. What is to be approved comes first, since an editor cuts off a long line."""
    return one_line(f"{prompt.subject}\n{prompt.detail}\n{prompt.title}".strip(), limit)


def answers(session: str, prompt: Prompt, *, in_transcript: bool) -> list[lsp.CodeAction]:
    """An action for each option. Outside the transcript, the user can only agree to what the title quotes in full."""
    text = gist(prompt, None if fits_a_menu(prompt) and not in_transcript else 60)
    answer = partial(action, command="galley.answer", session=session, question=prompt.question)
    return [
        answer(f"Galley: answer “{one_line(option.value, 200)}” to “{text}”", answer=option.value)
        for option in prompt.options
        if in_transcript or fits_a_menu(prompt) or option.effect == "refusal"
    ]
