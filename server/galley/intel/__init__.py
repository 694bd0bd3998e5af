"""Symbols and diagnostics on the draft."""
