"""From a path that the model gave to what the view has there."""

import os

from galley.errors import GalleyError
from galley.tools.context import Context
from galley.workspace.listing import list_files

MAX_LINKS = 40
SUGGESTIONS = 3
SUGGESTION_BYTES = 2 << 20


def locate(context: Context, given: str) -> str:
    """The real path for `given`. A final link is followed as the draft has it, which may differ from the disk."""
    view, named = context.files.view, given
    for _ in range(MAX_LINKS):
        try:
            path = context.policy.resolve(named, follow=False)
        except GalleyError as error:
            if named == given:
                raise
            raise GalleyError(f"{given} is a link, and {error}") from error
        may_be_link = path in view.draft.changes or path in view.draft.sources or os.path.islink(path)
        file = view.read(path) if may_be_link else None
        if not (file and file.is_link):
            return path
        named = os.path.join(os.path.dirname(path), file.text)
    raise GalleyError(f"{given} is a link that leads in a circle.")


async def missing(context: Context, path: str) -> GalleyError:
    """The error for a path where the view has nothing, with the names that may have been meant."""
    policy, view = context.policy, context.files.view
    name = policy.display(path)
    entry = view.entry_at(path)
    if entry.destination != path:
        return GalleyError(f"{name} has been moved to {policy.display(entry.destination)}.")
    if entry.rebased.current:
        return GalleyError(f"{name} has been deleted in the draft.")
    overlay = view.overlay()
    listing = await list_files(policy.roots, max_bytes=SUGGESTION_BYTES)
    paths = sorted(each for each in {*listing.paths, *overlay} if overlay.get(each, True))
    near = [policy.display(each) for each in _near(path, paths) if not policy.refusal(each)][:SUGGESTIONS]
    advice = f"Did you mean {' or '.join(near)}?" if near else "Find files with search and a glob."
    return GalleyError(f"{name} does not exist. {advice}")


def _near(path: str, paths: list[str]) -> list[str]:
    from rapidfuzz import fuzz, process  # Only a wrong path needs these.

    wanted = os.path.basename(path).lower()
    names = [each.rpartition(os.sep)[2].lower() for each in paths]
    alike = process.extract(wanted, names, scorer=fuzz.ratio, score_cutoff=75, limit=500)
    ranked = sorted(alike, key=lambda each: -each[1] - 2 * fuzz.ratio(path, paths[each[2]]))
    return [paths[index] for _, _, index in ranked]
