"""No confinement: the program runs as the user, and only its processes are tracked."""

from collections.abc import Callable
from dataclasses import replace

from galley.process.reaper import Reaper
from galley.sandbox.confine.policy import Policy
from galley.sandbox.process import Process
from galley.sandbox.types import Launch


class Unconfined:
    def confine(self, launch: Launch, policy: Policy) -> Launch:
        return launch

    async def run(
        self, launch: Launch, seconds: float, on_data: Callable[[bytes], None], *, keep_daemons: bool = False
    ) -> int | None:
        """`keep_daemons` spares those of a command that ends by itself, such as git's garbage collector."""
        process, code = Process(on_data), None
        with Reaper() as reaper:
            leader = await process.start(replace(launch, env=launch.env | reaper.variables))
            try:
                reaper.follow(leader)
                code = await process.wait(seconds)
                return code
            finally:
                try:
                    if code is None:
                        # This gives git the time to remove its locks.
                        await process.kill(gently=True)
                finally:
                    reaper.kill(daemons=code is None or not keep_daemons)
                    await process.close()
