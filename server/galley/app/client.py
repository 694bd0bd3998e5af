"""One connection to a workspace's application: an editor, a terminal, or one thread of an ACP client."""

import dataclasses
import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from typing import TYPE_CHECKING, Any, get_args

from galley.agent.skills import expand_prompt
from galley.app.configuration import Configuration
from galley.app.items import Choices, Update
from galley.app.questions import plan_answer
from galley.app.review import Review, Shown
from galley.app.screening import without_quoted_secrets
from galley.app.session import Session
from galley.apply.editor import Editor
from galley.errors import UsageError
from galley.events import Event, QuestionAnswered, SettingsChosen, SettingsStored
from galley.model.client import AnthropicModel
from galley.settings import Effort, Permission, Settings
from galley.task import MAX_TASK_CHARACTERS, Task
from galley.workspace.environ import environ

if TYPE_CHECKING:
    from galley.app.app import App

log = logging.getLogger(__name__)

MODELS = ("claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5")


class Client:
    """Sessions are shared between clients. A run has the settings and approvals of the one that started it."""

    def __init__(
        self,
        app: "App",
        configuration: Configuration,
        *,
        editor: Editor | None = None,
        can_ask: bool = True,
        allowed: Collection[Permission] = (),
        stores_choices: bool = False,
    ) -> None:
        """A question waits only while some client `can_ask`. `allowed` approves in advance.

        Without `stores_choices`, a choice is logged with the next run, so that no session is stored without a task.
        """
        self._stores_choices = stores_choices
        self.app = app
        self.configuration = configuration
        self.editor = editor or Editor()
        self.can_ask = can_ask
        self.allowed = allowed
        self.environment = environ()
        self.current: Session | None = None
        """The session that this client used last."""
        self.shown: defaultdict[str, Shown] = defaultdict(Shown)
        """By session: what this client's user has seen of the proposal, and so may apply."""
        self._listeners: list[Callable[[Event, Update | None], None]] = []
        app.clients.append(self)

    @property
    def settings(self) -> Settings:
        return self.configuration.settings

    @property
    def model(self) -> AnthropicModel:
        return self.app.model_for(self.settings)

    def configuration_for(self, session: Session | None) -> Configuration:
        return self.configuration.choosing(session.chosen) if session else self.configuration

    def choices(self, session: Session | None) -> Choices:
        settings = self.configuration_for(session).settings
        known = MODELS if settings.provider == "anthropic" else ()
        models = dict.fromkeys([*known, self.settings.model, self.settings.small_model, settings.model])
        return Choices(
            model=settings.model,
            effort=settings.effort,
            mode=settings.mode,
            models=[*models],
            efforts=[*get_args(Effort)],
        )

    def choose(self, session: Session, values: Mapping[str, Any]) -> None:
        """Set the model, effort, mode or checks for the session's runs, from the next one on."""
        settings = self.configuration_for(session).choosing(values).settings
        session.chosen = {**session.chosen, **values}
        if self._stores_choices:
            session.journal.emit(SettingsStored(chosen=session.chosen))
        session.journal.emit(SettingsChosen(model=settings.model, effort=settings.effort, mode=settings.mode))

    def subscribe(self, listener: Callable[[Event], None]) -> None:
        """`listener` gets every session's events on the event loop, and must be quick."""
        self._listeners.append(lambda event, _: listener(event))

    def follow(self, listener: Callable[[Update], None]) -> None:
        """Like `subscribe`, for the changes to every session's transcript."""
        self._listeners.append(lambda _, update: listener(update) if update else None)

    def notify(self, event: Event, update: Update | None) -> None:
        """Call the listeners. One that fails ends no run, since another client may be following it."""
        for listener in list(self._listeners):
            try:
                listener(event, update)
            except Exception:
                log.exception("Galley could not show an event.")

    def new_session(self) -> Session:
        self.current = self.app.open_session(None)
        return self.current

    def session(self, session_id: str | None = None) -> Session:
        """The session with that id, resumed if need be. By default, the one used last."""
        if session_id is not None:
            self.current = self.app.open_session(session_id)
        if self.current is None:
            raise UsageError("There is no session yet. Run a task first.")
        return self.current

    def latest_session(self) -> Session:
        """The workspace's most recently used session, from this process or an earlier one."""
        if ids := self.app.store.ids():
            return self.session(ids[0])
        raise UsageError("This workspace has no session to continue. Run a task first.")

    def run(self, session: Session, task: Task) -> None:
        """Start a run, or steer the one under way. It returns at once."""
        session.runner.submit(self._prepared(task), self)

    def hold(self, session: Session, task: Task) -> None:
        """Keep a message that no run will take now for the next one, and tell the user so."""
        session.runner.inbox.add(self._prepared(task))
        session.runner.inbox.report_held()

    def _prepared(self, task: Task) -> Task:
        if not task.text.strip():
            raise UsageError("The task is empty. Say what Galley should do.")
        if len(task.text) > MAX_TASK_CHARACTERS:
            raise UsageError(
                f"A task has at most {MAX_TASK_CHARACTERS:,} characters. Put the rest in a file."
            )
        prompt = without_quoted_secrets(expand_prompt(self.app.workspace, task.text), self.app.workspace)
        return dataclasses.replace(task, prompt=prompt)

    def answer(self, session: Session, question: str, answer: str, message: Task | None = None) -> None:
        """Answer a question. For a plan whose run was interrupted, that starts another run.

        If the answer came as a `message`, what is attached to that follows as a message of its own.
        """
        left_over = () if session.runner.busy else session.transcript.waiting
        if not (answer.strip() and any(prompt.question == question for prompt in left_over)):
            session.questions.answer(question, answer)
        else:
            session.journal.emit(QuestionAnswered(id=question, answer=(answer := plan_answer(answer))))
            if answer == "approve":
                self.choose(session, {"mode": "edit"})
                self.run(session, Task("Carry out the plan."))
            elif answer != "reject":
                self.run(session, Task(answer, mode="plan"))
        if message and message.attached(str):
            attached = dataclasses.replace(message, text="This goes with my answer.", mode=None)
            (self.run if session.runner.running else self.hold)(session, attached)

    def review(self, session: Session) -> Review:
        return Review(session, self)

    def close(self) -> None:
        """Disconnect. The runs that it started go on."""
        self.app.clients.remove(self)
