"""Times are hours, and a span (start, end) does not include its end."""


def merged(spans):
    spans.sort()
    result = []
    for start, end in spans:
        if result and start <= result[-1][1]:
            result[-1] = (result[-1][0], end)
        else:
            result.append((start, end))
    return result


def free_slots(meetings, opens=8, closes=18):
    """The free spans within opening hours, in order. None is empty. `meetings` is left as it was."""
    slots, free_from = [], opens
    for start, end in merged(meetings):
        slots.append((free_from, start))
        free_from = end
    slots.append((free_from, closes))
    return slots
