"""The `galley` command as a user meets it: in this process for speed, or in a real one on a pseudo-terminal."""

import contextlib
import os
import re
import select
import subprocess
import sys
import time
from typing import NamedTuple

from galley.cli.main import main
from tests.editors.plain.terminal import Terminal
from tests.support.programs import require

GALLEY = [sys.executable, "-m", "galley"]
# Only a controlling terminal turns Ctrl-C into a signal.
LOG_IN = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


class Outcome(NamedTuple):
    status: int
    out: bytes
    err: str


def run_galley(capfdbinary, *words):
    capfdbinary.readouterr()
    try:
        status = main(words)
    except SystemExit as stop:
        status = stop.code
    out, err = capfdbinary.readouterr()
    return Outcome(status, out, err.decode())


def git(folder, *words, given=None):
    done = subprocess.run([require("git"), *words], cwd=folder, input=given, capture_output=True)
    assert done.returncode == 0, done.stderr.decode(errors="replace")
    return done.stdout


class PseudoTerminal:
    """80 columns wide. `raw` is all that was written, and `expect` reads on from its last match."""

    def __init__(self, words, folder, term="xterm"):
        import pty
        import termios

        self._master, slave = pty.openpty()
        termios.tcsetwinsize(slave, (40, 80))
        self._modes = termios.tcgetattr(slave)
        self.raw = b""
        self._position = 0
        environment = {**os.environ, "TERM": term, "NO_COLOR": "", "PYTHONUTF8": "1"}
        self.process = subprocess.Popen(
            [sys.executable, "-c", LOG_IN, *GALLEY, *words],
            cwd=folder,
            stdin=slave,
            stdout=slave,
            stderr=slave,
            env=environment,
        )
        os.close(slave)

    @property
    def text(self):
        return re.sub(r"\x1b\[[0-9;?]*[ ]?[A-Za-z]|\r", "", self.raw.decode(errors="ignore"))

    def expect(self, *phrases):
        for phrase in phrases:
            deadline = time.monotonic() + 60
            while (found := self.text.find(phrase, self._position)) < 0:
                assert self._read(deadline), f"{phrase!r} did not appear in:\n{self.text}"
            self._position = found + len(phrase)

    def press(self, keys):
        os.write(self._master, keys.encode())

    def answer(self, prompt, line):
        self.expect(prompt)
        self.press(f"{line}\r")

    def finish(self):
        """The exit status, once it is clear that the terminal was left as it was found."""
        import termios

        deadline = time.monotonic() + 60
        while self._read(deadline):
            pass
        status = self.process.wait(5)
        assert termios.tcgetattr(self._master) == self._modes
        assert "Traceback" not in self.text.replace("│ Traceback", ""), self.text
        return status

    def close(self):
        self.process.kill()
        self.process.wait()
        os.close(self._master)

    def _read(self, deadline):
        data = b""
        if select.select([self._master], [], [], max(0, deadline - time.monotonic()))[0]:
            with contextlib.suppress(OSError):
                data = os.read(self._master, 65536)
        self.raw += data
        return bool(data)


class Pane(Terminal):
    """A conversation in tmux. The pane stays after Galley has ended, so that its last words can be read."""

    def start(self, *words, columns=80, **variables):
        variables = {"LC_ALL": "C.UTF-8", "NO_COLOR": "", "VISUAL": ""} | variables
        command = ["env", *(f"{name}={value}" for name, value in variables.items()), *GALLEY, *words]
        wrapped = ["sh", "-c", 'trap : INT; "$@"; echo "status $?"; exec cat', "sh", *command]
        self.tmux("new-session", "-d", "-x", columns, "-y", "40", "-c", self.root, *wrapped)
        self.tmux("set-option", "-s", "escape-time", "0")
        self.sees(" · (edit|plan|ask)")
        return self

    def history(self, *, colours=False):
        return self.tmux("capture-pane", "-p", "-S", "-", *["-e"] * colours)

    def say(self, line):
        self.write(f"{line}\r")

    def shows(self, *parts):
        """Wait until the scrollback has these, in order."""
        self.until(lambda: re.search(".*".join(map(re.escape, parts)), self.history(), re.DOTALL), parts)

    def press(self, after, key):
        """Press a key of the review, once the last hunk that it has shown holds `after`."""
        self.until(lambda: after in (last := self.history().rpartition("──")[2]) and "? help" in last, after)
        self.keys(key)

    def rang(self):
        return self.tmux("display-message", "-p", "#{window_bell_flag}").strip() == "1"

    def leave(self):
        self.keys("C-d")
        status = int(self.sees(r"^status (\d+)")[1])
        assert "Traceback" not in self.history()
        return status
