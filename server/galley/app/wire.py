"""Events, proposals and reports as JSON values, for every front that sends them."""

import json
from typing import Any

import msgspec

from galley.text.display import well_formed


def to_wire(value: object) -> Any:
    """Lone surrogates are replaced, since several editors drop a message that has one."""
    return json.loads(well_formed(json.dumps(msgspec.to_builtins(value), ensure_ascii=False)))
