import re
from pathlib import Path

import msgspec
import pytest

from galley.cli.main import main
from galley.cli.setup import FILES
from galley.events import AnyEvent
from galley.lsp.arguments import COMMANDS

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("editor", FILES)
def test_the_docs_show_what_galley_setup_prints(editor, capsys):
    assert main(["setup", editor]) == 0
    blocks = re.findall(
        r"^```\w+\n(.*?)^```$", (DOCS / "editors.md").read_text("utf-8"), re.MULTILINE | re.DOTALL
    )
    assert capsys.readouterr().out in blocks, (
        f"Paste the output of `galley setup {editor}` into docs/editors.md."
    )


def test_the_protocol_page_has_every_command_argument_and_event():
    page = (DOCS / "protocol.md").read_text("utf-8")
    rows = dict(re.findall(r"^\| `(galley\.\w+)` \|([^|]*)\|", page, re.MULTILINE))
    documented = {command: set(re.findall(r"`(\w+)\??`", cell)) for command, cell in rows.items()}
    assert documented == {command: set(kind.__struct_fields__) for command, kind in COMMANDS.items()}
    shown = [kind.tag for kind in msgspec.inspect.type_info(AnyEvent).types if kind.cls.shown]
    assert [tag for tag in shown if f"`{tag}`" not in page] == []
