"""An environment in which none of the user's credentials, settings or proxies takes part."""

from collections.abc import MutableMapping
from pathlib import Path

_CREDENTIALS = ("ANTHROPIC_", "CLAUDE_", "AWS_", "GOOGLE_", "GCLOUD_", "CLOUD_ML_", "CLOUDSDK_", "AZURE_")
_SETTINGS = ("XDG_", "OTEL_")
_HOMES = ("HOME", "USERPROFILE", "WIN_PD_OVERRIDE_APPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA")


def isolate(environment: MutableMapping[str, str], home: Path) -> None:
    """Installed language servers are left out too, so that a script plays the same on every machine."""
    for name in list(environment):
        if name.upper().startswith(_CREDENTIALS + _SETTINGS) or name.upper().endswith("_PROXY"):
            del environment[name]
    environment.update(dict.fromkeys(_HOMES, str(home)), NO_PROXY="*", GALLEY_FIND_SERVERS="0")
