def delay(attempt):
    """Seconds to wait before this attempt, counted from 0."""
    return 2**attempt
