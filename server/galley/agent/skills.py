"""SKILL.md folders and reusable prompts, from the disk. The user's own come before a project's."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from galley.errors import GalleyError
from galley.task import MAX_TASK_CHARACTERS
from galley.text.display import well_formed
from galley.text.front_matter import Markdown, split_header
from galley.workspace.disk import read_file
from galley.workspace.folders import config_folder, home_folder
from galley.workspace.layout import folders_from_top
from galley.workspace.policy import PathPolicy
from galley.workspace.workspace import Workspace

MAX_SKILLS = 100
MAX_DESCRIPTION_CHARACTERS = 500

_LAYOUTS = {
    "skills": (".agents/skills", ".claude/skills"),
    "prompts": (".agents/prompts", ".claude/commands"),
}
_NAME = r"\w[\w.-]{0,63}"
_PLACEHOLDER = r"\$(ARGUMENTS\[\d{1,3}\]|ARGUMENTS\b|\d(?![\d]|[.,]\d))"


@dataclass
class Skills:
    listing: str = ""
    """For the model; empty if there are none."""
    documents: dict[str, Path] = field(default_factory=dict)
    """Each `skill:NAME`, for `read_file`."""
    warnings: list[str] = field(default_factory=list)


class _Place(NamedTuple):
    folder: str
    policy: PathPolicy | None
    """What a project's files go through. The user's own have none, and may link anywhere."""


class _Document(NamedTuple):
    path: str
    text: Markdown


def discover(workspace: Workspace) -> Skills:
    """Find the skills that the model may use. It reads files, so call it in a thread."""
    skills, lines = Skills(), []
    for place in _places(workspace, "skills"):
        entries = []
        for name in _names(place.folder):
            if f"skill:{name}" in skills.documents:
                continue
            if len(skills.documents) == MAX_SKILLS:
                skills.warnings.append(f"Skills in {place.folder} were left out: the limit is {MAX_SKILLS}.")
                break
            try:
                document = _read(place, name, "SKILL.md")
            except GalleyError as error:
                skills.warnings.append(f"The skill {name} was left out: {error}")
                continue
            if document:
                skills.documents[f"skill:{name}"] = Path(document.path)
                if "".join(document.text.field("disable-model-invocation")).strip().lower() != "true":
                    entries.append(f"- {name}: {_description(document.text)}")
        if entries:
            lines += [f"In {well_formed(workspace.policy.display(place.folder))}:", *entries]
    if lines:
        advice = (
            "When one fits the task, first read_file `skill:NAME`. Its other files are `skill:NAME/PATH`."
        )
        skills.listing = "\n".join(["<skills>", advice, *lines, "</skills>"])
    return skills


def prompt_names(workspace: Workspace) -> list[str]:
    """The prompts that a front can offer after `/`."""
    names = (name for place in _places(workspace, "prompts") for name in _names(place.folder))
    return sorted({name.removesuffix(".md") for name in names if name.endswith(".md")})


def expand_prompt(workspace: Workspace, text: str) -> str:
    """The prompt or skill that `/name arguments` stands for. Any other text, such as a path, stays as it is."""
    command = re.fullmatch(rf"\s*/({_NAME}(?::{_NAME}){{0,3}})(\s.*)?", text, re.DOTALL)
    if not command:
        return text
    name, arguments = command[1], (command[2] or "").strip()
    for place in _places(workspace, "prompts"):
        if prompt := _read(place, *f"{name}.md".split(":")):
            return _filled(name, prompt.text.body, arguments, place)
    for place in () if ":" in name else _places(workspace, "skills"):
        if skill := _read(place, name, "SKILL.md"):
            text = _filled(name, skill.text.body, arguments, place)
            return f"{text}\n\n(This skill's files are `skill:{name}/PATH`.)"
    return text


def _filled(name: str, body: str, arguments: str, place: _Place) -> str:
    """The prompt with its arguments in place. A `$1` without an argument stays, since it may be a shell's."""
    if not body:
        raise GalleyError(f"The prompt /{name} is empty.")
    words = [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|(\S+)', arguments)]
    # Claude Code's own folders count the words from 0.
    first = int(os.path.basename(os.path.dirname(place.folder)) != ".claude")
    values = {"ARGUMENTS": arguments} | {str(number): word for number, word in enumerate(words[:10], first)}
    values |= {f"ARGUMENTS[{number}]": word for number, word in enumerate(words)}
    used = [each for each in re.findall(_PLACEHOLDER, body) if each in values]
    if len(body) + sum(len(values[each]) for each in used) > MAX_TASK_CHARACTERS:
        raise GalleyError(f"/{name} comes to more than {MAX_TASK_CHARACTERS:,} characters. Shorten it.")
    filled = re.sub(_PLACEHOLDER, lambda match: values.get(match[1], match[0]), body)
    all_placed = "ARGUMENTS" in used or {values[each] for each in used} >= {*words}
    return filled if all_placed else f"{filled}\n\n{arguments}"


def _places(workspace: Workspace, kind: str) -> Iterator[_Place]:
    """The user's own folders, then the project's, from each root up to its repository's top."""
    home, roots = home_folder(), workspace.policy.roots
    bases = [folder for root in roots for folder in reversed(folders_from_top(root))]
    policy = PathPolicy([*roots, *bases], workspace.policy.secrets.patterns)
    yield _Place(os.path.join(config_folder(), kind), None)
    for base in dict.fromkeys([home, *bases]):
        for layout in _LAYOUTS[kind]:
            yield _Place(os.path.join(base, *layout.split("/")), None if base == home else policy)


def _names(folder: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if re.fullmatch(_NAME, name))
    except OSError:
        return []


def _read(place: _Place, *parts: str) -> _Document | None:
    named = os.path.join(place.folder, *parts)
    if not os.path.lexists(named):
        return None
    path = place.policy.resolve(named) if place.policy else os.path.realpath(named)
    file = read_file(path)
    if file is None:
        return None
    if not (file.is_text and file.is_utf8):
        raise GalleyError(f"{named} is not UTF-8. Save it as UTF-8.")
    return _Document(path, split_header(file.text[: MAX_TASK_CHARACTERS + 1]))


def _description(document: Markdown) -> str:
    text = " ".join(document.field("description")) or document.body.partition("\n")[0].lstrip("# ")
    return " ".join(well_formed(text).split())[:MAX_DESCRIPTION_CHARACTERS]
