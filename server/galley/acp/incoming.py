"""What a client sends, in Galley's terms."""

import base64
from collections.abc import Sequence
from typing import Any

from acp import schema

from galley.app.app import App
from galley.changes import File
from galley.errors import GalleyError, UsageError
from galley.events import Block
from galley.images import image_block
from galley.settings import Mode
from galley.task import MAX_ATTACHMENTS, Task
from galley.text.uris import path_named

Content = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)
McpServer = schema.HttpMcpServer | schema.SseMcpServer | schema.AcpMcpServer | schema.McpServerStdio


def task_from(prompt: Sequence[Content], mode: Mode, app: App) -> Task:
    """A prompt as a task. A resource's name stays in the text, since the sentence may refer to it."""
    text, attachments, images, documents = "", [], [], []
    for block in prompt:
        match block:
            case schema.TextContentBlock():
                piece = block.text
            case schema.ImageContentBlock():
                images.append(_image("The image", _decoded("The image", block.data)))
                continue
            case schema.ResourceContentBlock():
                piece = _name(block.uri, app)
                if path := _path(block.uri, app):
                    attachments.append(path)
            case schema.EmbeddedResourceContentBlock():
                piece = _name(block.resource.uri, app)
                if isinstance(block.resource, schema.TextResourceContents):
                    documents.append((piece, block.resource.text))
                elif (file := _decoded(piece, block.resource.blob)).is_pdf:
                    documents.append((piece, file.text))
                else:
                    images.append(_image(piece, file))
            case _:
                raise UsageError("Galley cannot take audio. Send text, images or files.")
        text += piece if not text or text[-1].isspace() or piece[:1].isspace() else f" {piece}"
    if max(len(attachments), len(images), len(documents)) > MAX_ATTACHMENTS:
        raise UsageError(
            f"A message takes at most {MAX_ATTACHMENTS} each of files, images and embedded texts."
        )
    return Task(text, mode=mode, attachments=attachments, images=images, documents=documents)


def mcp_settings(servers: Sequence[McpServer]) -> tuple[dict[str, Any], list[str]]:
    """The `mcp_servers` setting, and a warning for each server that it cannot hold."""
    settings: dict[str, Any] = {}
    warnings = []
    for server in servers:
        if isinstance(server, schema.McpServerStdio):
            environment = {variable.name: variable.value for variable in server.env}
            settings[server.name] = {"command": server.command, "args": server.args, "env": environment}
        elif isinstance(server, schema.HttpMcpServer):
            headers = {header.name: header.value for header in server.headers}
            settings[server.name] = {"url": server.url, "headers": headers}
        else:
            warnings.append(f"Ignored the MCP server {server.name}: Galley speaks only stdio and HTTP.")
    return settings, warnings


def _decoded(name: str, data: str) -> File:
    try:
        return File.from_bytes(base64.b64decode(data))
    except ValueError as error:
        raise UsageError(f"{name} is not valid base64.") from error


def _image(name: str, file: File) -> Block:
    if (image := image_block(name, file)) is None:
        raise UsageError(f"{name} is neither text, a PDF, nor a PNG, JPEG, GIF or WebP image.")
    return image


def _path(uri: str, app: App) -> str | None:
    """The real path that a URI names, or None unless the tools may read it."""
    try:
        path = path_named(uri)
        return app.workspace.policy.resolve(path) if path else None
    except (GalleyError, ValueError, OSError):
        return None


def _name(uri: str, app: App) -> str:
    path = _path(uri, app)
    _, mark, lines = uri.partition("#")
    return app.workspace.policy.display(path) + mark + lines if path else uri
