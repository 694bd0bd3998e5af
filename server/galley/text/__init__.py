"""Pure functions on text: lines, positions, matching, diff and merge."""
