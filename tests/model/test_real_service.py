"""The one test that reaches Anthropic's service. It costs a few cents, and runs only with a key given for it:

GALLEY_TEST_API_KEY=... pytest -s -m opt_in tests/model/test_real_service.py
"""

import os

import pytest

from galley.events import ReplyDropped, ReplyFinished

KEY = os.environ.get("GALLEY_TEST_API_KEY")

pytestmark = [pytest.mark.opt_in, pytest.mark.skipif(not KEY, reason="GALLEY_TEST_API_KEY is not set")]


async def test_a_fix_and_a_follow_up(galley, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.delenv("ANTHROPIC_BASE_URL")
    project = galley({"add.py": "def add(a, b):\n    return a - b\n"}, max_cost=0.25, answers=["deny"] * 10)
    outcomes = [await project.run(task=task) for task in ("Fix `add`.", "Give it a docstring.")]
    replies = project.of(ReplyFinished)
    for each in replies:
        print(each.request_id, each.stop_reason, each.usage)
    assert [each.outcome for each in outcomes] == ["done", "done"], [each.reason for each in outcomes]
    assert "a + b" in project.drafted("add.py")
    assert all(each.request_id for each in replies) and not project.of(ReplyDropped)
    assert replies[-1].usage.cache_read_tokens
