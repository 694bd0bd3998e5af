"""A task as a front hands it over: the user's words, and what they were looking at."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from galley.changes import File
from galley.events import Block, Problem
from galley.settings import Mode

MAX_TASK_CHARACTERS = 1_000_000
MAX_ATTACHMENTS = 20


@dataclass(frozen=True)
class Selection:
    first_line: int
    """From 1."""
    last_line: int
    text: str = ""
    """Empty for a bare cursor."""


@dataclass(frozen=True)
class Task:
    text: str
    mode: Mode | None = None
    prompt: str = ""
    """What the model is told in place of `text`, where that names a reusable prompt."""
    path: str | None = None
    """The active file."""
    selection: Selection | None = None
    problems: Sequence[Problem] = ()
    attachments: Sequence[str] = ()
    """Files and images in the workspace. `@path` in the text attaches one too."""
    documents: Sequence[tuple[str, str]] = ()
    """The name and the text of each thing that the user attached from outside the workspace."""
    images: Sequence[Block] = ()
    """Image blocks from elsewhere, such as the clipboard."""
    without_instruction: tuple[File, File] | None = None
    """The active file with and without the comment that gave the task. The draft starts by removing it."""

    def attached(self, display: Callable[[str], str]) -> list[str]:
        """What goes along with the text, as the user should see it named."""
        lines = f":{s.first_line}-{s.last_line}" if (s := self.selection) and s.text else ""
        active = [display(self.path) + lines] if self.path else []
        others = [*map(display, self.attachments), *(name for name, _ in self.documents)]
        return [*active, *others, *["image"] * len(self.images)]
