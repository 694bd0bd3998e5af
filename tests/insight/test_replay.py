"""`galley replay` on the screen and as a page."""

import re
import threading
from html.parser import HTMLParser

import pytest

from galley.events import RunStarted, ToolFinished
from galley.insight.stats import gather
from galley.scripted.replies import call, fault, pause, reply, thinking
from galley.scripted.server import KEY
from galley.store.log import read_log
from galley.store.sessions import SessionStore
from galley.telemetry.trace import runs_in
from galley.text.format import dollars

FILES = {"app.py": "a = 1\nb = 2\nc = 3\n"}
HOSTILE = '</pre><script>alert(1)</script><img src="https://example.com/x">\x1b[2J\u202e'


def edit(old, new, path="app.py"):
    return call("edit_file", path=path, edits=[{"old": old, "new": new}])


def log_path(driver):
    return SessionStore(str(driver.root)).path_of(driver.session.id)


def in_order(text, *parts):
    assert re.search(".*".join(map(re.escape, parts)), text, re.DOTALL), text


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.text += data


async def test_each_step_shows_its_words_its_calls_and_only_its_own_diff(galley, command, server):
    driver = galley(FILES)
    await driver.run(
        reply("First a.", edit("a = 1", "a = 10")),
        reply("Then again.", edit("a = 10", "a = 100"), call("move_file", path="app.py", to="main.py")),
        edit("c = 3", "c = 30", "main.py"),
        call("delete_file", path="main.py"),
        "All done.",
        task="Raise a.",
    )
    asked = len(server.requests)
    status, out, _ = await command("replay", driver.session.id)
    assert (status, len(server.requests)) == (0, asked)
    _, *steps = re.split(r"(?m)^Step \d+", out)
    assert "> Raise a." in out
    in_order(steps[0], "First a.", "Edit app.py", "- a = 1\n", "+ a = 10\n")
    in_order(steps[1], "Then again.", "- a = 10\n", "+ a = 100\n")
    assert "rename app.py to main.py" in steps[1]
    in_order(steps[2], "main.py:3", "+ c = 30")
    assert "+ a" not in steps[2]
    in_order(steps[3], "- a = 100", "- c = 30")
    in_order(steps[4], "All done.", "Done · 5 steps")


async def test_decisions_dropped_replies_and_rewinds_are_told(galley, command):
    driver = galley(FILES)
    await driver.run(edit("a = 1", "a = 10"), "One.")
    await driver.apply()
    edited = threading.Event()
    driver.client.subscribe(lambda event: isinstance(event, ToolFinished) and edited.set())
    cut_off = reply(edit("b = 2", "b = 666"), pause(edited), "and", stop="max_tokens")
    second = await driver.run(cut_off, edit("b = 2", "b = 20"), "Two.", task="Second task")
    driver.session.rewind(second.run)
    _, out, _ = await command("replay")
    in_order(
        out, "accepted 1 hunk", "rewound later", "taken back", "cut off", "+ b = 20", "Rewound", "- b = 20"
    )
    assert "+ b = 666" not in out
    assert "- a = 10" not in out
    _, out, _ = await command("replay", "--run", second.run[:6])
    assert "Second task" in out
    assert "One." not in out


async def test_full_shows_what_the_model_was_told(galley, command):
    driver = galley({**FILES, "AGENTS.md": "Prefer tabs.\n"})
    await driver.run(reply(thinking("Let me look."), call("read_file", path="app.py")), "Seen.")
    hidden = ("You are Galley", "Prefer tabs.", "Let me look.", "2|b = 2")
    in_order((await command("replay", "--full")).out, *hidden)
    brief = (await command("replay")).out
    assert not [each for each in hidden if each in brief]


async def test_a_log_is_replayed_by_its_path_after_a_crash(galley, command, tmp_path):
    driver = galley(FILES)
    await driver.run(edit("a = 1", "a = 10"), "Done.")
    whole = log_path(driver).read_bytes()
    torn = tmp_path / "from a colleague.jsonl"
    for end in (match.end() + 9 for match in re.finditer(b"\n", whole)):
        torn.write_bytes(whole[:end])
        for flags in ((), ("--verify",), ("--html", tmp_path / "page.html"))[: 1 + end % 3]:
            status, _, err = await command("replay", torn, *flags)
            assert status == 0 or "holds no run" in err
    torn.write_bytes(whole[: whole.index(b'{"type":"run_finished"')])
    in_order((await command("replay", torn)).out, "+ a = 10", "The log ends here")


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "no sessions yet"),
        (["../x"], 2, "neither a session nor a log file"),
        (["notes.txt"], 1, "damaged"),
        (["--verify", "--html"], 2, "not allowed with"),
    ],
)
async def test_wrong_use(command, project, words, status, message):
    (project / "notes.txt").write_text("Hello\n")
    ended = await command("replay", *words)
    assert ended.status == status
    assert message in ended.err


async def test_log_text_stays_text(galley, command, project):
    driver = galley({"app.py": b"caf\xe9 = 1\nb = 2\n"})
    turn = reply(HOSTILE, call("write_file", path='"><b>.txt', content=HOSTILE), edit("b = 2", "b = 3"))
    await driver.run(turn, call(HOSTILE[:20], path=HOSTILE), HOSTILE, task=HOSTILE)
    assert not re.search("[\x1b\u202e]", (await command("replay", "--full")).out)
    assert (await command("replay", "--html")).status == 0
    page = Page(project / f"{driver.session.id}.html")
    assert not page.tags & {"script", "img", "link", "a", "iframe"}
    assert not page.attributes & {"src", "href"}
    assert "<script>alert(1)</script>" in page.text
    assert "\\u202e" in page.text
    assert "caf\\xe9" in page.text


async def test_the_page_accounts_for_all_time_and_money(galley, command, project):
    driver = galley(FILES)
    finished = await driver.run(
        fault(529, retry_after=0),
        call("delegate", task="Look."),
        call("read_file", path="app.py"),
        "It has three lines.",
        edit("a = 1", "a = 10"),
        "Done.",
    )
    [run] = runs_in(read_log(log_path(driver)).events)
    assert run.usage.tokens == finished.usage.tokens
    assert run.usage.cost == pytest.approx(finished.usage.cost)
    assert sum(run.time_spent().values()) == pytest.approx(finished.time - driver.of(RunStarted)[0].time)
    await command("replay", "--html", "page.html")
    text = Page(project / "page.html").text
    in_order(text, "Where the time went", "Where the money went", "Helpers", "dropped", "haiku", "+a = 10")
    assert (await command("replay", "--html", log_path(driver))).status == 2
    assert "Cannot write" in (await command("replay", "--html", "absent/page.html")).err


async def test_the_log_grows_with_the_conversation_and_holds_no_key(galley):
    driver = galley({"big.py": "".join(f"line_{number} = 0\n" for number in range(3000))})
    sizes = []
    for block in range(3):
        turns = [edit(f"line_{block * 10 + each} = 0", "changed = 1", "big.py") for each in range(10)]
        await driver.run(*turns, "Done.")
        sizes.append(log_path(driver).stat().st_size)
    assert sizes[2] - sizes[1] < 1.25 * (sizes[1] - sizes[0])
    assert KEY.encode() not in log_path(driver).read_bytes()


async def test_a_denied_command_is_no_failure_and_a_later_summary_is_paid_for(galley, command, project):
    driver = galley(FILES, answers=["deny"])
    await driver.run(call("run_shell", command="echo hello", access="network"), "Done.")
    driver.server.add("A summary.")
    driver.session.runner.compact(driver.client)
    await driver.session.runner.wait()
    await command("replay", "--html", "page.html")
    in_order(Page(project / "page.html").text, "0 of 1", "echo hello", "denied", "Summarised")
    figures = gather([driver.app.store])
    assert figures.runs[0].cost < figures.total.cost == pytest.approx(driver.session.transcript.state.cost)


async def test_the_timeline_has_what_the_user_did_and_the_total(galley, command, tmp_path):
    driver = galley({"a.txt": "a\n"}, check=["echo looked; test -f c.txt"])
    writes = [call("write_file", path=name, content="new\n") for name in ("b.txt", "c.txt")]
    await driver.run(reply(*writes), "Done.")
    driver.review.discard([(await driver.hunks())[1].id], "<not> that")
    driver.review.check()
    await driver.session.runner.wait()
    await driver.apply()
    await driver.run("Nothing more.")
    await command("replay", "--html", str(tmp_path / "page.html"))
    page, cost = (tmp_path / "page.html").read_text("utf-8"), dollars(driver.session.transcript.state.cost)
    parts = (
        "discarded 1 hunk in c.txt. &lt;not&gt;",
        "Check echo",
        "exit status 1",
        "looked",
        "accepted 1 hunk in b.txt",
    )
    in_order(page, "in all", cost, "Afterwards", *parts, "Nothing more.")
