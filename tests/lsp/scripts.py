"""Pieces of scripts that the LSP tests share."""

from galley.scripted.replies import call, reply


def edit(path, old, new):
    return call("edit_file", path=path, edits=[{"old": old, "new": new}])


async def propose(editor, server, *calls, summary="Done."):
    """Run a task that makes these calls, and return the proposal as the editor is shown it."""
    server.add(reply(*calls), summary)
    assert (await editor.run())["outcome"] == "done"
    assert not [result.text for result in server.results if result.is_error]
    return await editor.command("galley.proposal")
