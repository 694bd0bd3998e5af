"""Signing in to a hosted MCP server. The tokens are kept in the state folder, which the model cannot read."""

from mcp.client.oauth import FileOAuthStore, OAuthApp, OAuthError, UserAuth, authorize_in_browser

from galley.errors import GalleyError
from galley.mcp.variables import with_variables
from galley.settings import McpServer
from galley.workspace.folders import state_folder


def authorization(server: McpServer) -> UserAuth:
    """What sends and renews the server's token. It never opens a browser, since nobody may be watching a run."""
    store = FileOAuthStore(state_folder() / "mcp", encryption_key=None)
    return OAuthApp("Galley", store=store).auth(with_variables(server.url), user_id="local")


async def sign_in(server: McpServer) -> None:
    auth = authorization(server)
    try:
        await authorize_in_browser(auth)
    except OAuthError as error:
        raise GalleyError(
            f"Could not sign in: {str(error).rstrip('.')}. "
            "If the server gives out tokens, put one in its `headers` setting."
        ) from error


async def sign_out(server: McpServer) -> None:
    await authorization(server).delete_tokens()
