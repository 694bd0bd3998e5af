"""The environment variables that reach an MCP server, or fill in its settings."""

import re
from collections.abc import Mapping

from galley.errors import GalleyError
from galley.workspace.environ import environ

_VARIABLE = r"\$\{(\w+)(?::-([^}]*))?\}"
_NETWORK = (
    r"(?i)(https?|all|no)_proxy|ssl_cert_(file|dir)|(requests|curl)_ca_bundle"
    r"|node_(extra_ca_certs|use_env_proxy|use_system_ca)"
)


def network_variables() -> dict[str, str]:
    """The user's proxies and certificates. Behind a proxy, a server cannot even be downloaded without them."""
    return {name: value for name, value in environ().items() if re.fullmatch(_NETWORK, name)}


def expanded(values: Mapping[str, str]) -> dict[str, str]:
    return {name: with_variables(value) for name, value in values.items()}


def with_variables(text: str, *, required: bool = True) -> str:
    """`${NAME}` and `${NAME:-default}` filled in. Unless `required`, an unset one stays, as for a shell to fill."""

    def variable(match: re.Match[str]) -> str:
        if match[1].upper().startswith("ANTHROPIC_"):
            raise GalleyError(f"Its settings use {match[0]}, but Galley's own variables are never passed on.")
        if (value := environ().get(match[1], match[2])) is None and required:
            raise GalleyError(f"Its settings use {match[0]}, which is not set.")
        return match[0] if value is None else value

    return re.sub(_VARIABLE, variable, text)
