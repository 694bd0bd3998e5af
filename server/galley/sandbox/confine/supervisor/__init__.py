"""The small program that starts a command under Landlock and seccomp, and stays beside it as its parent.

It starts anew for each command, so it imports little, and nothing from the rest of Galley.
"""

VARIABLE_PREFIX = "GALLEY_CONFINED_"
FAILURE_STATUS = 126
"""As a shell gives for a program that it cannot start."""
