"""The draft behaves like the user's own disk and shell, or Galley says where it does not."""

import json
import os
import sys

import pytest

from tests.sandbox.bench import GIT, commit_all, for_real
from tests.support.files import write_tree
from tests.support.programs import require

PYTHON = f"{sys.executable} -Sc"
FILES = {".gitignore": "dist*\n", "app/a": "a\n", "app/deep/b": "b\n", "dist/old": "old\n"}
MOVED = {"app/a": None, "app/deep/b": None, "server/a": "a\n", "server/deep/b": "b\n"}
RENAMES = {
    f"{GIT} mv app server": MOVED,
    f"{PYTHON} \"import os; os.rename('app', 'server')\"; true": MOVED,
    "node -e \"require('fs').renameSync(process.cwd() + '/app', 'server')\"": MOVED,
    f"echo once >> app/a; cd app && {GIT} mv deep low": {
        "app/a": "a\nonce\n",
        "app/deep/b": None,
        "app/low/b": "b\n",
    },
    f"{PYTHON} \"import os; os.rename('dist', 'dist.old'); os.rename('app', 'server')\" && test -f dist.old/old": MOVED,
    f"{PYTHON} \"import os, tempfile; os.replace(tempfile.mkstemp()[1], 'app/a')\"": {"app/a": ""},
}


@pytest.mark.parametrize("line", RENAMES, ids=range(len(RENAMES)))
async def test_an_existing_folder_can_be_renamed(open_bench, line):
    require("node")
    bench = await open_bench("overlay", FILES)
    commit_all(bench.root)

    result = await bench.run(line)

    assert (result.exit_code, result.tail, result.obstacles) == (0, "", ())
    assert bench.written(result) == RENAMES[line]


async def test_a_command_that_may_have_acted_outside_is_not_repeated(open_bench):
    bench = await open_bench("overlay", FILES)

    result = await bench.run(f"echo ran; {PYTHON} \"import os; os.rename('app', 'b')\"", access="network")

    assert "".join(bench.streamed).count("ran") == 1
    assert "`mv` works" in result.obstacles[0].text


async def test_a_file_of_another_group_is_blamed_on_the_overlay(open_bench):
    bench = await open_bench("overlay", FILES)
    others = {*os.getgroups(), *([65534] if os.getuid() == 0 else [])} - {os.getgid()}
    if not others:
        pytest.skip("This user is in one group only.")
    os.chown(bench.root / "app/a", -1, others.pop())
    (bench.root / "app/a").chmod(0o666)

    result = await bench.run("echo more >> app/a")

    assert "another user or group" in result.obstacles[0].text


async def test_a_write_outside_the_project_is_reported_but_a_tools_own_data_is_not(each_backend, home):
    write_tree(home, {"code/shared/util.py": "A = 1\n", ".bashrc": "", "code/app/a": ""})
    bench = await each_backend(roots=[home / "code/app"])

    for name in ("code/shared/util.py", ".bashrc", "notes.txt"):
        result = await bench.run(f"echo new >> ~/{name}")
        said = " ".join([*result.notes, *(each.text for each in result.obstacles)])
        assert (
            (name in said and "will not reach")
            if result.exit_code == 0
            else "write only to the draft" in said
        )
    quiet = await bench.run("mkdir -p ~/.cache/tool; echo > ~/.cache/tool/x; echo > $(mktemp)")
    assert (quiet.exit_code, quiet.notes, quiet.obstacles) == (0, (), ())


async def test_the_projects_own_tools_come_first_unless_an_environment_is_active(each_backend, monkeypatch):
    monkeypatch.delenv("VIRTUAL_ENV", raising=False)
    bench = await each_backend({"web/node_modules/.bin/tsc": "#!/bin/sh\necho own"})
    for_real(bench.root, f"{sys.executable} -m venv --without-pip .venv")
    line = "python -c 'import sys; print(sys.prefix)'; tsc"

    assert await bench.output(line, cwd="web") == f"{bench.root}/.venv\nown\n"
    monkeypatch.setenv("VIRTUAL_ENV", sys.prefix)
    assert await bench.output(line, cwd="web") == f"{sys.prefix}\nown\n"


async def test_without_confinement_the_draft_cannot_replace_an_approved_program(open_bench):
    bench = await open_bench("unconfined copy", {"node_modules/.bin/tsc": ""})
    bench.draft({"node_modules/.bin/git": "#!/bin/sh\necho planted"})

    assert "node_modules" not in await bench.output("echo $PATH | cut -d: -f1")


async def test_pnpm_keeps_its_store(each_backend, monkeypatch):
    require("pnpm")
    monkeypatch.setenv("pnpm_config_update_notifier", "false")
    files = {
        f"{name}/package/package.json": json.dumps({"name": name, "version": "1.0.0"}) for name in ("a", "b")
    }
    bench = await each_backend(files | {"package.json": "{}"})
    for_real(bench.root, "for p in a b; do tar czf $p.tgz -C $p package; done; pnpm add --offline ./a.tgz")

    result = await bench.run("pnpm add --offline ./b.tgz && ls node_modules/b/")

    assert result.exit_code == 0, result.tail
    assert bench.written(result).keys() == {"package.json", "pnpm-lock.yaml"}
