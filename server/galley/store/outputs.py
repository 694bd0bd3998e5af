"""A session's long outputs, which `read_file` pages through by names such as `output:3`."""

import re
import threading
from pathlib import Path

from galley.errors import GalleyError
from galley.workspace.folders import make_private

KEPT = 20


class Outputs:
    """They are files beside the log, so a name means the same after a resume. Only the newest are kept."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._lock = threading.Lock()

    def keep(self, text: str) -> str:
        """Store the text, and give its name."""
        try:
            with self._lock:
                numbers = sorted(int(path.name) for path in make_private(self._folder).glob("[0-9]*"))
                number = max(numbers, default=0) + 1
                (self._folder / str(number)).write_bytes(text.encode())
                for old in numbers[: 1 - KEPT]:
                    (self._folder / str(old)).unlink()
        except OSError as error:
            raise GalleyError(f"Cannot store output in {self._folder}: {error.strerror}.") from error
        return f"output:{number}"

    def find(self, name: str) -> Path:
        number = re.fullmatch(r"output:([0-9]{1,9})", name)
        if not (number and (path := self._folder / number[1]).is_file()):
            raise GalleyError(f"There is no {name}. Only the last {KEPT} long outputs are kept.")
        return path
