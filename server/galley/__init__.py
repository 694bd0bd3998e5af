"""Galley: a coding agent that works on a draft of the workspace."""

__version__ = "0.1.0"
