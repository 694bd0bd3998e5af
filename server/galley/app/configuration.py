"""Layering the settings, and keeping a project from widening its own access."""

import difflib
import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from galley.app.project_files import MCP_SETTINGS, mcp_layer, project_files, read_settings, seen_from
from galley.errors import UsageError, what_is_invalid
from galley.events import Usage
from galley.settings import Settings, choices_of
from galley.workspace.folders import config_folder

_LIMITS = ("max_steps", "max_cost", "max_tokens", "max_minutes")
_MODELS = ("model", "small_model")
_HARMLESS = ("effort", "mode", "check", "context_window")
_ADDING = ("secret_paths", "expose", "allow_commands", "allow_hosts")
_TABLES = ("mcp_servers", "language_servers")


@dataclass(frozen=True)
class Configuration:
    settings: Settings
    warnings: tuple[str, ...] = field(default=(), compare=False)
    trusted: bool = False
    """Whether the user has run `galley trust` on the project's settings as they are."""
    has_own_checks: bool = False
    """Whether the checks come from a flag, the user's file or a trusted project's."""

    def choosing(self, values: Mapping[str, Any]) -> "Configuration":
        """With the user's own choices laid over its settings."""
        return replace(self, settings=_over(self.settings, _validated(values, "your choice")))


def load_configuration(
    root: str, editor: Mapping[str, Any] | None = None, flags: Mapping[str, Any] | None = None
) -> Configuration:
    """Read the settings. Later layers win: defaults, the user's file, the project's files, the editor, flags."""
    user_file, files, root = config_folder() / "config.toml", project_files(root), os.path.realpath(root)
    layers: list[tuple[dict[str, Any], str, str | None]] = [
        (_validated(_parse(read_settings(user_file), user_file), str(user_file)), str(user_file), None)
    ]
    warnings = []
    for file in files:
        source, remedy = str(file.path), None if file.is_trusted else "Run `galley trust` to allow it."
        if file.path.name != MCP_SETTINGS:
            values = _validated(_parse(file.text, file.path), source)
            layers.append((seen_from(root, file.path.parent, values), source, remedy))
            continue
        try:
            layers.append((_validated(mcp_layer(file), source), source, remedy))
        except UsageError as error:
            # It may have been written for another agent, so it is no reason to stop.
            warnings.append(f"{error} Its servers were left out.")
    source = "the editor's settings"
    layers.append((_validated(editor or {}, source), source, f"Set it in {user_file}."))
    settings, has_own_checks = Settings(), False
    last = _validated(flags or {}, "the command line")
    for values, source, remedy in layers:
        if remedy:
            # A price is the provider's, and only a flag can still change that.
            provider = last.get("provider", settings.provider)
            for harm, keys in _harms(settings, values, provider).items():
                warnings.append(f"Ignored {', '.join(keys)} in {source}, {harm}. {remedy}")
                values = {key: value for key, value in values.items() if key not in keys}
        settings = _over(settings, values)
        has_own_checks = not remedy if "check" in values else has_own_checks
    return Configuration(
        _over(settings, last), tuple(warnings), files[-1].is_trusted, has_own_checks or "check" in last
    )


def _parse(text: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{path} is not valid TOML: {error}.{_look_alike(text, str(error))}") from error


def _look_alike(text: str, complaint: str) -> str:
    """Name the character at a syntax error if it is not ASCII, since a curly quote looks right."""
    place = re.search(r"at line (\d+), column (\d+)", complaint)
    character = text.split("\n")[int(place[1]) - 1][int(place[2]) - 1 :][:1] if place else ""
    name = "" if character.isascii() else unicodedata.name(character, "").lower()
    return f" The character there is a {name}." if name else ""


def _validated(layer: Mapping[str, Any], source: str) -> dict[str, Any]:
    values = {}
    for key, value in layer.items():
        if key not in Settings.__struct_fields__:
            near = difflib.get_close_matches(key, Settings.__struct_fields__, n=1)
            advice = f"Did you mean `{near[0]}`?" if near else "Remove it."
            raise UsageError(f"There is no setting `{key}` (in {source}). {advice}")
        try:
            values[key] = getattr(msgspec.convert({key: value}, Settings), key)
        except msgspec.ValidationError as error:
            advice = f" Use one of: {', '.join(choices)}." if (choices := choices_of(key)) else ""
            raise UsageError(f"Fix this setting in {source}: {what_is_invalid(error)}.{advice}") from error
    return values


def _harms(settings: Settings, values: Mapping[str, Any], provider: str) -> dict[str, list[str]]:
    """The keys that an untrusted layer may not set, under the reason why."""
    changed = [key for key, value in values.items() if value != getattr(settings, key)]
    harms = {
        "which would widen access": [key for key in changed if _widens(settings, key, values[key])],
        "since `max_cost` cannot hold for a model with no known price": [
            key for key in changed if key in _MODELS and not _is_priced(provider, values[key])
        ],
    }
    return {harm: keys for harm, keys in harms.items() if keys}


def _is_priced(provider: str, model: str) -> bool:
    from galley.model.prices import priced

    return priced(provider, model, Usage()).cost is not None


def _widens(settings: Settings, key: str, value: Any) -> bool:
    """Whether a value widens access. Any key does unless it is known not to, so a new setting is safe."""
    if key in _HARMLESS + _MODELS or (key in _ADDING + _TABLES and not value):
        return False
    if key in _LIMITS:
        return bool(value > getattr(settings, key))
    if key == "secret_paths":
        return any(pattern.startswith("!") for pattern in value)
    return (key, value) != ("sandbox", "overlay")


def _over(settings: Settings, values: dict[str, Any]) -> Settings:
    """Lay one layer over the settings. Secrets and servers add up, so a project cannot drop the user's."""
    if "secret_paths" in values:
        values["secret_paths"] = settings.secret_paths + values["secret_paths"]
    for key in values.keys() & _TABLES:
        values[key] = getattr(settings, key) | values[key]
    return msgspec.structs.replace(settings, **values)
