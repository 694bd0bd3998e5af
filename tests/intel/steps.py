"""Scripted steps through the real application."""

from galley.app.project_files import project_files
from galley.events import ToolFinished, ToolStarted
from galley.scripted.replies import call


def edit(path, old, new):
    return call("edit_file", path=path, edits=[{"old": old, "new": new}])


def info(query, **arguments):
    return call("code_info", query=query, **arguments)


def trusted(galley, files, **options):
    """A project whose servers run wherever the tests do: confined if that is possible, and else on trust."""
    project_files(str(galley(files).root))[-1].trust()
    return galley(**options)


async def play(project, *turns):
    """Run these replies, and then finish however often the model is asked to go on. Return the calls' results."""
    earlier = len(project.of(ToolFinished))
    replies = iter(turns)
    project.server.author = lambda request: next(replies, "Done.")
    finished = await project.run()
    assert finished.outcome == "done", finished.reason
    by_id = {each.id: each for each in project.of(ToolFinished)}
    results = [by_id[each.id] for each in project.of(ToolStarted)[earlier:]]
    assert not any("failed with" in each.output for each in results), results
    return results


async def answer(project, turn):
    (result,) = await play(project, turn)
    assert not result.is_error, result.output
    return result.output


async def refusal(project, turn):
    before = project.session.files.committed
    (result,) = await play(project, turn)
    assert result.is_error, result.output
    assert project.session.files.committed.changes == before.changes
    return result.output


async def problems(project):
    return [(each.path, each.line) for each in (await project.review.proposal()).problems]


def all_told(project):
    return "\n".join(project.told(number) for number in range(len(project.server.requests)))
