"""Programs that some tests need."""

import os
import shutil

import pytest


def unavailable(reason):
    """A user may lack a program or a kernel feature, but CI must not pass without it."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def require(program):
    return shutil.which(program) or unavailable(f"{program} is not installed")
