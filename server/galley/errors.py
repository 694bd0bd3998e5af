"""Failures that are expected, and so reach a person or the model as a sentence, never as a traceback."""


class GalleyError(Exception):
    """The message names the cause and, where there is one, the next thing to try."""


class UsageError(GalleyError):
    """A wrong argument or setting."""
