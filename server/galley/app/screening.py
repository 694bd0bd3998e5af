"""The redaction step. The journal puts every event through it before the history, the log or a front sees that."""

import re

from galley import events
from galley.workspace.known_secrets import values_in_file
from galley.workspace.workspace import Workspace

_HUNK = re.compile(r"^@@ .*(?:\n[ +\\-].*)+", re.MULTILINE)


def screen(event: events.Event, workspace: Workspace) -> None:
    """Hide the secrets in whatever the event has from files, commands or servers. It changes the event.

    The model's history is made of tool results, added messages and its own replies, so nothing else reaches it.
    What the user typed is theirs to send. What must stay exact, such as a draft, is redacted by the log itself.
    """
    redactor = workspace.redactor
    match event:
        case events.FileSeen() if event.file:
            redactor.add(values_in_file(event.path, event.file.text, workspace.policy))
        case events.ToolFinished(name="ask_user") | events.MessageAdded(kind="task"):
            pass
        case events.ToolFinished() | events.CheckFinished() | events.SetupFinished():
            event.output = redactor.redact(event.output)
        case events.MessageAdded():
            event.content = redactor.redact_json(event.content)
        case events.Notice():
            event.text = redactor.redact(event.text)


def without_quoted_secrets(task: str, workspace: Workspace) -> str:
    """A task with the hunks in it redacted. A comment on a hunk quotes lines that the user did not type."""
    return _HUNK.sub(lambda hunk: workspace.redactor.redact(hunk[0]), task)
