"""A script that runs an MCP server, and ends its whole process group once the server or Galley is gone.

The `mcp` library leaves a server's children behind when the server exits by itself, and can do nothing when
Galley is killed. It starts this script as the leader of a new group. Arguments: Galley's pid, then the command.
"""

import os
import signal
import subprocess
import sys
import threading

POLL_SECONDS = 0.5

if sys.platform != "win32":

    def main(galley: int, command: list[str]) -> None:
        # A handler, unlike SIG_IGN, is not inherited: the server still gets its chance to end well.
        signal.signal(signal.SIGTERM, lambda *_: None)
        try:
            server = subprocess.Popen(command)
        except OSError as error:
            sys.exit(f"Cannot run {command[0]}: {error.strerror}.")
        # The pipes must close when the server closes them.
        os.close(0)
        os.close(1)
        waiting = threading.Thread(target=server.wait)
        waiting.start()
        while waiting.is_alive() and os.getppid() == galley:
            waiting.join(POLL_SECONDS)
        os.killpg(os.getpid(), signal.SIGTERM)
        waiting.join(2 * POLL_SECONDS)
        os.killpg(os.getpid(), signal.SIGKILL)

    if __name__ == "__main__":
        main(int(sys.argv[1]), sys.argv[2:])
