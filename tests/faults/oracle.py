"""What a proposal may and must hold, worked out from unique lines and with none of Galley's code.

Every line in these projects is a mark that was made once, so where it stands says who put it there. A workspace is
a dictionary from each file's name to its marks.
"""

import hashlib
import itertools
import re
from codecs import BOM_UTF8
from collections import Counter, defaultdict

DIGEST = "grep -r --include='*.txt' '' . | grep -o '^[^:]*\\|[a-zA-Z][0-9]\\{5\\}' | paste - - | sort -s -k1,1 | md5sum"
"""A check that prints what it ran on."""


def marks(text):
    return text.replace("\ufeff", "").splitlines()


def everywhere(workspace):
    return {mark for lines in workspace.values() for mark in lines}


def twins(workspace, new):
    """The `new` marks that a file has twice with only `new` ones between. Further apart, they are two changes."""
    runs = (
        run
        for lines in workspace.values()
        for is_new, run in itertools.groupby(lines, new.__contains__)
        if is_new
    )
    return {mark for run in runs for mark, count in Counter(run).items() if count > 1}


def differing(one, other):
    """The marks that some file has in just one of two workspaces."""
    return {mark for name in {*one, *other} for mark in {*one.get(name, ())} ^ {*other.get(name, ())}}


def digest(workspace):
    listing = "".join(f"./{name}\t{mark}\n" for name in sorted(workspace) for mark in workspace[name])
    return hashlib.md5(listing.encode()).hexdigest()


def hunks_of(proposal):
    return [hunk | {"file": file} for file in proposal["files"] for hunk in file["hunks"]]


def by_file(hunks):
    return [list(group) for _, group in itertools.groupby(hunks, lambda hunk: hunk["file"]["oldPath"])]


def signed(hunks, signs="+-"):
    """The marks that these hunks add, remove, or both."""
    lines = (line for hunk in hunks for line in marks(hunk["diff"]))
    return {line[1:] for line in lines if line[:1] in signs} - {""}


def modes(hunks):
    files = [hunk["file"] for hunk in hunks if "executable" in hunk["diff"]]
    return {f"mode of {file[name]}" for file in files for name in ("path", "oldPath")}


def boms(hunks, moved):
    """A file whose top is replaced by the `moved` lines of another gets that file's BOM, or its lack of one."""
    tops = [
        hunk for hunk in hunks if hunk["line"] <= 1 and (signed([hunk], "+") - signed([hunk], "-")) & moved
    ]
    return {f"BOM of {hunk['file'][name]}" for hunk in tops for name in ("path", "oldPath")}


def patched(workspace, hunks):
    """The workspace after these hunks, by reading their diffs as a person would."""
    result, moves = dict(workspace), {}
    for group in by_file(hunks):
        file, kinds = group[0]["file"], {hunk["kind"] for hunk in group}
        old = workspace.get(name := file["oldPath"], [])
        result.pop(name, None)
        lines = _patched_lines(old, [line for hunk in group for line in marks(hunk["diff"])])
        if not (file["change"] == "delete" and "file" in kinds):
            moves[file["path"] if "rename" in kinds else name] = lines
    return result | moves


def _patched_lines(old, diff):
    removed, added, position = set(), defaultdict(list), 0
    for line in diff:
        if header := re.match(r"@@ -(\d+),(\d+)", line):
            position = int(header[1]) - (header[2] != "0")
        elif line[0] == "+":
            added[position].append(line[1:])
        elif line[0] in "- ":
            assert old[position : position + 1] == [line[1:]], f"{line!r} is not line {position} of {old}."
            removed |= {position} if line[0] == "-" else set()
            position += 1
    kept = ([] if index in removed else old[index : index + 1] for index in range(len(old) + 1))
    return [mark for index, own in enumerate(kept) for mark in (*added[index], *own)]


def drafted(workspace, proposal):
    return patched(workspace, [hunk for hunk in hunks_of(proposal) if not hunk["conflict"]])


def assert_bytes_kept(before, after, changed):
    """`before` and `after` hold each file's mode and bytes. `changed` has the marks, modes and BOMs that may differ."""
    for name in before.keys() & after.keys():
        (old_mode, old), (mode, new) = before[name], after[name]
        had_bom, has_bom = (data.startswith(BOM_UTF8) for data in (old, new))
        assert BOM_UTF8 not in new[1:], f"{name} has a BOM after its start."
        old, new = (dict(re.findall(r"(\ufeff?\w+)(\r?\n)", data.decode())) for data in (old, new))
        shared = {mark for mark in old.keys() & new.keys() if mark.lstrip("\ufeff") not in changed}
        assert all(old[mark] == new[mark] for mark in shared), f"Line endings changed in {name}."
        assert had_bom == has_bom or not shared or f"BOM of {name}" in changed, f"The BOM of {name} changed."
        assert old_mode == mode or not shared or f"mode of {name}" in changed, f"The mode of {name} changed."
