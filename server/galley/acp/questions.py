"""Questions as permission requests. An answer in the user's own words is their next message."""

from acp import schema

from galley.acp.outbox import OptionKind, Outbox, verbatim
from galley.app.items import Prompt
from galley.text.display import one_line

_KINDS: dict[str, OptionKind] = {"once": "allow_once", "lasting": "allow_always", "refusal": "reject_once"}
_OWN_WORDS = "own-words"


async def choice_for(prompt: Prompt, outbox: Outbox) -> str | None:
    """The option that the user chose, or None if they will write their answer."""
    if not prompt.options:
        outbox.say(prompt.title)
        return None
    # The model wrote the options of its own question, so they cannot serve as ids.
    options = {option.key if prompt.kind == "ask" else option.value: option for option in prompt.options}
    offered = {name: (option.label, _KINDS[option.effect]) for name, option in options.items()}
    if prompt.free_text:
        offered[_OWN_WORDS] = prompt.free_text, "reject_once"
    # Some clients show only the title, so that of an approval says everything.
    text = "\n\n".join(filter(None, (prompt.title, prompt.subject, prompt.detail)))
    call = schema.ToolCallStart(
        tool_call_id=f"question-{prompt.question}",
        title=prompt.title if prompt.kind == "plan" else one_line(text, None),
        kind="switch_mode" if prompt.kind == "plan" else "other",
        status="pending",
        content=[verbatim(text)] if prompt.subject else [],
    )
    chosen = await outbox.ask(call, offered)
    outbox.finish(call, offered[chosen][0], failed=chosen in options and options[chosen].effect == "refusal")
    if chosen == _OWN_WORDS:
        outbox.say("Your next message is the answer.")
        return None
    return options[chosen].value
