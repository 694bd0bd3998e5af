"""Reshaping a tool call's arguments where they do not fit the schema but can mean only one thing.

Models send a list as a JSON string, one item in place of a list, or the names that other agents' tools use.
Refusing those would cost a step each.
"""

import contextlib
import json
from typing import Any

_SYNONYMS = {
    "path": ("file_path", "filePath", "file"),
    "old": ("old_string", "old_str", "oldText", "old_text"),
    "new": ("new_string", "new_str", "newText", "new_text"),
    "all": ("replace_all",),
    "command": ("cmd",),
}


def reshaped(value: Any, schema: dict[str, Any]) -> Any:
    """`value` in the shape of `schema`, as far as that is certain. Validation comes afterwards.

    For `edit_file`, `{"file_path": "a", "old": "x", "new": "y"}` becomes
    `{"path": "a", "edits": [{"old": "x", "new": "y"}]}`.
    """
    kind = schema.get("type")
    if kind in ("array", "object") and isinstance(value, str):
        with contextlib.suppress(ValueError, RecursionError):
            parsed = json.loads(value, strict=False)
            value = parsed if isinstance(parsed, list | dict) else value
    if kind == "array":
        return [
            reshaped(each, schema.get("items", {}))
            for each in (value if isinstance(value, list) else [value])
        ]
    if "properties" not in schema or not isinstance(value, dict):
        return value
    properties = schema["properties"]
    # A null stands for an argument that was meant to be left out.
    given = {name: each for name, each in value.items() if each is not None}
    for name in properties.keys() - given.keys():
        for synonym in [each for each in _SYNONYMS.get(name, ()) if each in given][:1]:
            given[name] = given.pop(synonym)
    missing = [name for name in schema.get("required", ()) if name not in given]
    if len(missing) == 1 and "properties" in properties[missing[0]].get("items", {}):
        extra = {name: given.pop(name) for name in [*given] if name not in properties}
        given |= {missing[0]: extra} if extra else {}
    return {name: reshaped(each, properties.get(name, {})) for name, each in given.items()}
