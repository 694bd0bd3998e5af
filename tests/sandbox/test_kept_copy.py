"""A project's copy is kept between runs, and a later run still sees exactly the project."""

import os
import time

import pytest

from galley.sandbox.files import kept_copies
from galley.workspace.folders import cache_folder
from tests.sandbox.bench import for_real
from tests.support.files import write_tree

FILES = {
    ".gitignore": "node_modules\nbuild\n",
    "a": "real\n",
    "src/b": "real\n",
    **{f"node_modules/{name}/index.js": f"{name}\n" for name in ("one", "two", "six", "ten")},
}
EVERYTHING = (
    "find . -printf '%p %y %l\\n' | sort; find . -type f -printf '%p %m\\n' | sort; grep -r '' . | sort"
)


@pytest.fixture(autouse=True)
def keep_small_copies(monkeypatch):
    monkeypatch.setattr(kept_copies, "MIN_FILES", 0)


def kept():
    return sorted(each for each in cache_folder().glob("sandbox/copies/*") if each.is_dir())


@pytest.mark.parametrize("way", ["copy", "polled copy"])
@pytest.mark.parametrize(
    ("command", "meanwhile"),
    [
        ("mkdir build node_modules/new; echo x > build/out; echo x >> node_modules/one/index.js", "true"),
        ("f=node_modules/one/index.js; cp -p $f old; echo eno > $f; touch -r old $f; chmod 0 src", "true"),
        ("rm -r src node_modules/one; ln -s / src; touch node_modules/one; rm a; mkdir -p a/b", "true"),
        ("true", "f=node_modules/one/index.js; cp -p $f old; echo eno > $f; touch -r old $f; chmod +x a"),
        ("true", "cd node_modules; touch -r one/* two/*; mv one x; mv two one; mv x two; rm -r six"),
        ("true", "rm -r src a; ln -s node_modules src; mkdir a; echo new > a/file"),
    ],
)
async def test_a_later_run_sees_the_project_and_nothing_else(open_bench, way, command, meanwhile):
    first = await open_bench(way, FILES)
    first.draft({"a": "drafted\n", "new/file": "drafted\n"})
    untouched = await first.output("stat -c '%i %z' node_modules/ten/index.js")
    await first.output(command)
    await first.sandbox.close()
    for_real(first.root, meanwhile)

    later = await open_bench(way)

    assert await later.output(EVERYTHING) == for_real(first.root, EVERYTHING)
    assert await later.output("stat -c '%i %z' node_modules/ten/index.js") == untouched


async def test_a_secret_that_was_exposed_does_not_stay_in_the_cache(open_bench):
    bench = await open_bench("copy", FILES | {".env": "KEY=hunter2"}, expose=(".env",))
    await bench.output("grep -q hunter2 .env")
    await bench.sandbox.close()
    assert not [*kept()[0].rglob(".env")]


async def test_sessions_at_once_have_a_copy_each_and_a_damaged_record_is_harmless(open_bench):
    benches = [await open_bench("copy", FILES), await open_bench("copy")]
    for number, bench in enumerate(benches):
        await bench.output(f"mkdir build; echo {number} > build/mine")
    assert [await each.output("cat build/mine") for each in benches] == ["0\n", "1\n"]
    for bench in benches:
        await bench.sandbox.close()
    for copy in kept():
        copy.with_suffix(".stamps").write_bytes(b"\xff")
    assert await (await open_bench("copy")).output(EVERYTHING) == for_real(benches[0].root, EVERYTHING)


@pytest.mark.parametrize("limit", ["count", "size", "age", "smallness"])
async def test_copies_past_a_limit_are_removed(open_bench, tmp_path, monkeypatch, limit):
    async def use(name):
        bench = await open_bench("copy", roots=[write_tree(tmp_path / name, {name: "x" * 100})])
        await bench.output("true")
        await bench.sandbox.close()

    await use("old")
    days = kept_copies.MAX_DAYS + 1 if limit == "age" else 1
    os.utime(kept()[0].with_suffix(".size"), (time.time() - days * 86_400,) * 2)
    changed = {"count": ("MAX_COPIES", 1), "size": ("MAX_BYTES", 150), "smallness": ("MIN_FILES", 2)}
    if limit in changed:
        monkeypatch.setattr(kept_copies, *changed[limit])
    await use("new")

    names = [path.name for copy in kept() for path in copy.rglob("*") if path.is_file()]
    assert names == (["old"] if limit == "smallness" else ["new"])
