"""Running the checks on a draft, and what their results say about it."""
