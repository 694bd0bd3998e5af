"""Writing accepted hunks into the user's files, and reverting them."""
