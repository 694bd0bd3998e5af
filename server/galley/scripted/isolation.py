"""An environment in which none of the user's credentials, settings or proxies takes part."""

from collections.abc import MutableMapping
from pathlib import Path

_CREDENTIALS = ("ANTHROPIC_", "CLAUDE_", "AWS_", "GOOGLE_", "GCLOUD_", "CLOUD_ML_", "CLOUDSDK_", "AZURE_")
_HOMES = ("HOME", "USERPROFILE", "WIN_PD_OVERRIDE_APPDATA", "WIN_PD_OVERRIDE_LOCAL_APPDATA")


def isolate(environment: MutableMapping[str, str], home: Path | None) -> None:
    """Without `home` the real one stays, as it must for the sandbox to hide its secrets from a stranger's code.

    Installed language servers are left out too, so that a script plays the same on every machine.
    """
    prefixes = (*_CREDENTIALS, "OTEL_", *(["XDG_"] if home else []))
    for name in list(environment):
        if name.upper().startswith(prefixes) or name.upper().endswith("_PROXY"):
            del environment[name]
    environment.update(
        dict.fromkeys(_HOMES if home else (), str(home)), NO_PROXY="*", GALLEY_FIND_SERVERS="0"
    )
