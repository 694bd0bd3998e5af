"""A session whose log ends in the middle of its work."""

from galley.scripted.replies import call
from galley.store.sessions import SessionStore


async def test_a_check_that_was_cut_short_is_not_said_to_have_tested_older_content(galley):
    settings = {"check": ["true"], "allowed": ["shell"]}
    project = galley(**settings)
    await project.run(call("write_file", path="a.txt", content="a\n"), "Done.")
    log = SessionStore(str(project.root)).path_of(project.session.id)
    await project.app.close()
    log.write_bytes(log.read_bytes().partition(b'{"type":"check_finished"')[0])
    (resumed := galley(**settings)).client.latest_session()
    proposal = await resumed.review.proposal()
    assert proposal.evidence == "Untested: the check `true` gave no result. Galley stopped during this check."
