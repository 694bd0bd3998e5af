"""Stands for the language's own server: it offers one code action, which leaves a file behind when it is run."""

from pathlib import Path

from lsprotocol import types
from pygls.lsp.server import LanguageServer

server = LanguageServer("other", "1")


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION)
def actions(params):
    if params.text_document.uri.endswith(".py"):
        return [types.CodeAction("Tidy up", command=types.Command("Tidy up", "other.tidy", arguments=[]))]
    return []


@server.feature(types.TEXT_DOCUMENT_DID_OPEN)
def opened(params):
    """Log each file's language. Real servers report an error for a file that has none."""
    with Path.home().joinpath("opened").open("a") as log:
        print(params.text_document.language_id, file=log)


@server.command("other.tidy")
def tidy():
    Path("tidied").write_text("")


if __name__ == "__main__":
    server.start_io()
