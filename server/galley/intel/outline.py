"""What a file defines, as text for the model. Pure functions."""

from galley.intel.symbols import Symbol, require_parser, symbols, symbols_in, tree_of

MAX_NAMES = 30


def line_span(symbol: Symbol) -> str:
    first, last = symbol.place.line + 1, symbol.last_line + 1
    return f"{first}-{last}" if last > first else str(first)


def outline(path: str, text: str, room: int, start: int = 0) -> str:
    """The definitions from line `start` on, in at most `room` characters.

    To fit, it drops values first, then signatures, then the deepest definitions.
    """
    require_parser()
    rest = symbols_in(tree_of(path, text), at=lambda _, last: last >= start)
    return _fitted([each for each in rest if each.place.line >= start], room)


def top_names(path: str, text: str) -> str:
    top = sorted((each for each in symbols(path, text) if not each.depth), key=lambda each: each.is_value)
    names = list(dict.fromkeys(each.name for each in top))
    more = f" and {len(names) - MAX_NAMES:,} more" if len(names) > MAX_NAMES else ""
    return ", ".join(names[:MAX_NAMES]) + more


def _fitted(found: list[Symbol], room: int) -> str:
    deepest = max((each.depth for each in found), default=0)
    forms = [(True, True, deepest), (False, True, deepest)]
    forms += [(False, False, depth) for depth in range(min(deepest, 3), -1, -1)]
    for values, headings, depth in forms:
        shown = [each for each in found if (values or not each.is_value) and each.depth <= depth] or found
        lines = [
            f"{'  ' * each.depth}{line_span(each)} {each.heading if headings else each.name}"
            for each in shown
        ]
        if len(text := "\n".join(lines)) <= room:
            break
    if len(text) > room:
        text = text[:room].rpartition("\n")[0]
    left_out = len(found) - text.count("\n") - 1
    return f"{text}\n[{left_out:,} more left out.]" if found and left_out else text
