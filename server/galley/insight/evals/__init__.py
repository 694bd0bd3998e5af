"""`galley eval`: tasks, attempts at them, and their results."""
