"""Events, proposals and reports as JSON values, for every front that sends them."""

from typing import Any

import msgspec

from galley.text.display import well_formed


def to_wire(value: object) -> Any:
    """Lone surrogates are replaced, since several editors drop a message that has one."""
    return _well_formed(msgspec.to_builtins(value))


def _well_formed(value: object) -> Any:
    if isinstance(value, str):
        return well_formed(value)
    if isinstance(value, dict):
        return {well_formed(key): _well_formed(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [_well_formed(each) for each in value]
    return value
