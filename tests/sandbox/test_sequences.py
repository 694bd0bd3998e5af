"""Whatever the user, the agent and commands do in turn, a command sees the snapshot over the real files."""

import random

from galley.changes import File
from tests.sandbox.bench import for_real

SHOW = "find . -type f | LC_ALL=C sort | xargs grep -H '' /dev/null; true"


def clashes(one, other):
    return f"{one}/".startswith(f"{other}/") or other.startswith(f"{one}/")


def changed(files, name, text):
    """A file takes the place of whatever is in its way, and a removal takes a folder with all that it holds."""
    if text is None:
        return {other: old for other, old in files.items() if not f"{other}/".startswith(f"{name}/")}
    return {other: old for other, old in files.items() if not clashes(name, other)} | {name: text}


def line_for(name, text):
    if text is None:
        return f"rm -rf {name}"
    parts = name.split("/")
    folders = ["/".join(parts[:depth]) for depth in range(1, len(parts))]
    make = "".join(f"test -d {each} || {{ rm -f {each}; mkdir {each}; }}; " for each in folders)
    return f"{make}test -f {name} || rm -rf {name}; echo {text.strip()} > {name}"


async def test_random_turns(either):
    dice, bench = random.Random(1), await either()
    real, viewed, history = {}, {}, []
    for turn in range(60):
        name = "/".join(dice.choices("ab", k=dice.randint(1, 3)))
        text = dice.choice([None, f"{turn:02}\n", f"{turn:02}\n"])
        who = dice.choice(["user", "user", "agent", "command", "command", "discard"])
        history.append((who, name, text))
        if who == "user":
            for_real(bench.root, f"{{ {line_for(name, text)}; }} || true")
            drafted = {each for each in {*real, *viewed} if real.get(each) != viewed.get(each)}
            real = changed(real, name, text)
            viewed = real if any(clashes(name, each) for each in drafted) else changed(viewed, name, text)
        elif who != "command":
            viewed = changed(viewed, name, text) if who == "agent" else real
        bench.snapshot.clear()
        differing = [each for each in {*real, *viewed} if real.get(each) != viewed.get(each)]
        bench.draft({each: File(viewed[each]) if each in viewed else None for each in differing})
        if who != "command" and dice.random() < 0.4:
            continue
        before, viewed = viewed, changed(viewed, name, text) if who == "command" else viewed

        result = await bench.run(f"{line_for(name, text)} 2>&-; {SHOW}" if who == "command" else SHOW)

        assert result.tail == "".join(f"./{each}:{viewed[each]}" for each in sorted(viewed)), history
        written = {
            each: viewed.get(each) for each in {*before, *viewed} if before.get(each) != viewed.get(each)
        }
        assert bench.written(result) == written, history
        assert all(write.before_known for write in result.writes)
