"""The private loopback that a session's jobs and commands share under bubblewrap."""

import subprocess

from galley.errors import GalleyError
from galley.workspace.programs import find_program

_ISOLATION = ("--unshare-user", "--unshare-net", "--ro-bind", "/", "/", "--chdir", "/")


class Namespace:
    """A network namespace. One idle process keeps it alive, and ends with its input, however Galley does."""

    def __init__(self) -> None:
        """It blocks until the namespace is ready."""
        if not find_program("nsenter"):
            raise GalleyError("Jobs need `nsenter`, from the package `util-linux`. Tell the user.")
        self._holder = subprocess.Popen(
            [find_program("bwrap") or "bwrap", *_ISOLATION, "/bin/sh", "-c", "echo $$; read line"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env={},
            start_new_session=True,
        )
        assert self._holder.stdout
        self.pid = int(self._holder.stdout.readline() or 0)
        if not self.pid:
            self.close()
            raise GalleyError("The private network for jobs could not be made.")

    def close(self) -> None:
        self._holder.communicate()
