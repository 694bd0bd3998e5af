"""Real tools on real projects see the draft, and the projects stay as they are."""

import json
import sys
import sysconfig

import pytest

from tests.sandbox.bench import for_real
from tests.support.files import tree_state, write_tree
from tests.support.programs import require

PYTHON = {
    "src/calc/__init__.py": "def add(a, b):\n    return a - b\n",
    "tests/test_calc.py": "from calc import add\n\ndef test_add():\n    assert add(1, 2) == 3\n",
}
# What pip leaves for `install -e`, by the two ways that build back ends have. It would need the network to run.
BY_PATH = {"calc.pth": "{root}/src\n"}
BY_FINDER = {
    "calc.pth": "import __editable___calc_finder\n",
    "__editable___calc_finder.py": """
import importlib.util, sys
class Finder:
    @classmethod
    def find_spec(cls, name, path=None, target=None):
        if name == "calc":
            return importlib.util.spec_from_file_location(name, "{root}/src/calc/__init__.py")
sys.meta_path.append(Finder)
""",
}


def make_environment(folder, root, install):
    for_real(root, f"'{sys.executable}' -m venv --without-pip '{folder}'")
    files = {name: text.format(root=root) for name, text in install.items()}
    write_tree(next(folder.glob("lib/*/site-packages")), files | {"tools.pth": sysconfig.get_path("purelib")})
    launcher = f"#!/bin/sh\nexec '{folder}/bin/python' -m pytest -q \"$@\"\n"
    write_tree(folder, {"bin/pytest": launcher})


@pytest.mark.parametrize(("place", "install"), [("my project/.venv", BY_PATH), ("elsewhere", BY_FINDER)])
async def test_pytest_on_an_editable_install(each_backend, tmp_path, monkeypatch, place, install):
    root = write_tree(tmp_path / "my project", PYTHON)
    make_environment(tmp_path / place, root, install)
    monkeypatch.setenv("PATH", str(tmp_path / place / "bin"), prepend=":")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    bench = await each_backend()
    before = tree_state(tmp_path)

    failing = await bench.run("pytest")
    bench.draft({"src/calc/__init__.py": "def add(a, b):\n    return a + b\n"})
    passing = await bench.run("pytest")

    assert "1 failed" in failing.tail
    assert "1 passed" in passing.tail
    assert failing.writes == passing.writes == ()
    assert tree_state(tmp_path) == before


@pytest.mark.parametrize("place", ["my project/.venv", "elsewhere"])
@pytest.mark.parametrize("install", [BY_PATH, BY_FINDER], ids=["path", "finder"])
async def test_every_editable_install_resolves_to_the_copy(open_bench, tmp_path, place, install):
    root = write_tree(tmp_path / "my project", PYTHON)
    make_environment(tmp_path / place, root, install | {"sitecustomize.py": "print('own')"})
    bench = await open_bench("copy")
    bench.draft({"src/calc/new.py": "print(__file__)"})

    output = await bench.output(f"cd /; '{tmp_path / place}/bin/python' -c 'import calc.new'")

    assert output.endswith(f"{root}/src/calc/new.py\n")
    assert output.startswith("own\n") or "sitecustomize" in for_real(
        root, f"ls {sysconfig.get_path('stdlib')}"
    )


async def test_edits_of_one_size_within_one_second_never_run_stale_bytecode(each_backend, monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    bench = await each_backend({"value.py": "print(0)\n", "real.py": "print(0)\n"})
    show = "python -Sc 'import value, real'"

    for number in range(1, 4):
        bench.draft({"value.py": f"print({number})\n"})
        (bench.root / "real.py").write_text(f"print({number})\n")
        assert await bench.output(show) == f"{number}\n{number}\n"
    assert await bench.output(f"echo 'print(7)' > value.py; {show}") == "7\n3\n"
    bench.draft({"value.py": "print(8)\n"})
    assert await bench.output(show) == "8\n3\n"
    bench.snapshot.clear()
    assert await bench.output(show) == "0\n3\n"


async def test_an_npm_workspace(each_backend, tmp_path):
    require("npm")
    root = write_tree(
        tmp_path / "my project",
        {
            ".gitignore": "node_modules\n",
            "package.json": json.dumps({"workspaces": ["packages/*"], "scripts": {"test": "node --test"}}),
            "packages/calc/package.json": json.dumps({"name": "@demo/calc", "version": "1.0.0"}),
            "packages/calc/index.js": "exports.add = (a, b) => a - b;\n",
            "packages/app/package.json": json.dumps({"name": "app", "dependencies": {"@demo/calc": "1.0.0"}}),
            "packages/app/app.test.js": "require('assert').equal(require('@demo/calc').add(1, 2), 3);\n"
            "require('fs').writeFileSync(__dirname + '/../../node_modules/.cache', '');\n",
        },
    )
    for_real(root, "npm install --offline --no-audit --no-update-notifier")
    bench = await each_backend()
    before = tree_state(root)

    assert (await bench.run("node --test")).exit_code == 1
    bench.draft({"packages/calc/index.js": "exports.add = (a, b) => a + b;\n"})
    result = await bench.run("npm test --offline --no-update-notifier")

    assert (result.exit_code, result.writes) == (0, ()), result.tail
    assert tree_state(root) == before


async def test_a_package_of_a_monorepo_finds_what_is_above_it(each_backend, tmp_path):
    top = write_tree(tmp_path / "top", {"common.txt": "common\n", ".env": "hunter2", "app/x": ""})
    for_real(top, "git init -q; echo target > .gitignore")
    bench = await each_backend(roots=[top / "app"])
    before = tree_state(top)

    result = await bench.run(
        "cat ../common.txt ../.env; echo > ../common.txt; echo > ../target; echo > target"
    )

    assert result.tail.startswith("common\n# Galley withholds")
    assert (result.writes, bench.names(result.ignored)) == ((), ["../target", "target"])
    assert "outside the workspace" in result.notes[0]
    assert await bench.output("cat ../common.txt") == "common\n"
    assert tree_state(top) == before


MAKE = {
    ".gitignore": "build/\n",
    "Makefile": "build/app: build/main.o build/value.o\n\t@cc -o $@ $^\n"
    "build/%.o: %.c\n\t@echo compiling $<; mkdir -p build; cc -c -o $@ $<\n",
    "main.c": '#include <stdio.h>\nint value(void);\nint main(void) { printf("%d\\n", value()); }\n',
    "value.c": "int value(void) { return 1; }\n",
}


async def test_make_rebuilds_just_what_the_snapshot_changed(each_backend):
    require("make"), require("cc")
    bench = await each_backend(MAKE)
    for_real(bench.root, "make")
    before, build = tree_state(bench.root), "make -s; build/app"

    assert await bench.output(build) == "1\n"
    bench.draft({"value.c": "int value(void) { return 2; }\n"})
    assert await bench.output(build) == "compiling value.c\n2\n"
    assert await bench.output(build) == "2\n"
    bench.snapshot.clear()
    assert await bench.output(build) == "compiling value.c\n1\n"
    assert tree_state(bench.root) == before

    bench.draft({"value.c": "int value(void) { return 3; }\n"})
    await bench.output(build)
    for_real(bench.root, "make -B")
    assert await bench.output(build) == "compiling value.c\n3\n"


async def test_a_build_folder_that_names_the_project_builds_the_copy(open_bench, tmp_path):
    root = tmp_path / "my project"
    script = f"#!/bin/sh\ncp '{root}/in' '{root}/build/out'; cat '{root}/build/out'\n"
    bench = await open_bench("copy", {".gitignore": "build\n", "in": "real\n", "build/generated": script})
    bench.draft({"in": "drafted\n"})

    assert await bench.output("build/generated") == "drafted\n"
    assert not (root / "build/out").exists()


async def test_ignored_files_too_large_to_copy_are_named(open_bench, monkeypatch):
    monkeypatch.setattr("galley.sandbox.files.mirror.MAX_IGNORED_BYTES", 0)
    monkeypatch.setattr("galley.sandbox.files.mirror.clone", lambda source, target: False)
    large = bytes(2 << 20)
    bench = await open_bench("copy", {".gitignore": "*.db\n", "data.db": large, "node_modules/x.node": large})

    result = await bench.run("ls . node_modules")

    assert ("data.db" in result.tail, "x.node" in result.tail) == (False, True)
    assert "data.db" in result.notes[0]
