def matches(version, wanted):
    """Whether the text `version` is in the range `wanted`."""
    raise NotImplementedError
