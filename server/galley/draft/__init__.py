"""A session's pending changes, and how they lie over the workspace."""
