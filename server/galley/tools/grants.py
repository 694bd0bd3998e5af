"""Asks the user to lift what confinement put in a command's way, and runs the command again."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from galley.events import Emit, Notice
from galley.sandbox.types import Obstacle, Result
from galley.text.display import visible
from galley.tools.context import User

_QUESTION = "Give commands full use of that, and run it again? Secrets in their output are still redacted."


def explanation(result: Result | None) -> str:
    """What the model and the user are told of Galley's own part in a result; empty if it had none."""
    obstacles = result.obstacles if result else ()
    entries = ", ".join(f'"{each.grant}"' for each in obstacles if each.grant)
    advice = [f"Only the user can allow that: when asked, or with `expose = [{entries}]`."] if entries else []
    return " ".join([*(each.text for each in obstacles), *advice])


@dataclass
class Grants:
    """One for a session, so that nothing is asked or announced twice."""

    user: User
    _settled: set[str] = field(default_factory=set)

    def lasting(self) -> tuple[str, ...]:
        """What the user has granted for this session or this project."""
        return tuple(self.user.grants("expose"))

    def open_questions(self, result: Result) -> list[Obstacle]:
        return [each for each in result.obstacles if each.grant and each.grant not in self._settled]

    async def run(
        self,
        line: str,
        attempt: Callable[[tuple[str, ...]], Awaitable[list[Result]]],
        once: set[str],
        emit: Emit,
        before_asking: Callable[[], Awaitable[object]] | None = None,
    ) -> list[Result]:
        """Call `attempt` with all that is granted, until its last result needs nothing that the user will grant.

        What they allow is added to `once`, whose owner decides how long that is.
        """
        while True:
            granted = (*self.lasting(), *once)
            results = await attempt(granted)
            wanted = [each for each in self.open_questions(results[-1]) if each.grant not in granted]
            if not wanted:
                break
            if before_asking:
                await before_asking()
            reasons, entries = " ".join(each.text for each in wanted), [each.grant for each in wanted]
            text = (
                f"This failed, perhaps because of Galley. {visible(reasons)} {_QUESTION}\n\n{visible(line)}"
            )
            if not await self.user.approve("expose", text, entries):
                self._settled.update(entries)
                break
            once.update(entries)
        for each in results[-1].obstacles:
            if not each.grant and each.text not in self._settled:
                self._settled.add(each.text)
                emit(Notice(text=each.text, level="warning"))
        return results
