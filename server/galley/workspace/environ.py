"""The environment variables of the work under way.

They are the process's own, unless a terminal that joined this server started the work: then they are its.
"""

import os
from collections.abc import Mapping
from contextvars import ContextVar

OF_CLIENT: ContextVar[Mapping[str, str]] = ContextVar("environment")


def environ() -> Mapping[str, str]:
    return OF_CLIENT.get(os.environ)
