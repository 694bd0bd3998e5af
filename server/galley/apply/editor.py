"""The editor as an apply sees it. Each front that has one supplies it."""

from collections.abc import Sequence

from galley.changes import FileUpdate


class Editor:
    """This base class stands for having no editor: it carries nothing, so everything is written to disk."""

    sends_whole_texts = False
    """Otherwise it sends positions, which land on the wrong lines if a closed file has changed meanwhile."""

    async def fetch(self, path: str | None) -> None:
        """For an editor that must be asked for its buffers: fetch this file's, or else all that matter."""

    def carries(self, update: FileUpdate) -> bool:
        """Whether it can safely make this change, the mode aside. Otherwise Galley writes it to disk.

        It raises GalleyError where neither way is safe, and then nothing is applied.
        """
        return False

    async def apply(self, updates: Sequence[FileUpdate]) -> Sequence[str]:
        """Send them as one edit, and return what else the user should know. Raise GalleyError if it is declined.

        Returning proves nothing: only what the workspace then shows counts as applied.
        """
        return []

    async def save(self, paths: Sequence[str], *, formats: bool) -> Sequence[str]:
        """Save these files, which had no unsaved changes before. Return those that stay unsaved.

        Without `formats`, it should run no formatter, so that a revert restores a file exactly.
        """
        return []
