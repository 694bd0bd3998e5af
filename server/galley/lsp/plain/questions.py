"""Questions as code actions, since Helix has no dialogs and those of Neovim and Emacs take the keyboard."""

from lsprotocol import types as lsp

from galley.events import Question
from galley.lsp.code_actions import action
from galley.text.display import one_line

MAX_QUOTED = 500
_REFUSALS = ("deny", "reject")


def fits_a_title(question: Question) -> bool:
    return question.kind != "plan" and len(question.text) <= MAX_QUOTED


def gist(question: Question, limit: int | None) -> str:
    """An approval explains itself first. Here the command comes first, since an editor cuts off a long line."""
    explanation, _, subject = question.text.partition("\n\n")
    return one_line(f"{subject}\n{explanation}" if question.kind == "approval" else question.text, limit)


def answers(question: Question, *, read: bool) -> list[lsp.CodeAction]:
    """Nobody should agree to what they cannot see. Unless it was `read` in the transcript, a title quotes it all."""
    text = gist(question, 60 if read or not fits_a_title(question) else None)
    return [
        action(
            f"Galley: answer “{one_line(option, 200)}” to “{text}”",
            "galley.answer",
            session=question.session,
            question=question.id,
            answer=option,
        )
        for option in question.options
        if read or fits_a_title(question) or option in _REFUSALS
    ]


def takes_as_answer(question: Question, text: str) -> bool:
    """Other words during an approval steer the run, and the approval goes on waiting."""
    return question.kind in ("ask", "plan") or text in question.options
