"""Layering the settings, and keeping a project from widening its own access."""

import difflib
import hashlib
import os
import re
import tomllib
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import msgspec

from galley.draft.sensitive import PROJECT_SETTINGS
from galley.errors import UsageError, what_is_invalid
from galley.events import Usage
from galley.settings import Settings, choices_of
from galley.store.consent import Consent, load_consent, save_consent
from galley.workspace.folders import config_folder

MAX_SETTINGS_BYTES = 1 << 20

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
    """Read the settings. Later layers win: defaults, the user's file, the project's, the editor, flags."""
    user_file, project_file = config_folder() / "config.toml", Path(root, PROJECT_SETTINGS)
    project = _read(project_file)
    trusted = load_consent(os.path.realpath(root)).trusted == _digest(project)
    layers = (
        (_parse(_read(user_file), user_file), str(user_file), None),
        (
            _parse(project, project_file),
            str(project_file),
            None if trusted else "Run `galley trust` to allow it.",
        ),
        (editor or {}, "the editor's settings", f"Set it in {user_file}."),
    )
    settings, warnings, has_own_checks = Settings(), [], False
    last = _validated(flags or {}, "the command line")
    for layer, source, remedy in layers:
        values = _validated(layer, source)
        if remedy:
            # A price is the provider's, and only a flag can still change that.
            provider = last.get("provider", settings.provider)
            for harm, keys in _harms(settings, values, provider).items():
                warnings.append(f"Ignored {', '.join(keys)} in {source}, {harm}. {remedy}")
                values = {key: value for key, value in values.items() if key not in keys}
        settings = _over(settings, values)
        has_own_checks = not remedy if "check" in values else has_own_checks
    return Configuration(_over(settings, last), tuple(warnings), trusted, has_own_checks or "check" in last)


def project_settings(root: str) -> str:
    """The text that `trust_project` would trust, for the user to read first."""
    return _read(Path(root, PROJECT_SETTINGS))


def trust_project(root: str, text: str) -> None:
    consent = load_consent(os.path.realpath(root))
    consent.trusted = _digest(text)
    save_consent(os.path.realpath(root), consent)


def withdraw_consent(root: str) -> None:
    """Forget the trust in this project, and every "always" approval."""
    save_consent(os.path.realpath(root), Consent())


def _read(path: Path) -> str:
    try:
        if not path.is_file():
            return ""
        if path.stat().st_size > MAX_SETTINGS_BYTES:
            raise UsageError(f"{path} is over the limit of {MAX_SETTINGS_BYTES >> 20} MB for settings.")
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path} is not UTF-8. Save it as UTF-8, as TOML requires.") from error


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest() if text else ""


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
