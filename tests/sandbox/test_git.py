"""Git on the draft does what the model expects, or is refused with the way that works."""

import pytest

from tests.sandbox.bench import GIT, commit_all, for_real

HISTORY = "git branch old; echo newer > a; echo new > b; git add -A; git commit -qm Second"
STASH = "echo stashed > a; git stash -q; echo again > b; git stash -q"
LINES = {
    "git checkout -q old": "another commit",
    "git switch -q --detach HEAD~1 && cat a": "another commit",
    "git reset -q --hard old": "another commit",
    "sh switch.sh": "another commit",
    "git stash pop -q": "stash of the user's",
    "git stash apply -q": "stash of the user's",
    # With nothing to stash, this takes the user's too.
    "git stash -q; git stash pop -q": "stash of the user's",
    "git checkout -q old; cat a; git checkout -q -": {},
    "git checkout -qb next; echo mine > a; git commit -qam Third": {"a": "mine\n"},
    "git checkout -q old -- a": {"a": "first\n"},
    "git revert -n HEAD": {"a": "first\n", "b": None},
    "echo mine > a; git stash -q; git stash pop -q": {"a": "mine\n"},
    "git stash apply -q 1": {"a": "stashed\n"},
    "git worktree add -q --detach $(mktemp -d) old": {},
}


async def test_what_would_undo_commits_or_take_the_users_stash_is_held_back(each_backend):
    bench = await each_backend({"a": "first\n", "switch.sh": "git checkout -q old"})
    commit_all(bench.root)
    for_real(bench.root, f"{HISTORY}; {STASH}")

    for line, expected in LINES.items():
        bench.snapshot.clear()
        result = await bench.run(line.replace("git ", f"{GIT} "))
        assert result.exit_code == 0, result.tail
        if isinstance(expected, str):
            assert expected in result.held_back, line
        else:
            assert (result.held_back, bench.written(result)) == ("", expected), line


@pytest.mark.parametrize("has_own", [False, True])
async def test_a_stash_and_its_pop_in_separate_commands_lose_nothing(each_backend, has_own):
    bench = await each_backend({"a": "first\n"})
    commit_all(bench.root)
    for_real(bench.root, "echo stashed > a; git stash -q" if has_own else "true")
    bench.draft({"a": "drafted\n"})

    stashed = await bench.run(f"{GIT} stash")
    await bench.run(f"{GIT} stash pop")

    assert "stash and pop in one" in stashed.held_back + "".join(stashed.notes)
    assert await bench.output("cat a") == "drafted\n"
