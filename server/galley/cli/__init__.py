"""The terminal front, and the entry point of the others."""
