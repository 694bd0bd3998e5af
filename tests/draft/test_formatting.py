"""Pending hunks and reverts after ruff has formatted a file. The oracle is Python's syntax tree."""

import ast
import functools
import re
import subprocess
from types import SimpleNamespace

import pytest

from galley.apply.formatting import draft_after_formatting, formatted, to_revert
from galley.changes import File, FileUpdate
from galley.draft.draft import Draft
from galley.draft.rebase import Rebased, merge3, rebase
from tests.support.programs import require

SOURCE = """\
HELP = '''
    v0 is the default.
'''
TABLE = (
    ((v1,   'l'),
     (v2,   's')),

    ((v3,   'r'),),

    ((v4,   'w'),
     (v5,   'x'))
)
class Cart:
    def __init__(self, first_argument_with_a_long_name, second_argument_with_a_long_name,
                 third=v6):
        self.a = v7
        self.b = br'x' + v8
    def total(self):  # In cents.
        if self.a_rather_long_method_name(v9, another_rather_long_argument_name,
                                          v10,
                                          v11) and yet_another_condition_to_wrap_the_line:
            return v12 * .5

        return 'one ' 'two' 'three' + v13
    def text(self):
        return '''
        v14
        ''' % escape(v15, an_argument_that_is_long_enough_to_make_the_formatter_wrap_this_line_up)
"""
STEPS = {"four spaces": "    ", "two spaces": "  ", "a tab": "\t"}


@functools.cache
def ruff(text):
    command = [require("ruff"), "format", "--isolated", "-"]
    return subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout.decode()


def tree(text):
    return ast.dump(ast.parse(text.removeprefix("\ufeff")))


@pytest.fixture(params=[*STEPS, "a BOM and CRLF"])
def source(request):
    if request.param not in STEPS:
        return "\ufeff" + SOURCE.replace("\n", "\r\n")
    return re.sub(r"(?m)^(    )+", lambda found: STEPS[request.param] * (len(found[0]) // 4), SOURCE)


def changes_to(text):
    """Each name is changed, and a block is put before each statement of a method."""
    yield from (text[: name.end()] + "_new" + text[name.end() :] for name in re.finditer(r"\bv\d+", text))
    step = re.search(r"(?m)^([ \t]+)def", text)[1]
    for line in re.finditer(r"(?m)^([ \t]+)(self\.|return|if )", text):
        yield f"{text[: line.start()]}{line[1]}if new:\n{line[1]}{step}stop()\n{text[line.start() :]}"


def test_a_pending_hunk_means_the_same_on_the_formatted_file(source):
    saved, now = File(source), File(ruff(source))
    after = formatted(saved, now)
    assert after.text.removeprefix("\ufeff") == now.text.removeprefix("\ufeff")
    for wanted in changes_to(source):
        view = SimpleNamespace(
            draft=Draft().updated({"f": Rebased(saved).with_content("f", File(wanted), "")})
        )
        pending = rebase(draft_after_formatting(view, "f", saved, after)["f"], now)
        assert tree(pending.merged.text) == tree(wanted), pending.merged.text


def test_a_revert_leaves_a_sound_file_wherever_the_user_has_added_a_line(source):
    saved = File(source.replace("v15", "agents"))
    now = File(ruff(saved.text))
    applied = FileUpdate(path="f", before=File(source), after=formatted(saved, now), unformatted=saved)
    for line in re.finditer(r"(?m)^( *)(self\.\w =|return|if |TABLE|class )", now.text):
        typed = f"{now.text[: line.start()]}{line[1]}mine = 1\n{now.text[line.start() :]}"
        reverted = merge3(applied.after, to_revert(applied, File(typed)).before, File(typed)).merged
        assert tree(reverted.text) == tree(typed.replace("agents", "v15")), reverted.text
