"""A model as slow as a real one: how much of the wait is not the model's own."""

from galley.scripted.replies import call, reply
from tests.bench.measuring import Samples, against, bare_loop, galley_run, heading, play
from tests.bench.trees import restore, task_on, tree

TEST_SUITE = "sleep 3"
CLOSING_WORDS = (
    "I marked the five functions, each on the line that defines it, and changed nothing else. Their callers "
    "need no change, since the signatures are the same. I read each file before I edited it, and searched for "
    "other definitions of the same names; there are none. The project's tests run as its configured check, so "
    "see their result beside the diff before you accept it."
)


async def paced(options):
    root, samples = tree(options.trees[len(options.trees) // 2]), Samples()
    calls, paths = task_on(root, options.seed)
    by_tool = [[each for each in calls if each.name == name] for name in ("search", "read_file", "edit_file")]
    work = [
        ("I will find the functions first.", *by_tool[0]),
        ("Now their files.", *by_tool[1]),
        ("Marking them.", *by_tool[2]),
    ]
    scripts = {
        "the check follows the closing words": work,
        "the model also runs the tests itself": [*work, ("Testing.", call("run_shell", command=TEST_SUITE))],
    }
    heading("Time beyond the model's own: 0.5 s to the first token, 80 tokens a second, a 3 s test suite")
    for name, parts in scripts.items():
        turns = [reply(*each, first_token=0.5, rate=80) for each in (*parts, (CLOSING_WORDS,))]
        for label, command in (
            ("bare", bare_loop(TEST_SUITE)),
            ("galley", galley_run("--check", TEST_SUITE)),
        ):
            server, _, ended = play(command, root, turns)
            restore(root, paths)
            model = sum(request.finished - request.arrived for request in server.requests)
            samples[label, name].append(ended - server.requests[0].arrived - model)
        against(name, samples(("galley", name)), samples(("bare", name)), unit="s")
