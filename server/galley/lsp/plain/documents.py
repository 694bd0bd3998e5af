"""Galley's own three documents: the review, the transcript and the list of sessions."""

from galley.lsp.peer import Peer
from galley.lsp.plain.document import OwnDocument
from galley.lsp.plain.review import NoReview, ReviewContent
from galley.lsp.plain.sessions import SessionsContent
from galley.lsp.plain.transcript import LineCache, TranscriptContent
from galley.lsp.project import Project


class OwnDocuments:
    def __init__(self, peer: Peer, project: Project) -> None:
        self.review = OwnDocument("review", self._review, peer, project)
        self.transcript = OwnDocument("transcript", self._transcript, peer, project)
        self.sessions = OwnDocument("sessions", self._sessions, peer, project)
        self.all = {document.kind: document for document in (self.review, self.transcript, self.sessions)}
        self._project = project
        self._transcript_lines: LineCache = {}

    def at(self, path: str | None) -> OwnDocument | None:
        return next((document for document in self.all.values() if path and document.path == path), None)

    async def refresh_now(self) -> None:
        for document in self.all.values():
            await document.refresh_now()

    async def _review(self) -> ReviewContent | NoReview:
        session = self._project.current
        if session is None:
            return NoReview()
        review = self._project.require_client().review(session)
        return ReviewContent(review, await review.proposal(shown=False))

    async def _transcript(self) -> TranscriptContent:
        return TranscriptContent(self._project.current, self._transcript_lines)

    async def _sessions(self) -> SessionsContent:
        current = self._project.current
        return SessionsContent(await self._project.require_app().sessions(), current.id if current else None)
