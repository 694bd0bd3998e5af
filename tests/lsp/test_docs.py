import re
from pathlib import Path

import msgspec

from galley.events import AnyEvent
from galley.lsp.commands import COMMANDS

DOCS = Path(__file__).parents[2] / "docs"


def test_the_protocol_page_has_every_command_argument_and_event():
    page = (DOCS / "protocol.md").read_text("utf-8")
    rows = dict(re.findall(r"^\| `(galley\.\w+)` \|([^|]*)\|", page, re.MULTILINE))
    documented = {command: set(re.findall(r"`(\w+)\??`", cell)) for command, cell in rows.items()}
    assert documented == {name: set(each.argument.__struct_fields__) for name, each in COMMANDS.items()}
    shown = [kind.tag for kind in msgspec.inspect.type_info(AnyEvent).types if kind.cls.shown]
    assert [tag for tag in shown if f"`{tag}`" not in page] == []
