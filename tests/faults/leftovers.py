"""What must not outlive a server."""

import contextlib

import psutil

from galley.workspace.folders import cache_folder
from tests.support.driver import until


def processes_of(root):
    """Those that work in the project or in scratch space, or that name either."""
    places, found = (str(root), str(cache_folder())), []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if any(place in word for word in (process.cwd(), *process.cmdline()) for place in places):
                found.append(process)
    return found


async def assert_no_process(root):
    try:
        await until(lambda: not processes_of(root), 10)
    except TimeoutError:
        raise AssertionError(f"Orphans: {[each.cmdline() for each in processes_of(root)]}") from None


def assert_no_scratch():
    assert not [each for each in (cache_folder() / "sandbox").glob("[0-9a-f]" * 10) if each.is_dir()]
