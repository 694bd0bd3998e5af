DEFAULTS = {
    "timeout": 10,
    "headers": {"Accept": "application/json"},
    "retry": {"attempts": 3, "statuses": [502, 503]},
}


def overlay(base, changes):
    """`base` with `changes` laid over it, table by table."""
    result = dict(base)
    for key, value in changes.items():
        if isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = overlay(result[key], value)
        else:
            result[key] = value
    return result
