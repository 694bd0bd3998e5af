"""The part of the verdict that is about single tests, in words."""

from collections.abc import Iterable, Iterator, Sequence

from galley.events import Comparison, TestSummary
from galley.proposal import CheckStatus, Detail, Tone
from galley.sandbox.types import listed
from galley.text.format import count

MAX_NAMED = 10

_NOT_MADE = {
    "slow": "Its changes to tests were not tried on the original files, since the check is slow. "
    "Run the checks to do that.",
    "not approved": "Its changes to tests were not tried on the original files. Run the checks to do that.",
    "no result": "Its changes to tests could not be tried on the original files: the check gave no result there.",
}


def merged(statuses: Sequence[CheckStatus]) -> Comparison:
    """The comparisons of several checks, as one. A test that two of them ran is named once."""
    found = [each.comparison for each in statuses if each.comparison]
    unrun = [each.comparison.not_run for each in statuses if each.comparison and each.tests]
    return Comparison(
        proving=_once(each.proving for each in found),
        pass_either_way=_once(each.pass_either_way for each in found),
        weakened={name: how for each in found for name, how in each.weakened.items()},
        updated=_once(each.updated for each in found),
        not_run=[name for name in _once(unrun) if all(name in names for names in unrun)],
        originals_fail=any(each.originals_fail for each in found),
        not_made=next((each.not_made for each in found if each.not_made), ""),
    )


def total(statuses: Sequence[CheckStatus]) -> TestSummary | None:
    """The tests of all these results together. None if no runner could be read."""
    if not (summaries := [each.tests for each in statuses if each.tests]):
        return None
    comparison = merged(statuses)
    return TestSummary(
        passed=sum(each.passed for each in summaries),
        failed=sum(each.failed for each in summaries),
        skipped=sum(each.skipped for each in summaries),
        broken=_once(each.broken for each in summaries),
        already_failing=_once(each.already_failing for each in summaries),
        proving=comparison.proving,
        weakened=list(comparison.weakened),
    )


def _once(lists: Iterable[list[str]]) -> list[str]:
    return list(dict.fromkeys(name for names in lists for name in names))


def _counts_in_words(tests: TestSummary) -> str:
    """Such as "212 pass, 3 skipped"."""
    others = [
        f"{number:,} {word}"
        for number, word in ((tests.failed, "fail"), (tests.skipped, "skipped"))
        if number
    ]
    return ", ".join([f"{tests.passed:,} pass", *others])


def tests_in_words(statuses: Sequence[CheckStatus], *, changes_tests: bool) -> list[str]:
    """The sentences on these fresh results, such as "212 pass." and "No test was weakened."."""
    tests, sentences = total(statuses), []
    if tests:
        sentences.append(f"{_counts_in_words(tests)}.")
        sentences += _about(tests.broken, "", "is broken by this change", "are broken by this change")
        sentences += _about(tests.already_failing, "", "was failing already", "were failing already")
    flaky = "failed in only one of two tries"
    sentences += _about(_once(each.flaky for each in statuses), "flaky test", flaky, flaky)
    if not changes_tests:
        return sentences + ["No test was changed."] * bool(tests and not tests.failed)
    # A linter's comparison is empty and done at once. It must not speak for a runner that is still at work.
    if any(each.comparison for each in statuses) and all(each.comparison for each in statuses if each.tests):
        return sentences + _comparison_in_words(merged(statuses), is_readable=bool(tests))
    return sentences + ["Its changes to tests have not been examined yet."] * bool(tests and not tests.broken)


def _comparison_in_words(comparison: Comparison, *, is_readable: bool) -> list[str]:
    without = "without this change"
    sentences = [
        *_about(comparison.proving, "new test", f"fails {without}", f"fail {without}"),
        *_about(comparison.pass_either_way, "new test", "passes either way", "pass either way"),
        *_about(comparison.updated, "test", "now expects something else", "now expect something else"),
        *_about(list(comparison.weakened), "test", "was weakened", "were weakened"),
        *_about(comparison.not_run, "test", "that it changes was not run", "that it changes were not run"),
    ]
    if comparison.originals_fail:
        sentences.append("With your original tests, the check fails on the new code.")
    elif comparison.not_made:
        sentences.append(_NOT_MADE[comparison.not_made])
    elif is_readable and not (comparison.weakened or comparison.not_run):
        sentences.append("No test was weakened.")
    return sentences


def is_doubtful(statuses: Sequence[CheckStatus], *, changes_tests: bool) -> bool:
    """Whether a pass deserves a second look."""
    found = merged(statuses)
    is_pending = changes_tests and any(each.tests and not each.comparison for each in statuses)
    doubts = found.weakened, found.not_run, found.originals_fail, found.not_made, is_pending
    return any(doubts) or any(each.flaky for each in statuses)


def _about(names: Sequence[str], noun: str, singular: str, plural: str) -> list[str]:
    subject = count(len(names), noun) if noun else f"{len(names):,}"
    return [f"{subject} {singular if len(names) == 1 else plural}."] * bool(names)


def details_of_tests(statuses: Sequence[CheckStatus]) -> Iterator[Detail]:
    """The tests that the sentences count, by name."""
    tests = total(statuses) or TestSummary()
    yield from _named("Broken by this change", "bad", tests.broken)
    yield from _named("Failing already", "plain", tests.already_failing)
    yield from _named("Flaky", "warning", _once(each.flaky for each in statuses))
    yield from _details_of(merged(statuses))


def comparison_note(comparison: Comparison) -> str:
    """A comparison by itself, since it may arrive after a front has shown the proposal."""
    if names := [detail.text for detail in _details_of(comparison)]:
        return "\n".join(names)
    return " ".join(_comparison_in_words(comparison, is_readable=False))


def _details_of(comparison: Comparison) -> Iterator[Detail]:
    for how in ("removed", "skipped", "loosened"):
        names = [name for name, each in comparison.weakened.items() if each == how]
        yield from _named(f"{how.capitalize()}, although the original fails on the new code", "bad", names)
    yield from _named("Updated, and the original fails on the new code", "warning", comparison.updated)
    yield from _named("Changed or removed, and not run by the checks", "warning", comparison.not_run)
    yield from _named("Fails without this change", "good", comparison.proving)
    yield from _named("Passes either way", "warning", comparison.pass_either_way)


def _named(heading: str, tone: Tone, names: Sequence[str]) -> list[Detail]:
    text = f"{heading}: {listed(names, MAX_NAMED)}"
    return [Detail(text=text, tone=tone, tests=[*names[:MAX_NAMED]])] if names else []
