"""The `/commands` of a conversation, for the terminal and ACP alike.

Each is a function whose docstring is its help, and whose result is what the user reads.
"""

import difflib
import re
from collections.abc import Awaitable, Callable
from typing import NamedTuple

from galley.agent.skills import expand_prompt
from galley.app.app import App
from galley.app.items import Message
from galley.app.review import Review
from galley.errors import GalleyError, UsageError
from galley.text.display import one_line
from galley.text.format import count, dollars, spending, tokens

LISTED_SESSIONS = 15

Handler = Callable[[Review, str], Awaitable[str]]


class Command(NamedTuple):
    help: str
    argument: str = ""
    """A name for what may follow it. It is empty if nothing may."""
    handler: Handler | None = None
    """None where each front has its own way."""


COMMANDS = {
    "review": Command("Go through the draft's hunks"),
    "apply": Command("Apply the draft"),
    "login": Command("Store an API key"),
    "demo": Command("Watch Galley fix a small project, without a key"),
    "quit": Command("Leave, and keep the draft"),
}
TERMINAL_ONLY = ("new", "resume", "login", "demo", "quit")
"""An ACP client has its own controls for these."""


def described(app: App) -> dict[str, str]:
    return dict.fromkeys(app.prompt_names(), "Your own prompt") | {
        name: each.help for name, each in COMMANDS.items()
    }


def parse(app: App, line: str) -> tuple[str, str] | None:
    """A command's name and argument, or None for a task.

    A line that starts with a path or one of the user's prompts is a task. Any other `/word` is an error, so
    that a mistyped command costs nothing.
    """
    if not (match := re.fullmatch(r"\s*/([^\s/]*)(\s.*)?", line, re.DOTALL)):
        return None
    name, argument = match[1], (match[2] or "").strip()
    if name in COMMANDS:
        if argument and not COMMANDS[name].argument:
            raise UsageError(f"/{name} takes nothing after it.")
        return name, argument
    if expand_prompt(app.workspace, line) != line:
        return None
    near = difflib.get_close_matches(name, described(app), n=2, cutoff=0.7)
    advice = (
        f"Did you mean /{' or /'.join(near)}?"
        if near
        else "/help lists them. To send it as a task, start with a word."
    )
    raise UsageError(f"There is no command /{one_line(name, 40)}. {advice}")


async def perform(review: Review, line: str) -> str | None:
    if (parsed := parse(review.client.app, line)) is None:
        return None
    handler = COMMANDS[parsed[0]].handler
    assert handler, "The front takes the others."
    return await handler(review, parsed[1])


def _command(argument: str = "") -> Callable[[Handler], Handler]:
    def register(handler: Handler) -> Handler:
        COMMANDS[handler.__name__.strip("_")] = Command(
            (handler.__doc__ or "").rstrip("."), argument, handler
        )
        return handler

    return register


@_command("REASON")
async def _discard(review: Review, reason: str) -> str:
    """Discard the draft, and tell the agent why."""
    require_draft(review)
    review.discard(None, reason)
    return "Discarded the draft."


@_command()
async def _undiscard(review: Review, _: str) -> str:
    """Bring back what was discarded last."""
    review.undo_discard()
    return "It is back in the draft."


@_command()
async def _revert(review: Review, _: str) -> str:
    """Take back the last apply."""
    return (await review.revert()).message


@_command("COMMAND")
async def _check(review: Review, command: str) -> str:
    """Run the checks, or make COMMAND this session's check."""
    if command:
        review.client.choose(review.session, {"check": [command]})
        if not review.hunks(None):
            return f"Each draft of this session is now checked with: {command}"
    require_draft(review)
    review.check()
    return ""


@_command("NAME")
async def _model(review: Review, name: str) -> str:
    """Show or choose the model, by its name or a part of it."""
    models = review.client.choices(review.session).models
    matches = [model for model in models if name in model]
    if name:
        review.client.choose(review.session, {"model": matches[0] if len(matches) == 1 else name})
    return _choice("Model", review.settings.model, [] if name else models)


@_command("LEVEL")
async def _effort(review: Review, level: str) -> str:
    """Show or choose how hard the model thinks."""
    if level:
        review.client.choose(review.session, {"effort": None if level == "default" else level})
    levels = ["default", *review.client.choices(review.session).efforts]
    return _choice("Effort", review.settings.effort or "default", [] if level else levels)


@_command("MODE")
async def _mode(review: Review, mode: str) -> str:
    """Show or choose the mode: edit, plan or ask."""
    if mode:
        review.client.choose(review.session, {"mode": mode})
    return _choice("Mode", review.settings.mode, [] if mode else ["edit", "plan", "ask"])


@_command("NUMBER")
async def _rewind(review: Review, number: str) -> str:
    """List the tasks, or go back to before one."""
    items = review.session.transcript.items.values()
    if not (tasks := [item for item in items if isinstance(item, Message) and item.starts_run]):
        raise GalleyError("This session has no task to go back to.")
    if not number:
        return _numbered([task.text for task in tasks], "/rewind NUMBER goes back to just before that task.")
    task = tasks[_index(number, len(tasks))]
    review.session.rewind(task.run)
    return f"Went back to before “{one_line(task.text, 60)}”. No file has changed."


@_command()
async def _compact(review: Review, _: str) -> str:
    """Summarise the conversation, to make room."""
    review.session.runner.compact(review.client)
    return ""


@_command()
async def _context(review: Review, _: str) -> str:
    """Show how full the model's context is."""
    state = review.session.transcript.state
    if not (state.context_tokens and state.context_window):
        return "The context is empty."
    share = f"{state.context_tokens / state.context_window:.0%}"
    return f"{tokens(state.context_tokens)} of {tokens(state.context_window)} tokens ({share}). /compact makes room."


@_command()
async def _cost(review: Review, _: str) -> str:
    """Show what this session has cost."""
    state = review.session.transcript.state
    last = f"\nIts latest run: {spending(state.usage)}" if state.usage.tokens else ""
    return f"This session: {dollars(state.cost)}{last}"


@_command("NUMBER")
async def _jobs(review: Review, number: str) -> str:
    """List the running jobs with their links, or stop one."""
    if number:
        await review.session.jobs.stop(number.removeprefix("stop").strip())
        return ""
    lines = [
        f"{job.id}. {' at '.join([one_line(job.command, 60), *job.urls])}"
        for job in review.session.transcript.state.jobs
    ]
    return "\n".join([*lines, "/jobs NUMBER stops that one."]) if lines else "No job is running."


@_command()
async def _new(review: Review, _: str) -> str:
    """Start a new session, with the same model, mode and checks."""
    _require_idle(review)
    review.client.choose(review.client.new_session(), review.session.chosen)
    return ""


@_command("NUMBER")
async def _resume(review: Review, which: str) -> str:
    """List this folder's sessions, or go on with one."""
    sessions = (await review.client.app.sessions())[:LISTED_SESSIONS]
    if not sessions:
        raise GalleyError("This folder has no sessions yet.")
    if not which:
        titles = [
            f"({count(each.files, 'file')} pending) " * bool(each.files) + each.title for each in sessions
        ]
        return _numbered(titles, "/resume NUMBER goes on with one.")
    _require_idle(review)
    review.client.session(sessions[_index(which, len(sessions))].session if which.isdigit() else which)
    return ""


@_command()
async def _help(review: Review, _: str) -> str:
    """List the commands."""
    return listing(review.client.app)


def listing(app: App, without: tuple[str, ...] = ()) -> str:
    usages = {
        name: f"/{name} {COMMANDS[name].argument if name in COMMANDS else ''}" for name in described(app)
    }
    return "\n".join(
        f"{usages[name]:<17} {text}" for name, text in sorted(described(app).items()) if name not in without
    )


def _choice(name: str, current: str, options: list[str]) -> str:
    others = [option for option in options if option != current]
    return f"{name}: {current}" + (f"\nOthers: {', '.join(others)}" if others else "")


def _numbered(texts: list[str], advice: str) -> str:
    return "\n".join(
        [*(f"{number:>2}. {one_line(text, 70)}" for number, text in enumerate(texts, 1)), advice]
    )


def _index(number: str, length: int) -> int:
    if number not in map(str, range(1, length + 1)):
        raise UsageError(f"Give a number from 1 to {length}.")
    return int(number) - 1


def require_draft(review: Review) -> None:
    if not review.hunks(None):
        raise UsageError("The draft is empty.")


def _require_idle(review: Review) -> None:
    if review.session.runner.busy:
        raise GalleyError("Stop the work under way first.")
