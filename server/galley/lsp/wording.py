"""Text from the model or a file, fitted to a title or a message."""

from galley.text.display import visible


def one_line(text: str, limit: int = 100) -> str:
    """An ellipsis says that it was cut."""
    line = visible(" ".join(text.split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"
