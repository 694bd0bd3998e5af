"""The `finish` tool. It only takes the model's report: the loop acts on it once the reply's other calls are done."""

from typing import Annotated

from msgspec import Meta

from galley.events import Reported
from galley.tools.context import Context
from galley.tools.registry import Output, tool

_Commands = Annotated[tuple[str, ...], Meta(max_length=10)]


@tool("Finish", concurrent=True)
async def finish(context: Context, report: str, check: _Commands = (), setup: _Commands = ()) -> Output:
    """End with a short report of what changed and what is left. `check` commands then run and you hear only of
    failures, so claim no result. `setup`: installs that the user needs."""
    check, setup = (tuple(dict.fromkeys(filter(None, map(str.strip, each)))) for each in (check, setup))
    return Output("Noted.", report=Reported(text=report, check=list(check), setup=list(setup)))
