"""Runs `scarcity.py` as an ordinary user with a small disk and one inotify watch, in namespaces of its own."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.programs import require, unavailable

# /proc/sys/user belongs to the new user namespace, so the machine's own limit stays as it is.
SET_UP = """
mount -t tmpfs -o size=1m small "$SMALL_DISK" && echo 1 > /proc/sys/user/max_inotify_watches &&
exec unshare --map-user=1000 --map-group=1000 "$@"
"""


def test_a_full_disk_missing_permissions_and_the_inotify_limit(tmp_path):
    (tmp_path / "small").mkdir()

    def run(*command):
        return subprocess.run(
            [require("unshare"), "--map-root-user", "--mount", "sh", "-c", SET_UP, "sh", *command],
            env=os.environ | {"SMALL_DISK": str(tmp_path / "small")},
            capture_output=True,
            text=True,
        )

    if (probe := run("true")).returncode:
        unavailable(f"No user namespace with a disk of its own: {probe.stderr}")
    cases = Path(__file__).with_name("scarcity.py")
    result = run(sys.executable, "-m", "pytest", "-v", f"--basetemp={tmp_path / 'runs'}", str(cases))
    print(result.stdout)
    assert result.returncode == 0, result.stderr
