"""Replaying a log: the files as it recorded them, and its calls through today's tools."""
