"""Failures that are expected, and so reach a person or the model as a sentence, never as a traceback."""


class GalleyError(Exception):
    """The message names the cause and, where there is one, the next thing to try."""


class UsageError(GalleyError):
    """A wrong argument or setting."""


def what_is_invalid(error: Exception) -> str:
    """A validation error of msgspec's, with the field named as the user wrote it."""
    return str(error).replace("`$.", "`")
