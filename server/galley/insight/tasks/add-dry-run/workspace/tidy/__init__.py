"""Sorts files into folders."""
