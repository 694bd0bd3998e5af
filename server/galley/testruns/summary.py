"""A command's output in few characters: test results as counts and distinct failures, the rest shortened."""

import itertools
import re
from collections.abc import Mapping

from galley.sandbox.output import plain
from galley.testruns.results import Results, Test

DIGEST_CHARACTERS = 1200
MESSAGE_LINES = 10
LINE_CHARACTERS = 200
NAMES_OF_A_FAILURE = 3
FRAMES = 4

_FRAME = r'File "([^"]+)", line (\d+)|(?<![^\s(])((?:[\w@.~/\\:-]*[/\\])?[\w@.-]+\.[a-z]{1,6}):(\d+)'
# pytest's quotes of the source and the error, and Java's libraries, whose frames have no path to tell them by.
_NO_FRAME = r"E |>|\s*at (javax?|jdk|sun|org\.(junit|opentest4j|assertj|apache\.maven|gradle))\."
_NOT_THE_PROJECT = r"^(/|\w:|\.\./|node:|file:|<)|(^|[/\\])(site-packages|node_modules|\.cargo)[/\\]"


def summary_of(results: Results, remarks: Mapping[str, str]) -> str:
    """The counts, then each distinct failure once. `remarks` has words for some tests, such as that they are old.

    Tests: 2 failed, 210 passed.
    FAILED test_cart.py::test_total, test_cart.py::test_tax (old)
      KeyError: 'price'
      at test_cart.py:12, cart.py:40
    """
    counts = ", ".join(
        f"{n:,} {status}" for status in ("failed", "passed", "skipped") if (n := results.counts[status])
    )
    groups: dict[tuple[str, str], list[Test]] = {}
    first_errors: dict[tuple[str, ...], str] = {}
    # Failures without a remark are the new ones, which matter most.
    for test in sorted(results.failures, key=lambda test: test.name in remarks):
        # The same error in the same place is one failure, whatever each test printed before it.
        frames = _frames(test)
        error = re.split(r"^(?:> |printed: )", test.message, flags=re.M)[0] + "".join(frames[-1:])
        # So are the cases of one test that fail in the same place, although their values differ.
        error = first_errors.setdefault((test.title, *frames), error) if frames else error
        groups.setdefault((remarks.get(test.name, ""), error), []).append(test)
    text, left_out = f"Tests: {counts}.", []
    for number, ((remark, _), tests) in enumerate(groups.items()):
        entry = _entry(tests, remark)
        if number and len(text) + len(entry) > DIGEST_CHARACTERS:
            left_out += [test.name + f" ({remark})" * bool(remark) for test in tests]
        else:
            text += entry
    return text + (f"\nAlso failed: {_names(left_out, 2 * NAMES_OF_A_FAILURE)}" if left_out else "")


def _entry(tests: list[Test], remark: str) -> str:
    lines = [line[:LINE_CHARACTERS] for line in plain(tests[0].message).splitlines() if line.strip()]
    lines = lines[:MESSAGE_LINES] + ["…"] * (len(lines) > MESSAGE_LINES)
    if frames := _frames(tests[0]):
        lines.append(
            f"at {', '.join(frames if len(frames) <= FRAMES else [frames[0], *frames[1 - FRAMES :]])}"
        )
    heading = (
        f"\nFAILED {_names([test.name for test in tests], NAMES_OF_A_FAILURE)}{f' ({remark})' * bool(remark)}"
    )
    return heading + "".join(f"\n  {line}" for line in lines)


def _names(names: list[str], most: int) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:LINE_CHARACTERS] for name in names[:most]) + more


def _frames(test: Test) -> list[str]:
    """The failure's frames in the project's own files, the outermost first, as `cart.py:40`."""
    lines = [line[:500] for line in plain(test.trace).splitlines() if not re.match(_NO_FRAME, line)]
    found = (each for line in lines for each in re.findall(_FRAME, line.replace("file://", "")))
    places = (
        f"{(python or other).removeprefix('./')}:{line or number}" for python, line, other, number in found
    )
    frames = [place for place in dict.fromkeys(places) if not re.search(_NOT_THE_PROJECT, place)]
    # Only Python prints the innermost frame last.
    return frames if any(".py:" in frame for frame in frames) else frames[::-1]


def shortened(text: str, limit: int) -> str:
    """`text` with repeated lines collapsed and, if it is still over `limit`, only its start and its end."""
    lines = []
    for line, same in itertools.groupby(text.split("\n")):
        repeats = sum(1 for _ in same)
        is_worth_it = repeats > 2 and repeats * (len(line) + 1) > 80
        lines += [line, f"[The line above came {repeats:,} times.]"] if is_worth_it else [line] * repeats
    text = "\n".join(lines)
    if len(text) <= limit:
        return text
    head, tail = text[: limit // 3], text[-(limit - limit // 3) :]
    head = head[: head.rfind("\n", len(head) // 2) + 1] or f"{head}\n"
    tail = tail[tail.find("\n", 0, len(tail) // 4) + 1 :]
    return f"{head}[{len(text) - len(head) - len(tail):,} characters are left out here.]\n{tail}"
