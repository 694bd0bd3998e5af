"""The loop, its limits, its context and its prompt."""
