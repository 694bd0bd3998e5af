"""The projects that are measured, and a task for each. They are made once, under .tools/bench."""

import random
import re
import subprocess
import sys
import tarfile
from pathlib import Path

from galley.scripted.replies import call
from tests.support.files import write_tree

FOLDER = Path(__file__).parents[2] / ".tools" / "bench"
FUNCTION = re.compile(r"^def ([a-z]\w{11,})\(.*\):$", re.MULTILINE)


def git(root, *arguments):
    identity = ["-c", "user.name=bench", "-c", "user.email=bench@example.invalid", "-c", "gc.auto=0"]
    subprocess.run(["git", *identity, *arguments], cwd=root, check=True, capture_output=True)


def module(number, functions):
    body = '"""Scale a value."""\n    scaled = value * 2\n    return scaled + 1\n'
    return "\n\n".join(f"def function_{number}_{each}_scale(value):\n    {body}" for each in range(functions))


def small(root):
    write_tree(root, {f"package/module{number}.py": module(number, 60) for number in range(20)})


def large(root):
    small(root)
    for folder in range(5000):
        names = (f"part{folder % 50}/folder{folder}/file{number}.py" for number in range(20))
        write_tree(root, dict.fromkeys(names, f"value = {folder}\n"))


def django(root):
    download = [
        "download",
        "--quiet",
        "--no-deps",
        "--no-binary",
        "django",
        "--dest",
        FOLDER,
        "django==5.2.*",
    ]
    subprocess.run([sys.executable, "-m", "pip", *download], check=True)
    with tarfile.open(next(FOLDER.glob("django-*.tar.gz"))) as archive:
        archive.extractall(FOLDER, filter="data")
        (FOLDER / archive.getnames()[0]).rename(root)


MAKERS = {"small": small, "django": django, "large": large}


def tree(name):
    root = FOLDER / name
    if not (root / ".git" / "refs" / "tags" / "base").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        MAKERS[name](root)
        for arguments in (["init"], ["add", "--all"], ["commit", "--message", "base"], ["tag", "base"]):
            git(root, *arguments)
    return root


def restore(root, paths):
    git(root, "checkout", "base", "--", *paths)


def task_on(root, seed):
    """Twenty calls on source files that the seed picks: 7 reads, 4 searches, 5 edits and 4 commands."""
    sources = sorted(root.glob("django/**/*.py")) or sorted(root.glob("package/*.py"))
    random.Random(seed).shuffle(sources)
    texts = ((path, path.read_text()) for path in sources if 5000 < path.stat().st_size < 25_000)
    found = ((path.relative_to(root).as_posix(), FUNCTION.search(text)) for path, text in texts)
    chosen = [(path, match) for path, match in found if match][:7]
    calls = []
    for index, (path, match) in enumerate(chosen):
        calls += [call("search", pattern=match[1])] if index < 4 else []
        calls.append(call("read_file", path=path))
        if index >= 2:
            calls.append(
                call("edit_file", path=path, edits=[{"old": match[0], "new": f"{match[0]}  # seen"}])
            )
        calls += [call("run_shell", command=f"echo {index}")] if index % 2 == 0 else []
    return calls, [path for path, _ in chosen]
