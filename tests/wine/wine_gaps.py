"""Hides from Windows CPython what Debian's Wine 8 lacks. It is loaded at the start of every Python there."""

import _winapi
import os
import socket
import sys

# Wine aborts in VariantToString and CopyFile2, and refuses these socket options.
sys.modules["_wmi"] = None
del _winapi.CopyFile2
for name in ("TCP_KEEPIDLE", "TCP_KEEPINTVL", "TCP_KEEPCNT"):
    vars(socket).pop(name, None)


def _refuse_link(*arguments, **options):
    """Wine reports success and makes no link. Windows refuses most users like this."""
    raise OSError(0, "A required privilege is not held by the client", None, 1314)


os.symlink = _refuse_link
