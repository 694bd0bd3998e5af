"""Exit statuses. A signal's is 128 plus its number, as in a shell."""

DONE = 0
FAILED = 1
USAGE = 2
LIMIT = 3
CANCELLED = 130
PIPE_CLOSED = 141
