"""What a person and their other programs do to a project of marked lines."""

import itertools
import os
import subprocess

from tests.faults.oracle import everywhere, marks

STYLES = {
    "a.txt": ("", "\n", "\n", 0o644),
    "b.txt": ("\ufeff", "\r\n", "\r\n", 0o600),
    "sub/c.txt": ("", "\n", "", 0o755),
}
"""A BOM, the line ending, the last line's, and the mode."""
NAMES = [*STYLES, "d.txt", "sub/deep/é.txt"]
PLAIN = STYLES["a.txt"]


class User:
    def __init__(self, root):
        self.root, self.editor = root, None
        self._numbers = itertools.count()
        self._undo = []
        for name, style in STYLES.items():
            self._write(name, self.fresh("w", 14), style)
            (root / name).chmod(style[-1])
        subprocess.run(["git", "init", "-q", "--template="], cwd=root, check=True)
        self._other_branch = self.disk()

    def fresh(self, letter, count=1):
        return [f"{letter}{next(self._numbers):05}" for _ in range(count)]

    def disk(self, *, git=False):
        """Each file's mode and bytes."""
        state, folders, start = {}, [self.root], len(str(self.root)) + 1
        while folders:
            for entry in list(os.scandir(folders.pop())):
                if not entry.is_dir():
                    with open(entry, "rb", buffering=0) as file:
                        state[entry.path[start:]] = entry.stat().st_mode, file.read()
                elif entry.name != ".galley" and (git or entry.name != ".git"):
                    folders.append(entry)
        return state

    def buffers(self):
        named = ((str(path)[len(str(self.root)) + 1 :], each) for path, each in self.editor.buffers.items())
        return {name: buffer.text for name, buffer in named if not name.startswith(".galley")}

    def workspace(self, disk=None):
        files = (disk or self.disk()).items()
        texts = {name: data.decode() for name, (_, data) in files if ".git" not in name} | self.buffers()
        return {name: marks(text) for name, text in texts.items()}

    def on_one_branch_only(self):
        other = {mark for _, data in self._other_branch.values() for mark in marks(data.decode())}
        return other ^ everywhere(self.workspace())

    def types(self, random, name=None, near=None):
        if not (name := name or self._any(random, self.workspace())):
            return
        text = self.editor.open(name).text
        lines = text.splitlines(keepends=True)
        start, end, new = self.change(random, "u", marks(text), near)
        ending = "\r\n" if "\r\n" in text else "\n"
        first, last = (len("".join(lines[:number])) for number in (start, end))
        typed = "".join(mark + ending for mark in new)
        if text and first == len(text) and not text.endswith("\n"):
            typed = ending + typed.rstrip()
        self._undo.append((name, text))
        self.editor.splice(name, first, last, typed)

    def undoes(self, random):
        if self._undo and (step := self._undo.pop())[0] in self.buffers():
            self._retype(*step)

    def can_undo(self, buffers):
        self._undo += [(name, text) for name, text in buffers.items() if self.buffers().get(name) != text]

    def saves(self, random):
        for path in self.editor.modified():
            if ".galley" not in path.parts:
                path.parent.mkdir(parents=True, exist_ok=True)
                self.editor.save(path)

    def formats_and_saves(self, random):
        if name := self._any(random, self.buffers()):
            self.format(name, random.choice("wua"))
        self.saves(random)

    def format(self, name, letter="a"):
        """The formatter puts some marks in capitals."""
        text = self.editor.text(name)
        self._retype(name, "".join(each.upper() if each == letter else each for each in text))

    def closes(self, random):
        if name := self._any(random, self.buffers()):
            self.editor.close(name)

    def writes_outside(self, random):
        name, disk = random.choice(NAMES), self.disk()
        lines = marks(disk[name][1].decode()) if name in disk else []
        start, end, new = self.change(random, "u", lines)
        lines[start:end] = new if lines else self.fresh("u", 9)
        self._write(name, lines, STYLES.get(name, PLAIN))
        self.reload(disk)

    def removes_or_renames(self, random):
        if name := self._any(random, disk := self.disk()):
            to = self.root / random.choice(NAMES)
            to.parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).unlink() if to.exists() else (self.root / name).rename(to)
            self.reload(disk)

    def switches_branch(self, random):
        disk, other = self.disk(), self._other_branch
        for name in disk.keys() | other.keys():
            if disk.get(name) != other.get(name):
                (path := self.root / name).unlink(missing_ok=True)
                if name in other:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(other[name][1])
                    path.chmod(other[name][0])
        self._other_branch = disk
        self.reload(disk)

    def reload(self, earlier, *, unsaved_too=False):
        """The editor follows the files that changed under it since they were as `earlier`."""
        disk = self.disk()
        for name, text in self.buffers().items():
            is_old_copy = name in earlier and marks(text) == marks(earlier[name][1].decode())
            unsaved = self.root / name in self.editor.modified() and not is_old_copy
            if disk.get(name) == earlier.get(name) or (unsaved and not unsaved_too):
                continue
            if name not in disk:
                self.editor.close(name)
            elif is_old_copy:
                self.editor.close(name)
                self.editor.open(name)

    def change(self, random, letter, lines, near=None):
        """Where new marks replace which lines. With `near`, that is on that line or beside it."""
        start = random.randint(0, len(lines))
        if near is not None:
            start = min(max(0, near + random.choice([-1, 0, 0, 1])), len(lines))
        end = min(len(lines), start + random.choice([0, 1, 1, 2]))
        return start, end, self.fresh(letter, random.choice([1, 1, 2] if start == end else [0, 1, 1, 2]))

    def _retype(self, name, text):
        # The file may have been reloaded with other endings since it had this text.
        text = self.editor.adapted(self.editor.open(name), text)
        if (old := self.editor.text(name)) != text:
            self.editor.splice(name, 0, len(old), text)

    def _write(self, name, lines, style):
        bom, ending, last, _ = style
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((bom + ending.join(lines) + last).encode() if lines else b"")

    def _any(self, random, names):
        return random.choice(sorted(names)) if names else None
