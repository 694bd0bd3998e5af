"""Commands on a snapshot of the draft."""
