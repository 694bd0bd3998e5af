"""Process plumbing: worker processes, ending child processes and tasks, and background imports."""
