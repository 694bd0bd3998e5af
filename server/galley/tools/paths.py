"""Resolving a path that the model gave, and explaining one that does not exist."""

import asyncio
import contextlib
import os
import unicodedata
from collections.abc import Iterable
from itertools import chain, islice

from rapidfuzz.distance import Indel

from galley.draft.view import View
from galley.errors import GalleyError
from galley.tools.context import Context
from galley.workspace.listing import list_files

MAX_LINKS = 40
_PUNCTUATION = str.maketrans("‘’ʼ“”‐‑‒–—−", "'''\"\"------")
SUGGESTIONS = 3
SUGGESTION_BYTES = 2 << 20


def resolve(context: Context, given: str) -> str:
    """The real path for `given`, spelled as the draft has it. A final link is the file itself."""
    path = context.policy.resolve(given, follow=False)
    spelled = context.files.view.spelled(_look_alike(context.files.view, path))
    return path if spelled == path else context.policy.resolve(spelled, follow=False)


def _look_alike(view: View, path: str) -> str:
    """The one existing path that looks just like `path`, if that is missing. Else `path` itself.

    A model types a plain space where a screenshot's name has a narrow one, and é as one character or as two.
    """
    folder, name = os.path.split(path)
    if not view.workspace.policy.root_of(folder) or os.path.lexists(path) or path in view.draft.changes:
        return path
    folder = _look_alike(view, folder)
    drafted = (
        each for each in (*view.draft.changes, *view.draft.sources) if each.startswith(folder + os.sep)
    )
    names = {each[len(folder) + 1 :].partition(os.sep)[0] for each in drafted}
    with contextlib.suppress(OSError):
        names.update(os.listdir(folder))
    alike = [each for each in names if not (each + name).isascii() and _skeleton(each) == _skeleton(name)]
    if name not in names and len(alike) > 1:
        raise GalleyError(
            f"Several names look like {name}: {', '.join(map(ascii, sorted(alike)))}. Give one exactly."
        )
    return os.path.join(folder, alike[0] if alike and name not in names else name)


def _skeleton(name: str) -> str:
    spaced = (" " if each.isspace() else each for each in name if unicodedata.category(each) != "Cf")
    return unicodedata.normalize("NFC", "".join(spaced)).translate(_PUNCTUATION)


def locate(context: Context, given: str) -> str:
    """The real path for `given`. A final link is followed as the draft has it, which may differ from the disk."""
    view, named = context.files.view, given
    for _ in range(MAX_LINKS):
        try:
            path = resolve(context, named)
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
    paths = (each for each in chain(listing.paths, overlay) if overlay.get(each, True))
    ranked = await asyncio.to_thread(_near, path, paths)
    near = [*islice((policy.display(each) for each in ranked if not policy.refusal(each)), SUGGESTIONS)]
    advice = f"Did you mean {' or '.join(near)}?" if near else "Find files with search and a glob."
    return GalleyError(f"{name} does not exist. {advice}")


def _near(path: str, paths: Iterable[str]) -> list[str]:
    """The paths whose file name is similar to that of `path`, best first. A similar folder raises the score."""
    wanted = os.path.basename(path).lower()
    scores = {}
    for each in paths:
        if score := Indel.normalized_similarity(
            wanted, each.rpartition(os.sep)[2].lower(), score_cutoff=0.75
        ):
            scores[each] = score + 2 * Indel.normalized_similarity(path, each)
    return sorted(scores, key=lambda each: (-scores[each], each))
