"""Reading a repository. Its settings are untrusted, so only git commands that start no other program are used."""

import bisect
import hashlib
import os
import subprocess
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from galley.changes import File
from galley.workspace.disk import Stamp, stamp_of
from galley.workspace.programs import find_program

MAX_TEXT_BYTES = 1 << 20
ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY")
"""Variables that lead git to another repository than the folder's own."""
# An empty list of protocols keeps a partial clone from fetching what it lacks.
_PASSIVE = {"GIT_ALLOW_PROTOCOL": "", "GIT_NO_LAZY_FETCH": "1", "GIT_OPTIONAL_LOCKS": "0"}


def ask_git(folder: str, *arguments: str, separator: str = "\0") -> list[str]:
    """Git's output, split at `separator`. It is empty where git is missing or refuses the repository."""
    return os.fsdecode(_output(folder, *arguments)).split(separator)[:-1]


def _output(folder: str, *arguments: str, given: bytes = b"") -> bytes:
    return done.stdout if (done := _run(folder, *arguments, given=given)) else b""


def _run(folder: str, *arguments: str, given: bytes = b"") -> subprocess.CompletedProcess[bytes] | None:
    git = find_program("git")
    if not git:
        return None
    env = {name: value for name, value in os.environ.items() if name not in ELSEWHERE} | _PASSIVE
    argv = [git, "-C", folder, "-c", "core.fsmonitor=", *arguments]
    try:
        return subprocess.run(argv, env=env, input=given, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired):
        return None


def text_of(path: str) -> str:
    """The text of a small file such as a .gitignore; empty if it is missing or too large."""
    try:
        is_small = os.path.isfile(path) and os.path.getsize(path) <= MAX_TEXT_BYTES
        return os.fsdecode(Path(path).read_bytes()) if is_small else ""
    except OSError:
        return ""


def has_repository(folder: str) -> bool:
    return os.path.lexists(os.path.join(folder, ".git"))


def repository_above(path: str) -> "Repository | None":
    """The repository that `path` lies in."""
    top = next((folder for folder in (Path(path), *Path(path).parents) if has_repository(str(folder))), None)
    return Repository(str(top)) if top else None


def wants_crlf(path: str) -> bool:
    """Whether a `.gitattributes` gives this file CRLF endings."""
    repository = repository_above(path)
    return bool(
        repository and ask_git(repository.top, "check-attr", "-z", "eol", "--", path)[-1:] == ["crlf"]
    )


class Repository:
    def __init__(self, top: str) -> None:
        self.top = top
        entry = os.path.join(top, ".git")
        link = text_of(entry).removeprefix("gitdir:").strip()
        self.folder = os.path.realpath(os.path.join(top, link) if link else entry)
        common = text_of(os.path.join(self.folder, "commondir")).strip()
        self.common = os.path.realpath(os.path.join(self.folder, common))
        """Where objects and refs are. It differs from `folder` in a linked worktree."""
        self._index_stamp: object = ()
        self._tracked: list[str] = []

    @property
    def is_valid(self) -> bool:
        return os.path.isfile(f"{self.folder}/HEAD") and os.path.isdir(f"{self.common}/objects")

    @cached_property
    def _settings(self) -> dict[str, str]:
        pairs = ask_git(self.top, "config", "-z", "--get-regexp", r"^core\.(excludesfile|ignorecase)$")
        return {key: value for key, _, value in (pair.partition("\n") for pair in pairs)}

    @property
    def ignores_case(self) -> bool:
        return self._settings.get("core.ignorecase", "").lower() in ("true", "yes", "on", "1")

    @property
    def branch(self) -> str:
        """Its name or, for a detached head, the start of the commit's id."""
        head = text_of(f"{self.folder}/HEAD").strip()
        if head.endswith("/.invalid"):
            # The references are in a table, which only git reads.
            return "".join(ask_git(self.top, "rev-parse", "--abbrev-ref", "HEAD", separator="\n"))
        return head.removeprefix("ref: refs/heads/") if head.startswith("ref: ") else head[:10]

    def complaint(self) -> str:
        """Why git refuses to work here, such as "dubious ownership", with its advice. Empty if it does not."""
        done = _run(self.top, "rev-parse", "--git-dir")
        return " ".join(os.fsdecode(done.stderr).split()) if done and done.returncode else ""

    def is_unmerged(self, path: str) -> bool:
        return bool(ask_git(self.top, "ls-files", "-uz", "--", f":(literal){self._name(path)}"))

    def excludes(self) -> str:
        """The ignore rules that are in no .gitignore, weakest first."""
        default = os.path.join(os.environ.get("XDG_CONFIG_HOME") or "~/.config", "git", "ignore")
        own = os.path.join(self.top, os.path.expanduser(self._settings.get("core.excludesfile", default)))
        return text_of(own) + "\n" + text_of(os.path.join(self.common, "info", "exclude"))

    def path_of(self, name: str) -> str:
        """Where a file such as `logs/HEAD` is. Worktrees share the refs and their logs."""
        return os.path.join(self.common if "refs/" in name else self.folder, name)

    def index_stamp(self) -> Stamp | None:
        return stamp_of(os.path.join(self.folder, "index"))

    def tracks(self, path: str) -> bool:
        """Whether the index has this file, or one in this folder."""
        if (stamp := self.index_stamp()) != self._index_stamp:
            self._tracked, self._index_stamp = sorted(ask_git(self.top, "ls-files", "-z")), stamp
        return holds(self._tracked, self._name(path), "/")

    def staged(self, path: str) -> tuple[str, File] | None:
        """The id and the content that the index has for this file. None during a conflict."""
        for row in ask_git(self.top, "--literal-pathspecs", "ls-files", "-sz", "--", self._name(path)):
            mode, blob, stage = row.partition("\t")[0].split()
            if stage == "0" and mode != "160000":
                return blob, File.from_bytes(_output(self.top, "cat-file", "blob", blob), int(mode, 8))
        return None

    def blob(self, blob: str | None) -> File:
        """The stored content with this id; empty for None."""
        return File.from_bytes(_output(self.top, "cat-file", "blob", blob) if blob else b"")

    def stored_among(self, files: Sequence[File]) -> set[File]:
        """Those of these contents that git has, in any commit, stash or index."""
        length = len("".join(ask_git(self.top, "hash-object", "--stdin", separator="\n"))) if files else 0
        by_id = {blob: file for file in files for blob in _blob_ids(file, length)}
        rows = (
            _output(self.top, "cat-file", "--batch-check", given="\n".join(by_id).encode()) if files else b""
        )
        return {by_id[row.split()[0]] for row in rows.decode().splitlines() if " blob " in row}

    def versions(self, paths: list[str]) -> tuple[dict[str, str], dict[str, str]]:
        """The ids of these files' committed and of their staged content."""
        wanted = {self._name(path): path for path in paths}

        def ids(column: int, *arguments: str) -> dict[str, str]:
            rows = (row.partition("\t") for row in ask_git(self.top, *arguments))
            return {wanted[name]: fields.split()[column] for fields, _, name in rows if name in wanted}

        return ids(2, "ls-tree", "-rz", "HEAD"), ids(1, "ls-files", "-sz")

    def _name(self, path: str) -> str:
        return path[len(os.path.join(self.top, "")) :].replace(os.sep, "/")


def holds(ordered: list[str], path: str, separator: str = os.sep) -> bool:
    """Whether the sorted paths include `path` or one inside it."""
    at, inside = bisect.bisect_left(ordered, path), bisect.bisect_left(ordered, path + separator)
    return ordered[at : at + 1] == [path] or "".join(ordered[inside : inside + 1]).startswith(
        path + separator
    )


def is_blob(file: File | None, blob: str | None) -> bool:
    """Whether `file` is a checkout of the blob with this id, with either kind of line ending."""
    if file is None or blob is None:
        return file is None and blob is None
    return blob in _blob_ids(file, len(blob))


def _blob_ids(file: File, length: int) -> Iterator[str]:
    """The ids that git gives this content as it is, and with LF endings. Their `length` tells the hash."""
    algorithm = "sha1" if length == 40 else "sha256"
    for data in (file.to_bytes(), file.to_bytes().replace(b"\r\n", b"\n")):
        yield hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data), usedforsecurity=False).hexdigest()
