"""Each model's limits and options: guessed from its name, told by the Models API, or learnt from a refusal."""

import contextlib
import hashlib
import re
from typing import Any, get_args

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from galley.model.types import EAGER, Traits
from galley.settings import Effort, Settings
from galley.workspace.folders import cache_folder, make_private

REMEMBERED = 32
RECENT_MODEL = r"claude-[a-z]+-(4[-.][6-9](?!\d)|[5-9])"
"""Claude 4.6 and later, which all have the same limits and think adaptively."""
EFFORTS = get_args(Effort)


def provider_name(provider: str, model: str) -> str:
    """The model's name at this provider. Bedrock knows Anthropic's plain names only under a prefix."""
    return f"global.anthropic.{model}" if provider == "bedrock" and model.startswith("claude-") else model


class _Description(Struct):
    """The Models API's answer. A gateway may leave out any field."""

    max_input_tokens: int | None = None
    max_tokens: int | None = None
    capabilities: dict[str, Any] | None = None

    def supports(self, *path: str) -> bool:
        found: object = self.capabilities
        for key in (*path, "supported"):
            found = found.get(key) if isinstance(found, dict) else None
        return found is True


class Catalog:
    """What is known of each model. Only the Models API's answers are stored, since a local server may change."""

    def __init__(self, settings: Settings, address: str | None) -> None:
        self._window = settings.context_window
        self._max_output = settings.max_reply_tokens
        self._endpoint = f"{settings.provider} {address or ''}"
        self._file = cache_folder() / "models-1.json"
        self._known: dict[str, Traits] = {}
        self._refused: dict[str, dict[str, Any]] = {}
        self._ceilings: dict[str, int] = {}

    def traits(self, model: str) -> Traits:
        """The model's limits and options for the next request."""
        traits = self._told(model)
        window = self._window or traits.context_window
        window = min(window, self._ceilings.get(model, window))
        max_output = self._max_output or max(1, min(traits.max_output, window // 4))
        refused = self._refused.get(model, {})
        max_output = min(max_output, refused.get("max_output", max_output))
        return replace(replace(traits, **refused), context_window=window, max_output=max_output)

    def describe(self, model: str, answer: object) -> None:
        """Take in the Models API's answer."""
        try:
            description = msgspec.convert(answer, _Description)
        except msgspec.ValidationError:
            return
        before = self._told(model)
        traits = replace(
            before,
            context_window=description.max_input_tokens or before.context_window,
            max_output=description.max_tokens or before.max_output,
        )
        if description.capabilities:
            efforts = tuple(each for each in EFFORTS if description.supports("effort", each))
            adaptive = description.supports("thinking", "types", "adaptive")
            traits = replace(traits, adaptive=adaptive, efforts=efforts)
        if traits != before:
            self._known[model] = traits
            self._remember(model, traits)

    def overflowed(self, model: str, window: int) -> None:
        self._ceilings[model] = window

    def drop_refused_option(self, model: str, sent: Traits, complaint: str) -> bool:
        """Stop asking for what a 400 complains of. False if it is about nothing that can be left out."""
        most = re.search(r"max_tokens: \d+ > (\d+)", complaint)
        change: dict[str, Any]
        if most and 0 < int(most[1]) < sent.max_output:
            change = {"max_output": int(most[1])}
        elif sent.eager and EAGER in complaint:
            change = {"eager": False}
        elif sent.long_cache and re.search(r"\bttl\b", complaint):
            change = {"long_cache": False}
        elif sent.efforts and re.search("effort|output_config", complaint):
            change = {"efforts": ()}
        elif sent.adaptive and re.search("adaptive|thinking", complaint) and "messages." not in complaint:
            change = {"adaptive": False}
        else:
            return False
        self._refused.setdefault(model, {}).update(change)
        return True

    def _told(self, model: str) -> Traits:
        if model not in self._known:
            guess = Traits(1_000_000, 128_000, True, EFFORTS) if re.search(RECENT_MODEL, model) else Traits()
            self._known[model] = self._stored().get(self._key(model), guess)
        return self._known[model]

    def _key(self, model: str) -> str:
        """The model's key in the cache file. It is a digest, since an address may hold a password."""
        return hashlib.sha256(ascii((self._endpoint, model)).encode()).hexdigest()

    def _stored(self) -> dict[str, Traits]:
        try:
            return msgspec.json.decode(self._file.read_bytes(), type=dict[str, Traits])
        except (OSError, ValueError, msgspec.DecodeError):
            return {}

    def _remember(self, model: str, traits: Traits) -> None:
        entries = [*self._stored().items(), (self._key(model), traits)]
        # A cache that is torn or cannot be written only means guessing again.
        with contextlib.suppress(OSError):
            make_private(self._file.parent)
            self._file.write_bytes(msgspec.json.encode(dict(entries[-REMEMBERED:])))
