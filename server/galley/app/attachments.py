"""The files that a user names with `--attach`, also from outside the workspace."""

import dataclasses
import os
from collections.abc import Sequence

from galley.app.app import App
from galley.errors import GalleyError, UsageError
from galley.images import image_block
from galley.task import MAX_ATTACHMENTS, Task
from galley.workspace.disk import read_file


def attaching(task: Task, paths: Sequence[str], app: App) -> Task:
    if len(paths) > MAX_ATTACHMENTS:
        raise UsageError(f"A task takes at most {MAX_ATTACHMENTS} attachments.")
    policy, attachments, images, documents = app.workspace.policy, [], [], []
    for given in paths:
        path, name = os.path.realpath(given), policy.display(given)
        try:
            if not os.path.exists(path):
                raise GalleyError("There is no such file.")
            if policy.root_of(path):
                attachments.append(policy.resolve(given))
            elif policy.secrets.covers(path):
                raise GalleyError("It is withheld as a secret.")
            elif (file := read_file(path)) and (image := image_block(name, file)):
                images.append(image)
            elif file and (file.is_text or file.is_pdf):
                documents.append((name, file.text))
            else:
                raise GalleyError("It is outside the workspace, and no UTF-8 text, image or PDF.")
        except GalleyError as error:
            raise UsageError(f"Cannot attach {name}. {error}") from error
    return dataclasses.replace(task, attachments=attachments, images=images, documents=documents)
