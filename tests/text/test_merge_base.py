from hypothesis import given
from hypothesis import strategies as st

from galley.text.lines import bare_lines
from galley.text.merge_base import Base

LINES = st.lists(st.sampled_from(["a\n", "a\r\n", "\ufeffa\n", "b\n", "\n"]), max_size=5)


@given(LINES, LINES, LINES, LINES)
def test_a_version_is_bare_as_it_would_be_alone(head, old, new, tail):
    assert Base(head + old + tail).bare_version(head + new + tail) == bare_lines(head + new + tail)
