"""SKILL.md folders and reusable prompts, from the disk. The user's own come before a project's."""

import contextlib
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import yaml

from galley.errors import GalleyError
from galley.task import MAX_TASK_CHARACTERS
from galley.text.display import well_formed
from galley.text.lines import bare_lines, split_once
from galley.workspace.disk import read_file
from galley.workspace.folders import config_folder, home_folder
from galley.workspace.workspace import Workspace

MAX_SKILLS = 100
MAX_DESCRIPTION_CHARACTERS = 500
MAX_HEADER_CHARACTERS = 8000
MAX_BRACKETS = 50
"""The most in a header that is parsed as YAML. The parser takes seconds over deep nesting."""

_LAYOUTS = {
    "skills": (".agents/skills", ".claude/skills"),
    "prompts": (".agents/prompts", ".claude/commands"),
}
_NAME = r"\w[\w.-]{0,63}"
_PLACEHOLDER = r"\$(ARGUMENTS\b|[1-9](?!\d))"


@dataclass
class Skills:
    listing: str = ""
    """For the model; empty if there are none."""
    documents: dict[str, Path] = field(default_factory=dict)
    """Each `skill:NAME`, for `read_file`."""
    warnings: list[str] = field(default_factory=list)


class _Place(NamedTuple):
    folder: str
    is_own: bool


class _Document(NamedTuple):
    path: str
    header: str
    body: str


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
                document = _read(workspace, place, name, "SKILL.md")
            except GalleyError as error:
                skills.warnings.append(f"The skill {name} was left out: {error}")
                continue
            if document:
                skills.documents[f"skill:{name}"] = Path(document.path)
                fields = _fields(document.header)
                if fields.get("disable-model-invocation", "").strip().lower() != "true":
                    entries.append(f"- {name}: {_description(fields, document)}")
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
        if prompt := _read(workspace, place, *f"{name}.md".split(":")):
            return _filled(name, prompt.body, arguments)
    for place in () if ":" in name else _places(workspace, "skills"):
        if skill := _read(workspace, place, name, "SKILL.md"):
            return f"{_filled(name, skill.body, arguments)}\n\n(This skill's files are `skill:{name}/PATH`.)"
    return text


def _filled(name: str, body: str, arguments: str) -> str:
    """The prompt with its arguments in place. A `$1` without an argument stays, since it may be a shell's."""
    if not body:
        raise GalleyError(f"The prompt /{name} is empty.")
    words = [quoted or bare for quoted, bare in re.findall(r'"([^"]+)"|(\S+)', arguments)]
    values = {"ARGUMENTS": arguments} | {str(number): word for number, word in enumerate(words[:9], 1)}
    used = [each for each in re.findall(_PLACEHOLDER, body) if each in values]
    if len(body) + sum(len(values[each]) for each in used) > MAX_TASK_CHARACTERS:
        raise GalleyError(f"/{name} comes to more than {MAX_TASK_CHARACTERS:,} characters. Shorten it.")
    filled = re.sub(_PLACEHOLDER, lambda match: values.get(match[1], match[0]), body)
    all_placed = "ARGUMENTS" in used or len(set(used)) == len(words)
    return filled if all_placed else f"{filled}\n\n{arguments}"


def _places(workspace: Workspace, kind: str) -> Iterator[_Place]:
    home = home_folder()
    yield _Place(os.path.join(config_folder(), kind), is_own=True)
    for base in dict.fromkeys([home, *workspace.policy.roots]):
        for layout in _LAYOUTS[kind]:
            yield _Place(os.path.join(base, *layout.split("/")), is_own=base == home)


def _names(folder: str) -> list[str]:
    try:
        return sorted(name for name in os.listdir(folder) if re.fullmatch(_NAME, name))
    except OSError:
        return []


def _read(workspace: Workspace, place: _Place, *parts: str) -> _Document | None:
    """Read a skill or prompt. The user's own may link anywhere; a project's go through the path policy."""
    named = os.path.join(place.folder, *parts)
    if not os.path.lexists(named):
        return None
    path = os.path.realpath(named) if place.is_own else workspace.policy.resolve(named)
    file = read_file(path)
    if file is None:
        return None
    if not (file.is_text and file.is_utf8):
        raise GalleyError(f"{named} is not UTF-8. Save it as UTF-8.")
    text = "\n".join(bare_lines(split_once(file.text[: MAX_TASK_CHARACTERS + 1])))
    header = re.match(r"\s*---[ \t]*\n(.*?\n)??---[ \t]*(\n|$)", text[:MAX_HEADER_CHARACTERS], re.DOTALL)
    return _Document(path, header[1] or "" if header else "", text[header.end() if header else 0 :].strip())


def _fields(header: str) -> dict[str, str]:
    """The fields of a YAML header. One that is not quite YAML, as with a colon in a value, is read by line."""
    if header.count("[") + header.count("{") <= MAX_BRACKETS:
        with contextlib.suppress(yaml.YAMLError, RecursionError, ValueError):
            if isinstance(fields := yaml.load(header, yaml.BaseLoader), dict):
                return {key: value for key, value in fields.items() if isinstance(value, str)}
    return dict(re.findall(r"^([\w-]+):[^\S\n]*(\S.*)", header, re.MULTILINE))


def _description(fields: dict[str, str], document: _Document) -> str:
    text = fields.get("description") or document.body.partition("\n")[0].lstrip("# ")
    return " ".join(well_formed(text).split())[:MAX_DESCRIPTION_CHARACTERS]
