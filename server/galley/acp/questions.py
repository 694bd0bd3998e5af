"""Questions as permission requests. An answer in the user's own words is their next message."""

from acp import schema

from galley.acp.outbox import OptionKind, Outbox, verbatim
from galley.events import Question
from galley.text.display import one_line

_OPTIONS: dict[str, tuple[str, OptionKind]] = {
    "allow": ("Allow once", "allow_once"),
    "session": ("Allow in this session", "allow_always"),
    "always": ("Always allow", "allow_always"),
    "deny": ("Deny", "reject_once"),
    "approve": ("Carry it out", "allow_once"),
    "reject": ("Reject", "reject_once"),
}
_OWN_WORDS = "own-words"


async def choice_for(question: Question, outbox: Outbox) -> str | None:
    """The option that the user chose, or None if they will write their answer."""
    if question.kind == "ask" and not question.options:
        outbox.say(question.text)
        return None
    options: dict[str, tuple[str, OptionKind]]
    if question.kind == "ask":
        answers = {str(number): option for number, option in enumerate(question.options, 1)}
        options = {number: (option, "allow_once") for number, option in answers.items()}
        options[_OWN_WORDS] = "Answer in my own words", "reject_once"
    else:
        answers = {option: option for option in question.options}
        options = {option: _OPTIONS[option] for option in question.options}
    if question.kind == "plan":
        options[_OWN_WORDS] = "Say what to change", "reject_once"
    # Some clients show only the title, so that of an approval says everything.
    call = schema.ToolCallStart(
        tool_call_id=f"question-{question.id}",
        title="Carry out this plan?" if question.kind == "plan" else one_line(question.text, None),
        kind="switch_mode" if question.kind == "plan" else "other",
        status="pending",
        content=[verbatim(question.text)] if question.kind == "approval" else [],
    )
    chosen = await outbox.ask(call, options)
    outbox.finish(call, options[chosen][0], failed=chosen in ("deny", "reject"))
    if chosen == _OWN_WORDS:
        outbox.say("Your next message is the answer.")
    return answers.get(chosen)
