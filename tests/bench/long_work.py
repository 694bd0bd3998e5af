"""Long sessions, large inputs and large stores."""

import argparse
import itertools
import random
import statistics
import time
from pathlib import Path

from galley.app.app import App
from galley.scripted.replies import call
from galley.store.memory import Memory
from galley.text.redaction import Redactor
from tests.bench.measuring import Samples, against, galley_run, heading, play, within
from tests.bench.trees import task_on, tree

STEPS = 1000
FACTS = 100_000


async def long_work(options):
    root, samples = tree("small"), Samples()
    heading("Long work")
    redaction()
    await thousand_steps(root, samples)
    for size in (100_000, 400_000):
        server, _, _ = play(
            galley_run(),
            root,
            [call("write_file", path="new.txt", content="a line\n" * (size // 7)), "Done."],
        )
        samples[size].append(1000 * (server.requests[1].arrived - server.requests[0].arrived))
    against("a tool input of 400 kB, against one of 100 kB", samples(400_000), samples(100_000))
    recall(root, samples, random.Random(options.seed))
    if "django" in options.trees:
        calls, _ = task_on(tree("django"), options.seed)
        look_ups = [
            call("code_info", query="definition", name=each.input["pattern"])
            for each in calls
            if each.name == "search"
        ]
        server, _, _ = play(galley_run(), tree("django"), [calls[1], *look_ups[1:], "Done."])
        samples.add_steps("django", look_ups[1:], server)
        within("the first definition by name on Django", samples["django code_info"][0])


async def thousand_steps(root, samples):
    reads = [
        call("read_file", path=f"package/module{step % 20}.py", offset=step // 20 + 1, limit=30)
        for step in range(STEPS)
    ]

    def author(request):
        wants_summary = "summary" in str(request["messages"][-1]["content"][-1])[:300]
        return "Much was read." if wants_summary else reads.pop() if reads else "Done."

    limits = (
        "--max-steps",
        "2000",
        "--max-cost",
        "1000",
        "--set",
        "max_tokens=1000000000",
        "--set",
        "context_window=40000",
    )
    server, _, _ = play(galley_run(*limits), root, author, context_window=40_000)
    assert not (reads or server.rejections)
    gaps = [1000 * (after.arrived - before.finished) for before, after in itertools.pairwise(server.requests)]
    first, last = statistics.median(gaps[:200]), statistics.median(gaps[-200:])
    against("the last 200 of 1,000 steps in a 40,000-token window, against the first 200", last, first)
    for _ in range(3):
        app = App([str(root)], ())
        with samples.timing("resume"):
            app.open_session(app.store.ids()[0])
        await app.close()
    within("resuming that session", samples("resume"))


def redaction():
    redactor, samples = Redactor(lambda: b"key"), Samples()
    redactor.add(f"made-up-secret-{number}" for number in range(50))
    result = Path(argparse.__file__).read_text()[:40_000]
    for times in (1, 10) * 9:
        # Processor time, since on a busy machine the longer run is interrupted more often.
        started = time.thread_time()
        redactor.redact(result * times)
        samples[times].append(1000 * (time.thread_time() - started))
    within("redacting a full tool result of source code, with 50 known secrets", samples(1), 5)
    against("redacting ten times as much", samples(10), samples(1), 12)


def recall(root, samples, chance):
    """Words follow Zipf's law, so that queries hold very common ones."""
    words = [f"word{rank}" for rank in range(20_000)]
    weights = list(itertools.accumulate(1 / rank for rank in range(1, len(words) + 1)))

    def sentence(length):
        return " ".join(chance.choices(words, cum_weights=weights, k=length))

    memory = Memory(str(root))
    memory.remember((f"fact {number}", sentence(15)) for number in range(FACTS))
    for _ in range(50):
        with samples.timing("recall"):
            assert memory.recall(sentence(4), 10)
    within("`recall` among 100,000 facts, slowest of 50", max(samples["recall"]))
