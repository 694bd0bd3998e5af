"""The language servers that Galley knows, and finding those that are installed or configured."""

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from galley.intel.grammars import extensions_of
from galley.settings import LanguageServer
from galley.workspace.environ import environ
from galley.workspace.programs import find_program

FIND_VARIABLE = "GALLEY_FIND_SERVERS"
PROJECT_FOLDERS = (".venv/bin", ".venv/Scripts", "venv/bin", "venv/Scripts", "node_modules/.bin")


@dataclass(frozen=True)
class Profile:
    name: str
    argv: tuple[str, ...]
    extensions: tuple[str, ...]
    options: Mapping[str, object] = field(default_factory=dict)
    """Its `initializationOptions`."""
    is_linter: bool = False
    """True if it looks at one file at a time. A linter runs beside the language's main server."""
    reports_loading: bool = False
    """True if it announces when the project is loaded. Its answers are partial until then."""

    @property
    def is_clangd(self) -> bool:
        return self.name == "clangd"


_PYTHON = extensions_of("python")
_SCRIPT = extensions_of("javascript", "typescript", "tsx")

# Of the main servers for a language, the first that is found is used.
KNOWN = (
    Profile("ty", ("ty", "server"), _PYTHON),
    Profile("pyright", ("pyright-langserver", "--stdio"), _PYTHON),
    Profile("ruff", ("ruff", "server"), _PYTHON, is_linter=True),
    Profile("tsc", ("tsc", "--lsp", "--stdio"), _SCRIPT),
    Profile(
        "typescript-language-server",
        ("typescript-language-server", "--stdio"),
        _SCRIPT,
        # Its syntax server answers from one file alone while the project loads, which would halve a rename.
        {"disableAutomaticTypingAcquisition": True, "tsserver": {"useSyntaxServer": "never"}},
    ),
    Profile(
        "rust-analyzer",
        ("rust-analyzer",),
        extensions_of("rust"),
        # `cargo check` would judge the files on disk.
        {"checkOnSave": False, "cachePriming": {"enable": False}},
        reports_loading=True,
    ),
    Profile("gopls", ("gopls",), extensions_of("go")),
    # Its index would be written into the project.
    Profile(
        "clangd", ("clangd", "--background-index=false", "--use-dirty-headers"), extensions_of("c", "cpp")
    ),
)


def project_folders(root: str) -> list[str]:
    return [folder for name in PROJECT_FOLDERS if os.path.isdir(folder := os.path.join(root, name))]


def profiles_for(extension: str, root: str, configured: Mapping[str, LanguageServer]) -> list[Profile]:
    """The main server first, then the linters. The settings win over the project's tools, and those over PATH."""
    found = [each for each in _candidates(extension, root, configured) if extension in each.extensions]
    main = [each for each in found if not each.is_linter][:1]
    return main + [each for each in found if each.is_linter][:1]


def has_any_server(root: str, configured: Mapping[str, LanguageServer]) -> bool:
    """Whether a language server for any language is configured or installed."""
    profiles = (each for known in KNOWN for each in _candidates(known.extensions[0], root, configured))
    return any(not each.is_linter for each in profiles)


def _candidates(extension: str, root: str, configured: Mapping[str, LanguageServer]) -> Iterator[Profile]:
    known = {each.name: each for each in KNOWN}
    own, path = project_folders(root), os.get_exec_path(environ())
    for name, setting in configured.items():
        base = known.get(name, Profile(name, (name,), ()))
        if setting.enabled:
            command = setting.command or base.argv[0]
            if os.path.dirname(command):
                command = os.path.join(root, os.path.expanduser(command))
            # One that is missing stays in the list, so that the user hears of it.
            program = find_program(command, [*own, *path]) or command
            extensions = tuple(f".{each.lstrip('*.').lower()}" for each in setting.extensions)
            argv = (program, *(setting.args or base.argv[1:]))
            yield replace(base, argv=argv, extensions=extensions or base.extensions)
    if os.environ.get(FIND_VARIABLE) == "0":
        return
    wanted = [each for each in KNOWN if each.name not in configured and extension in each.extensions]
    if os.path.isfile(os.path.join(root, "pyrightconfig.json")):
        wanted.sort(key=lambda each: each.name != "pyright")
    for folders in (own, path):
        yield from _installed(wanted, folders)


def _installed(profiles: Sequence[Profile], folders: Sequence[str]) -> Iterator[Profile]:
    for profile in profiles:
        program = find_program(profile.argv[0], folders)
        if program and (profile.name != "tsc" or _serves_lsp(program)):
            yield replace(profile, argv=(program, *profile.argv[1:]))


class _Package(msgspec.Struct):
    version: str


def _serves_lsp(tsc: str) -> bool:
    """Whether this is TypeScript 7 or later, which has a language server built in."""
    for package in (Path(tsc).resolve().parent.parent, Path(tsc).parent.parent / "typescript"):
        with contextlib.suppress(OSError, ValueError):
            version = msgspec.json.decode((package / "package.json").read_bytes(), type=_Package).version
            return int(version.partition(".")[0]) >= 7
    return False
