"""Telling the user that something waits for them, without taking the focus from a user who is typing."""

from lsprotocol import types as lsp

from galley.app.session import Session
from galley.events import Question
from galley.lsp.client import Client
from galley.lsp.offers import SOURCE
from galley.lsp.plain.questions import gist
from galley.text.display import visible


class Attention:
    """A message is gone at the next key, so each matter also stays as a diagnostic where the user last was."""

    def __init__(self, client: Client) -> None:
        self._client = client
        document = client.documents.last_opened()
        self._place = (document.uri, document.changed_line) if document else None
        self._marked: str | None = None
        self._matters: dict[str, tuple[str, lsp.DiagnosticSeverity]] = {}

    def user_is_at(self, uri: str, line: int) -> None:
        moved = self._place is None or self._place[0] != uri
        self._place = uri, line
        if moved and self._matters:
            self._publish()

    def raise_matter(self, key: str, text: str) -> None:
        self._client.connection.show(text)
        self._matters[key] = text, lsp.DiagnosticSeverity.Information
        self._publish()

    def ask(self, session: Session, question: Question) -> None:
        text = visible(f"Galley asks: {question.text}")
        self._matters[question.id] = f"{text}\nAnswer with a code action.", lsp.DiagnosticSeverity.Warning
        self._publish()
        if self._client.habits.dialogs and question.options:
            self._client.connection.spawn(self._dialog(session, question, text))
        else:
            message = f"Galley asks (answer with a code action): {gist(question, 200)}"
            self._client.connection.show(message, lsp.MessageType.Warning)

    def settle(self, key: str) -> None:
        if self._matters.pop(key, None):
            self._publish()

    async def _dialog(self, session: Session, question: Question, text: str) -> None:
        options = {visible(option): option for option in question.options}
        params = lsp.ShowMessageRequestParams(
            type=lsp.MessageType.Warning,
            message=text,
            actions=[lsp.MessageActionItem(title) for title in options],
        )
        chosen = await self._client.connection.try_request(lsp.WINDOW_SHOW_MESSAGE_REQUEST, params, None)
        # A dismissed dialog is no answer: the code actions remain.
        if chosen and chosen.get("title") in options and question in session.questions.waiting:
            session.questions.answer(question.id, options[chosen["title"]])

    def _publish(self) -> None:
        uri, line = self._place if self._place and self._matters else (None, 0)
        if self._marked and self._marked != uri:
            self._send(self._marked, [])
        self._marked = uri
        if uri:
            at = lsp.Range(lsp.Position(line, 0), lsp.Position(line, 0))
            matters = self._matters.values()
            self._send(
                uri,
                [
                    lsp.Diagnostic(range=at, message=text, severity=level, source=SOURCE)
                    for text, level in matters
                ],
            )

    def _send(self, uri: str, diagnostics: list[lsp.Diagnostic]) -> None:
        params = lsp.PublishDiagnosticsParams(uri=uri, diagnostics=diagnostics)
        self._client.connection.notify(lsp.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS, params)
