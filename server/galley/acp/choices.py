"""A session's mode, model and effort, and the ways to sign in, as ACP spells them."""

from collections.abc import Mapping
from typing import Any

from acp import schema

from galley.app.items import Choices
from galley.text.display import one_line

MODES = {
    "edit": "Change the draft, test it, and offer the result",
    "plan": "Offer a plan before anything enters the draft",
    "ask": "Only answer",
}


def modes(choices: Choices) -> schema.SessionModeState:
    offered = [
        schema.SessionMode(id=mode, name=mode.title(), description=text) for mode, text in MODES.items()
    ]
    return schema.SessionModeState(current_mode_id=choices.mode, available_modes=offered)


def config_options(choices: Choices) -> list[Any]:
    """Each option's id is the name of its setting."""
    return [
        _select("mode", "mode", choices.mode, {mode: mode.title() for mode in MODES}),
        _select("model", "model", choices.model, {model: one_line(model) for model in choices.models}),
        _select(
            "effort",
            "thought_level",
            choices.effort or "default",
            {each: each.title() for each in ("default", *choices.efforts)},
        ),
    ]


def auth_methods(client: schema.ClientCapabilities) -> list[Any]:
    """`galley login` in the client's terminal, if it has one for that. Otherwise the user runs it themselves."""
    if (client.auth and client.auth.terminal) or (client.field_meta or {}).get("terminal-auth"):
        return [
            schema.TerminalAuthMethod(
                type="terminal", id="login", name="Enter an Anthropic API key", args=["login"]
            )
        ]
    advice = "Run `galley login` in a terminal first."
    return [schema.AuthMethodAgent(id="login", name="Use the stored API key", description=advice)]


def _select(
    name: str, category: str, current: str, labels: Mapping[str, str]
) -> schema.SessionConfigOptionSelect:
    options = [schema.SessionConfigSelectOption(value=value, name=label) for value, label in labels.items()]
    return schema.SessionConfigOptionSelect(
        type="select", id=name, name=name.title(), category=category, current_value=current, options=options
    )
