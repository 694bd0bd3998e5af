"""A session log, damaged in seeded ways, opens or is named as damaged, and never changes a file."""

import json
from collections import Counter
from random import Random

import pytest

from galley.errors import GalleyError
from galley.scripted.replies import call, reply
from galley.store.sessions import SessionStore
from tests.faults.unlucky import edit
from tests.support.files import tree_state

ODD_VALUES = [None, True, -1, 2**70, 1.5, "", "x", "\0", "\ud800", [], [[]], {}, {"blob": "x"}]


def odd(random, value):
    """`value` with one part of it replaced or left out."""
    if not (value and isinstance(value, dict | list)) or random.random() < 0.1:
        return random.choice(ODD_VALUES)
    key = random.choice(list(value) if isinstance(value, dict) else range(len(value)))
    if random.random() < 0.1:
        del value[key]
    else:
        value[key] = odd(random, value[key])
    return value


def damaged(random, lines):
    lines, at = list(lines), random.randrange(len(lines))
    line, cut = lines[at], random.randrange(len(lines[at]))
    lines[at : at + 1] = random.choice(
        [
            [],
            [line, line],
            [random.choice(lines)],
            [line[:cut]],
            [line[:cut] + random.randbytes(1) + line[cut + 1 :]],
            [bytes(len(line))],
            [b"[" * 100_000 + b"\n"],
            *[[json.dumps(odd(random, json.loads(line)), separators=(",", ":")).encode() + b"\n"]] * 7,
        ]
    )
    return b"".join(lines)


@pytest.mark.parametrize("rounds", [300, pytest.param(10_000, marks=pytest.mark.opt_in)])
@pytest.mark.timeout(900)
async def test_a_damaged_log_opens_or_is_named(galley, rounds):
    project = galley({"a.txt": "one\ntwo\nthree\n", "b.txt": "b\n"}, check=["true"], allowed=["shell"])
    changes = (
        edit("a.txt", "one", "1"),
        edit("a.txt", "three", "3"),
        call("move_file", path="b.txt", to="c.txt"),
    )
    await project.run(call("read_file", path="a.txt"), reply(*changes), "Done.")
    await project.apply([(await project.hunks())[0].id])
    await project.review.revert()
    await project.run(call("write_file", path="d.txt", content="d\n"), "Done.")
    project.session.rewind(project.session.runner.last_run.run)
    project.review.discard([(await project.hunks())[0].id])
    session, before = project.session.id, tree_state(project.root)
    await project.app.close()
    path = SessionStore(str(project.root)).path_of(session)
    lines, client, outcomes = path.read_bytes().splitlines(keepends=True), galley().client, Counter()
    for number in range(rounds):
        path.write_bytes(data := damaged(Random(number), lines))
        assert len(await client.app.sessions()) == 1
        try:
            await client.review(client.session(session)).proposal()
            outcomes["opened"] += 1
        except GalleyError as error:
            assert str(path) in str(error) and path.read_bytes() == data, number
            outcomes["named"] += 1
        await client.app.close_session(session)
    print(dict(outcomes))
    assert len(outcomes) == 2 and tree_state(project.root) == before
