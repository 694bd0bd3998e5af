"""Real git is the judge of the patch."""

import os
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from galley.changes import EXECUTABLE, LINK, REGULAR, File, FileUpdate
from galley.draft.patch import git_patch
from galley.workspace.disk import read_file, write_file
from tests.support.terminal import git

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="Needs links, modes and any byte in a name")

PIECES = [
    *(b"a\n", b"a\n", b"b\n", b"c\r\n", b"\n", b"\r", b"x", b"caf\xe9\n", b"\xef\xbb\xbf", b"\x0c", b" \n"),
    *(b"-- a/x\n", b"++ b/x\n", b"@@ -1 +1 @@\n", b"\\ No newline at end of file\n", "é\u2028".encode()),
]
NAMES = ["a", "a b", " a ", "é", 'q"', "b\\c", "t\tb", "n\nl", "\udce9", "d/e f", "-x", "a b/a", "dev/null"]

texts = st.lists(st.sampled_from(PIECES), max_size=14).map(b"".join)
binaries = st.binary(max_size=200).map(lambda data: b"\0" + data)
files = st.one_of(
    st.builds(File.from_bytes, st.one_of(texts, texts, binaries), st.sampled_from([REGULAR, EXECUTABLE])),
    st.builds(File, st.sampled_from(["a", "../x y", "é"]), st.just(LINK)),
)


@st.composite
def changes(draw):
    before = draw(st.none() | files)
    after = draw(files if before is None else st.none() | files | st.just(before))
    if before and after and not before.is_link and draw(st.booleans()):
        cut = draw(st.integers(0, len(before.text)))
        edited = before.text[:cut] + File.from_bytes(draw(texts)).text + before.text[cut + 2 :]
        after = File.from_bytes(File(edited).to_bytes(), before.mode)
    to = draw(st.sampled_from(["", "", *NAMES])) if before and after else ""
    return draw(st.sampled_from(NAMES)), before, after, to


def state(root):
    paths = (
        os.path.join(folder, name) for folder, folders, names in os.walk(root) for name in names + folders
    )
    found = {os.path.relpath(path, root): read_file(path) for path in paths}
    return {name: file for name, file in found.items() if file and not name.startswith(".git")}


def check(root, updates, hashing="sha1"):
    for update in updates:
        if update.before:
            write_file(str(root / update.path), update.before)
    start, patch = state(root), git_patch(updates, str, hashing)
    git(root, "apply", "--allow-empty", given=patch)
    assert state(root) == {update.destination: update.after for update in updates if update.after}
    return start, patch


@settings(max_examples=120)
@given(st.lists(changes(), min_size=1, max_size=6))
def test_git_makes_exactly_the_proposed_bytes(tmp_path_factory, drawn):
    updates = [
        FileUpdate(path=f"{n}/{name}", before=before, after=after, to=to and f"{n} new/{to}")
        for n, (name, before, after, to) in enumerate(drawn)
    ]
    check(tmp_path_factory.mktemp("patch"), updates)


@pytest.mark.parametrize("name", NAMES)
def test_any_name_works_at_the_top_and_in_reverse(tmp_path, name):
    start, patch = check(tmp_path, [FileUpdate(path=name, before=File("\0a"), after=File("b\r"))])
    git(tmp_path, "apply", "--reverse", given=patch)
    assert state(tmp_path) == start


def test_a_file_and_a_folder_can_trade_places(tmp_path):
    updates = [
        FileUpdate(path="a/b", before=None, after=File("new\n")),
        FileUpdate(path="a", before=File("old\n"), after=None),
        FileUpdate(path="c", before=None, after=File("")),
        FileUpdate(path="c/d", before=File(""), after=None),
    ]
    check(tmp_path, updates)


def test_a_binary_file_in_a_sha256_repository(tmp_path):
    git(tmp_path, "init", "--object-format=sha256")
    check(tmp_path, [FileUpdate(path="a.bin", before=File("\0a"), after=File("\0b"))], "sha256")
