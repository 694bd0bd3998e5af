"""Members and their loans."""
