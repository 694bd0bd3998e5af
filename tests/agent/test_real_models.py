"""What real models and servers do wrong, and how a run stands up to it."""

from dataclasses import replace

import pytest

from galley.agent import request, retries
from galley.events import Notice, ReplyDropped, ReplyFinished, ToolStarted
from galley.scripted import prompts
from galley.scripted.replies import call, fault, reply, thinking

FILES = {"a.txt": "one\ntwo\n"}
READ = call("read_file", path="a.txt")
FAILED_REPLIES = {
    "was empty": [reply(), reply(thinking("Hm.")), reply(" \n")],
    "held none": [reply("I will read it.", stop="tool_use")],
    "written as text": [
        'Reading.\n<function_calls>\n<invoke name="read_file">',
        '<tool_call>{"name": "read_file", "arguments": {}}</tool_call>',
        '```json\n{"name": "edit_file", "input": {}}\n```',
    ],
}


@pytest.mark.parametrize(
    ("cause", "bad"), [(cause, each) for cause, all in FAILED_REPLIES.items() for each in all]
)
async def test_a_reply_that_plainly_failed_is_asked_for_once_more(galley, cause, bad):
    project = galley(FILES)
    assert (await project.run(bad, READ, bad, "Here.")).summary == "Here."
    assert cause in project.told()
    failed = await project.run(bad, bad)
    assert failed.outcome == "failed" and cause in failed.reason
    assert (await project.run("Back.")).summary == "Back."


@pytest.mark.parametrize(
    "words", ['Its manifest is:\n{"name": "shop"}', "I used read_file, as <tool_call> says."]
)
async def test_words_that_only_resemble_a_call_end_the_run(galley, words):
    assert (await galley(FILES).run(words)).summary == words


async def test_broken_json_gets_an_error_for_that_call_alone(galley, server):
    broken = replace(READ, text='{"path": "a.txt" "limit": 3}')
    assert (await galley(FILES).run(reply(broken, READ), "Done.")).steps == 2
    first, second = server.results
    assert first.is_error and '"a.txt" "limit"' in first.text and "read_file{path" in first.text
    assert second.text == "1|one\n2|two"


EDIT = {"old": "one", "new": "1\n1"}


@pytest.mark.parametrize(
    "shape",
    [
        call("edit_file", path="a.txt", edits='[{"old": "one", "new": "1\n1"}]'),
        call("edit_file", path="a.txt", edits=EDIT),
        call("edit_file", path="a.txt", edits=['{"old": "one", "new": "1\\n1"}']),
        call("edit_file", path="a.txt", **EDIT),
        call("edit_file", file_path="a.txt", old_string="one", new_string="1\n1", replace_all=None),
        replace(call("edit_file"), text='{"path": "a.txt", "edits": [{"old": "one", "new": "1\n1"}]}'),
        call("more", tool="edit_file", input={"path": "a.txt", "edits": [EDIT]}),
        call("more", tool="edit_file", path="a.txt", edits=[EDIT]),
    ],
)
async def test_arguments_in_another_clear_shape_are_taken(galley, shape):
    project = galley(FILES)
    await project.run(shape, "Done.")
    assert project.drafted("a.txt") == "1\n1\ntwo\n"
    assert project.of(ToolStarted)[0].name == "edit_file"


async def test_arguments_that_could_mean_two_things_are_refused(galley, server):
    project = galley(FILES)
    await project.run(call("edit_file", path="a.txt", edits=[EDIT], old="two", new="2"), "Done.")
    assert server.results[0].is_error and project.drafted("a.txt") == FILES["a.txt"]


@pytest.fixture
def waits(monkeypatch):
    """The waits that a run would make. It makes none."""
    planned, delay = [], retries.Retries._delay
    monkeypatch.setattr(retries.Retries, "_delay", lambda *given: planned.append(delay(*given)) or 0)
    return planned


async def test_an_overload_is_waited_out_for_minutes(galley, waits):
    project = galley(FILES)
    assert (await project.run(*[fault(529)] * retries.FREE_RETRIES, "Done.")).outcome == "done"
    assert sum(waits) > 240 and max(waits) <= 30


async def test_replies_that_break_off_are_paid_for_only_a_few_times(galley, waits):
    project = galley(FILES)
    assert (await project.run(*[reply("Half", cut_after=-2)] * 7)).outcome == "failed"
    assert len(project.of(ReplyDropped)) == 7


async def test_a_refusal_gives_the_apis_explanation(galley):
    details = {"type": "refusal", "category": "cyber", "explanation": "It looks like\x1b[2J malware."}
    ended = await galley(FILES).run(reply("No", stop="refusal", stop_details=details))
    assert "cyber: It looks like" in ended.reason and "\x1b" not in ended.reason


async def test_thinking_and_a_long_input_show_as_activity(galley):
    project, seen = galley(FILES), []
    project.client.follow(lambda update: seen.append(update.state.activity) if update.state else None)
    await project.run(reply(thinking(""), call("write_file", path="b.txt", content="x" * 2500)), "Done.")
    assert seen.index("Thinking") < seen.index("Writing a call to write_file (2 kB)")


@pytest.mark.parametrize(("most", "warnings"), [(4096, 1), (10**6, 0)])
async def test_a_server_that_trims_the_prompt_is_noticed(galley, monkeypatch, most, warnings):
    monkeypatch.setattr(
        prompts.Prompts, "charge", lambda _, prompt: {"input_tokens": min(most, prompt.end.tokens)}
    )
    project = galley({f"{name}.txt": f"filler {name} of a long and dull file\n" * 900 for name in range(3)})
    await project.run(*(call("read_file", path=f"{name}.txt") for name in range(3)), "Done.")
    assert sum("may be cutting" in each.text for each in project.of(Notice)) == warnings


def lifetimes(server):
    return [each["system"][0]["cache_control"].get("ttl", "5m") for each in server.requests]


async def test_the_long_cache_is_for_a_review_and_not_for_helpers(galley, server):
    project = galley(FILES)
    await project.run(call("delegate", task="Look."), "Seen.", "Done.")
    assert lifetimes(server) == ["1h", "5m", "1h"]
    assert all(each.request_id.startswith("req_") for each in project.of(ReplyFinished))


async def test_an_unattended_run_takes_the_long_cache_after_a_slow_call(galley, server, monkeypatch):
    project = galley(FILES, interactive=False)
    await project.run(READ, "Done.")
    monkeypatch.setattr(request, "SLOW_SECONDS", 0)
    await project.run("Done.")
    assert lifetimes(server) == ["5m", "5m", "1h"]
