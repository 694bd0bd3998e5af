"""Changes in the unified diff notation."""

from collections.abc import Iterable, Iterator, Sequence

from galley.text.diff import Replacement, growth
from galley.text.lines import ending_of

CONTEXT = 3


def unified(lines: Sequence[str], changes: Sequence[Replacement], context: int = CONTEXT) -> str:
    """`@@` sections for ordered changes to `lines`. Changes whose context touches share a section."""
    sections = []
    shift = 0
    for group in _groups(changes, context):
        first, last = max(0, group[0].start - context), min(len(lines), group[-1].end + context)
        grown = sum(map(growth, group))
        sections.append(
            f"@@ -{_span(first, last - first)} +{_span(first + shift, last - first + grown)} @@\n"
        )
        position = first
        for change in group:
            sections += _marked(" ", lines[position : change.start])
            sections += _marked("-", lines[change.start : change.end])
            sections += _marked("+", change.lines)
            position = change.end
        sections += _marked(" ", lines[position:last])
        shift += grown
    return "".join(sections)


def _groups(changes: Sequence[Replacement], context: int) -> list[list[Replacement]]:
    groups: list[list[Replacement]] = []
    for change in changes:
        if groups and change.start - groups[-1][-1].end <= 2 * context:
            groups[-1].append(change)
        else:
            groups.append([change])
    return groups


def _span(start: int, length: int) -> str:
    return f"{start + bool(length)},{length}"


def _marked(mark: str, lines: Iterable[str]) -> Iterator[str]:
    for line in lines:
        yield mark + line if ending_of(line) else f"{mark}{line}\n\\ No newline at end of file\n"
