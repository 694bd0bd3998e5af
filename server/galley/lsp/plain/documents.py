"""Galley's three documents, which always show the current session."""

from galley import events
from galley.app.session import Session
from galley.lsp.client import Client
from galley.lsp.plain.document import OwnDocument
from galley.lsp.plain.review import NoReview, ReviewContent
from galley.lsp.plain.sessions import SessionsContent
from galley.lsp.plain.transcript import Transcript, TranscriptContent
from galley.lsp.project import Project

_RUN_EDGES = events.RunStarted | events.RunFinished


class Shelf:
    def __init__(self, client: Client, project: Project) -> None:
        self.review = OwnDocument("review", self._review, client, project)
        self.transcript = OwnDocument("transcript", self._transcript, client, project)
        self.sessions = OwnDocument("sessions", self._sessions, client, project)
        self.all = {document.kind: document for document in (self.review, self.transcript, self.sessions)}
        self._project = project
        self._followed: tuple[Session, Transcript] | None = None
        project.listeners.append(self._observe)

    def at(self, path: str | None) -> OwnDocument | None:
        return next((document for document in self.all.values() if path and document.path == path), None)

    async def refresh_now(self) -> None:
        for document in self.all.values():
            await document.refresh_now()

    def _observe(self, event: events.Event) -> None:
        if self._followed and self._followed[0].id == event.session:
            self._followed[1].add(event)
        if not isinstance(event, events.ProposalChanged | events.ToolOutput):
            self.transcript.refresh()
        if isinstance(event, events.ProposalChanged | _RUN_EDGES):
            self.review.refresh()
        if isinstance(event, _RUN_EDGES):
            self.sessions.refresh()

    async def _review(self) -> ReviewContent | NoReview:
        session = self._project.current
        if session is None:
            return NoReview()
        proposal = await session.review.proposal(shown=False)
        return ReviewContent(session, proposal, has_checks=bool(self._project.require_app().settings.check))

    async def _transcript(self) -> TranscriptContent:
        session = self._project.current
        if session is None:
            return TranscriptContent(None, [])
        if not (self._followed and self._followed[0] is session):
            self._followed = session, Transcript(session.past_events())
        return TranscriptContent(session, self._followed[1].sections())

    async def _sessions(self) -> SessionsContent:
        current = self._project.current
        return SessionsContent(await self._project.require_app().sessions(), current.id if current else None)
