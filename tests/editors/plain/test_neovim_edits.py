"""Galley's text edits, made by Neovim's own client, which has no line after a buffer's last newline."""

import json
import subprocess
from random import Random

import pytest
from lsprotocol.converters import get_converter

from galley.lsp.edits import text_edits
from tests.support.programs import require

pytestmark = pytest.mark.editors

MAKE_EDITS = """
local results = {}
for _, case in ipairs(vim.json.decode(io.read('*a'))) do
  local buffer = vim.api.nvim_create_buf(true, false)
  vim.api.nvim_buf_set_lines(buffer, 0, -1, false, case.lines)
  vim.lsp.util.apply_text_edits(case.edits, buffer, 'utf-16')
  table.insert(results, table.concat(vim.api.nvim_buf_get_lines(buffer, 0, -1, false), '\\n') .. '\\n')
end
io.write(vim.json.encode(results))
"""


def test_neovim_makes_the_new_text_of_the_old(tmp_path):
    random, converter = Random(0), get_converter()

    def text():
        return "".join(random.choices(["a\n", "ab\n", "b\n", "\n", "\n", "🙂é\n"], k=random.randint(1, 5)))

    pairs = [(text(), text()) for _ in range(2000)]
    cases = [
        {"lines": old.splitlines(), "edits": converter.unstructure(text_edits(old, new, "utf-16"))}
        for old, new in pairs
    ]
    (script := tmp_path / "edits.lua").write_text(MAKE_EDITS)
    command = [require("nvim"), "--clean", "-l", script]
    results = json.loads(subprocess.check_output(command, input=json.dumps(cases).encode()))
    assert not [(*pair, made) for pair, made in zip(pairs, results, strict=True) if made != pair[1]]
