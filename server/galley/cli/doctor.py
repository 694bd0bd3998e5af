"""`galley doctor`: tries each part of the set-up for real."""

import argparse
import asyncio
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Awaitable, Callable, Mapping
from importlib import metadata
from typing import Any

from galley import __version__
from galley.agent.rules import Rules
from galley.agent.skills import discover, prompt_names
from galley.app.configuration import load_configuration
from galley.app.project_files import project_files
from galley.cli import options
from galley.errors import GalleyError, UsageError
from galley.intel.symbols import has_parser
from galley.model.client import AnthropicModel
from galley.sandbox.probe import ubuntu_commands
from galley.sandbox.sandbox import Sandbox
from galley.settings import Settings
from galley.terminal import status
from galley.terminal.screen import Screen, Style
from galley.workspace.folders import config_folder, make_private, state_folder
from galley.workspace.git import repository_above
from galley.workspace.listing import ripgrep
from galley.workspace.policy import PathPolicy
from galley.workspace.programs import find_program
from galley.workspace.workspace import Workspace

PROGRAM_SECONDS = 10

Finding = tuple[Style, str]
_MARKS: dict[Style, str] = {"green": "✓", "yellow": "!", "red": "✗"}
_NO_PARSER = (
    "Missing, so there are no outlines or definitions by name, and syntax is checked only in Python, JSON and TOML. "
    "Install Galley with Python 3.11 to 3.14 (the x64 one on Windows). Where that is not enough, as on Alpine, "
    "`pipx inject galley-agent ast-grep-py` builds it with Rust."
)
_UBUNTU = (
    "To enable the overlay back end, run these once. "
    "They let any program make user namespaces through bwrap and unshare, which Ubuntu otherwise restricts."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "It asks the API about the model, which costs nothing."
    options.add_settings(parser)


def run(arguments: argparse.Namespace) -> int:
    diagnosis = Diagnosis(options.current_folder(), Screen(sys.stdout))
    return asyncio.run(diagnosis.run(options.settings_from(arguments)))


class Diagnosis:
    def __init__(self, root: str, screen: Screen) -> None:
        self._root = root
        self._screen = screen
        self._settings = Settings()
        self._has_settings = False
        self._commands: tuple[str, ...] = ()

    async def run(self, flags: Mapping[str, Any]) -> int:
        self._screen.print(
            ("dim", f"Galley {__version__}, Python {platform.python_version()}, {platform.system()}")
        )
        parts: dict[str, Callable[[], Awaitable[Finding]]] = {
            "settings": lambda: self._load_settings(flags),
            "checks": self._checks,
            "rules": self._instructions,
            "state": self._state,
            "ripgrep": self._ripgrep,
            "parser": self._parser,
            "git": self._git,
            "sandbox": self._sandbox,
            "model": self._model,
        }
        exit_status = status.DONE
        for name, examine in parts.items():
            try:
                style, text = await examine()
            except GalleyError as error:
                style, text = "red", str(error)
                exit_status = exit_status or (
                    status.USAGE if isinstance(error, UsageError) else status.FAILED
                )
            self._screen.paragraph(text, mark=(style, f"{_MARKS[style]} {name:<10}"))
        if self._commands:
            self._screen.gap()
            self._screen.paragraph(_UBUNTU)
            for line in self._commands:
                self._screen.print(line)
        return exit_status

    async def _load_settings(self, flags: Mapping[str, Any]) -> Finding:
        configuration = load_configuration(self._root, flags=flags)
        self._settings, self._has_settings = configuration.settings, True
        if configuration.warnings:
            return "yellow", " ".join(configuration.warnings)
        user_file = config_folder() / "config.toml"
        files = [str(user_file)] if user_file.is_file() else []
        for file in project_files(self._root):
            files += [os.path.relpath(file.path, self._root) + " (trusted)" * file.is_trusted] * bool(
                file.text
            )
        return "green", " and ".join(files) or f"the defaults; yours would go in {user_file}"

    async def _checks(self) -> Finding:
        if not self._has_settings:
            return "yellow", "Not known until the settings are fixed. The lines below use the defaults."
        if commands := [check.command for check in self._settings.checks]:
            return "green", "\n".join(commands)
        return "yellow", 'None. To have each draft tested, put check = ["pytest"] or the like in galley.toml.'

    async def _instructions(self) -> Finding:
        workspace = Workspace(PathPolicy([self._root], self._settings.secret_paths))
        rules, skills = Rules(workspace), discover(workspace)
        list(rules.at_start())
        kinds = {
            "At the start": rules.loaded,
            "For matching files": [workspace.policy.display(each.path) for each in rules.conditional],
            "Skills": [name.removeprefix("skill:") for name in skills.documents],
            "Prompts": prompt_names(workspace),
            "MCP servers": [*self._settings.mcp_servers],
        }
        lines = [f"{kind}: {', '.join(names)}" for kind, names in kinds.items() if names]
        warnings = rules.warnings + skills.warnings
        none = "None. What you write in AGENTS.md goes to the model with every session."
        return "yellow" if warnings else "green", "\n".join([*lines, *warnings]) or none

    async def _state(self) -> Finding:
        folder = state_folder()
        try:
            with tempfile.TemporaryFile(dir=make_private(folder)) as file:
                file.write(b"\n")
        except OSError as error:
            raise GalleyError(f"Cannot write in {folder}: {error.strerror}. Make it writable.") from error
        return "green", str(folder)

    async def _ripgrep(self) -> Finding:
        if version := _version(ripgrep()):
            return "green", version
        raise GalleyError("The ripgrep that comes with Galley does not start. Install galley-agent again.")

    async def _parser(self) -> Finding:
        if has_parser():
            return "green", f"ast-grep {metadata.version('ast-grep-py')}"
        return "yellow", _NO_PARSER

    async def _git(self) -> Finding:
        if not (version := (git := find_program("git")) and _version(git)):
            return "yellow", "Not found. Install it to use patches and history."
        if (repository := repository_above(self._root)) and (complaint := repository.complaint()):
            return (
                "yellow",
                f"git refuses this repository, so Galley cannot tell what is committed.\n{complaint}",
            )
        return "green", version

    async def _sandbox(self) -> Finding:
        sandbox = Sandbox(Workspace(PathPolicy([self._root], self._settings.secret_paths)), self._settings)
        try:
            backend = await sandbox.capabilities()
        finally:
            await sandbox.close()
        self._commands = ubuntu_commands() if backend.name == "copy" else ()
        if backend.confined:
            text = f"{backend.name}: commands are confined ({backend.confinement}), and need no approval."
            return "green", f"{text} {backend.advice}".strip()
        return (
            "yellow",
            f"{backend.name}: commands are not confined, so each needs approval. {backend.advice}",
        )

    async def _model(self) -> Finding:
        model = AnthropicModel(self._settings)
        try:
            return "green", await model.diagnose()
        finally:
            await model.close()


def _version(program: str) -> str:
    try:
        printed = subprocess.run(
            [program, "--version"], capture_output=True, check=True, timeout=PROGRAM_SECONDS
        )
    except (OSError, subprocess.SubprocessError):
        return ""
    return printed.stdout.decode(errors="replace").partition("\n")[0].strip()
