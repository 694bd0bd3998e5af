"""Text from the model or a file, fitted to a title or a message."""

from galley.text.display import visible


def one_line(text: str, limit: int | None = 100) -> str:
    """A line break stays visible, since in a command it starts another. An ellipsis says that it was cut."""
    lines = (" ".join(line.split()) for line in visible(text[: limit and 50 * limit]).split("\n"))
    line = " ⏎ ".join(filter(None, lines))
    return line if limit is None or len(line) <= limit else line[: limit - 1] + "…"
