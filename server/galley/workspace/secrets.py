"""Which files are withheld from the model and from commands."""

import contextlib
import fnmatch
import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from wcmatch import glob

from galley.workspace.folders import config_folder, state_folder

# The names of a project's files that hold credentials, as globs in which case does not count.
_VARIABLES = (".env", ".env[._-]*", "?*.env")
_KEYS = (
    *(f"id_{kind}{token}" for kind in ("rsa", "dsa", "ecdsa", "ed25519") for token in ("", "_sk")),
    "?*.p12", "?*.pfx", "?*.ppk", "?*.jks", "?*.keystore", ".netrc", ".git-credentials",
)  # fmt: skip
# These endings are used for public certificates too, which builds and tests need.
_MAYBE_KEYS = ("*.pem", "*.key")
# Builds need these files, so they are not withheld. They mix credentials with ordinary settings.
_MIXED = (
    ".npmrc", ".yarnrc*", ".pypirc", "pip.conf", ".envrc", ".dev.vars*", "*.tfvars", "*.tfvars.json", "secrets.*",
    "*credentials*.json", "service*account*.json", "auth.json", "gradle.properties", "local.properties",
)  # fmt: skip
CREDENTIAL_FILES = (*_VARIABLES, *_KEYS, *_MAYBE_KEYS, *_MIXED)

_EXAMPLE_NAME = re.compile(r"((^|[._-])(example|sample|template)|\.(dist|defaults?))(\.|$)", re.IGNORECASE)
_IN_HOME = (
    ".ssh", ".gnupg", ".aws", ".azure", ".kube", ".docker/config.json", ".netrc", "_netrc", ".npmrc", ".pypirc",
    ".git-credentials", ".config/git/credentials", ".pgpass", ".my.cnf", ".vault-token", ".password-store",
    ".cargo/credentials", ".cargo/credentials.toml", ".gem/credentials", ".m2/settings-security.xml",
    ".terraform.d/credentials.tfrc.json", ".config/gcloud", ".config/gh", ".config/glab-cli", ".config/anthropic",
    ".config/rclone", ".config/op", ".config/github-copilot", ".anthropic", ".claude/.credentials.json",
    ".claude.json", ".codex/auth.json", ".cache/huggingface/token", ".local/share/keyrings", ".mozilla",
    ".config/google-chrome", ".config/chromium", "Library/Keychains", ".bash_history", ".zsh_history",
)  # fmt: skip


class Secrets:
    def __init__(self, roots: Sequence[str], patterns: Sequence[str]) -> None:
        home = Path.home()
        places = [*(home / name for name in _IN_HOME), state_folder(), config_folder() / "config.toml"]
        self.places = sorted({form for place in places for form in (str(place), os.path.realpath(place))})
        """Files and folders that are secret as a whole, whether or not they exist."""
        self.patterns = tuple(patterns)
        # Many file systems take any case for a name.
        self._prefixes = tuple(place.lower() + os.sep for place in self.places)
        # On macOS and Windows the config folder is the state folder, and the user's skills are in it.
        self._skills = os.path.join(os.path.realpath(config_folder()), "skills", "").lower()
        added = [os.path.expanduser(each) for each in patterns if not each.startswith("!")]
        released = [os.path.expanduser(each[1:]) for each in patterns if each.startswith("!")]
        self._added = compile_globs(roots, added, glob.IGNORECASE, inside=True)
        self._released = compile_globs(roots, released, glob.IGNORECASE, inside=True)
        self._own: Collection[str] = ()

    @contextlib.contextmanager
    def despite_content(self, paths: Collection[str]) -> Iterator[None]:
        """Meanwhile, judge these files by their names alone. It is for a key that the agent itself wrote."""
        self._own = paths
        try:
            yield
        finally:
            self._own = ()

    def covers(self, path: str) -> bool:
        if self._released.match(path):
            return False
        name, inside = os.path.basename(path), path.lower() + os.sep
        return bool(
            (inside.startswith(self._prefixes) and not inside.startswith(self._skills))
            or self._added.match(path)
            or (has_secret_name(name) and not os.path.isdir(path))
            or (_is_named(name, _MAYBE_KEYS) and path not in self._own and _holds_key(path))
        )


def has_secret_name(name: str) -> bool:
    return _is_named(name, _KEYS) or (_is_named(name, _VARIABLES) and not _EXAMPLE_NAME.search(name))


def has_mixed_name(name: str) -> bool:
    """Whether a file of this name has credentials among ordinary settings, so that only their values are hidden."""
    return _is_named(name, _MIXED)


def _is_named(name: str, globs: tuple[str, ...]) -> bool:
    return bool(_any_of(globs).match(name))


@cache
def _any_of(globs: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, globs)), re.IGNORECASE)


def _holds_key(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    try:
        with open(path, "rb") as file:
            head = file.read(1 << 20)
    except OSError:
        return True
    return b"PRIVATE KEY" in head or b"-----BEGIN" not in head


def compile_globs(
    bases: Iterable[str], patterns: Iterable[str], flags: int, *, inside: bool
) -> re.Pattern[str]:
    """As in .gitignore, a pattern without a slash matches at any depth. With `inside`, a folder covers its content."""
    globs, prefixes = [], [glob.escape(Path(base).as_posix().rstrip("/")) for base in bases]
    for pattern in (pattern.rstrip("/") for pattern in patterns):
        relative = pattern.removeprefix("./").lstrip("/") if "/" in pattern else f"**/{pattern}"
        globs += [f"{prefix}/{relative}" for prefix in prefixes]
        globs += [Path(pattern).as_posix()] if os.path.isabs(pattern) else []
    globs += [f"{each}/**" for each in globs] if inside else []
    return re.compile("|".join(glob.translate(globs, flags=glob.G | glob.D | flags)[0]) or "(?!)")
