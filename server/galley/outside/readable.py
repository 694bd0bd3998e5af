"""From a response's bytes to text, as a program: JSON arguments on a line and then the bytes in, the text out.

A few kilobytes of odd markup can keep a parser busy for hours, and only a process can be stopped.
"""

import faulthandler
import json
import sys

from galley.text.display import well_formed


def main() -> None:
    kind, charset, url, seconds = json.loads(sys.stdin.buffer.readline())
    # This ends it even if Galley was killed meanwhile.
    faulthandler.dump_traceback_later(seconds, exit=True)
    data = sys.stdin.buffer.read()
    if kind in ("text/html", "application/xhtml+xml"):
        from galley.outside.markdown import markdown

        text = markdown(data, charset, url)
    else:
        text = data.decode(charset or "utf-8", "replace").removeprefix("\ufeff")
    sys.stdout.buffer.write(well_formed(text).encode())


if __name__ == "__main__":
    main()
