"""Pure functions, run in another process: there they cannot hold the GIL, and can be stopped."""
