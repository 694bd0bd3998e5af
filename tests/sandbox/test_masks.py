"""What commands find in the place of secret files."""

import pytest

from galley.sandbox.masks import WITHHELD, tool_settings
from tests.sandbox.bench import commit_all, for_real
from tests.support.files import write_tree

KEY = "-----BEGIN PRIVATE KEY-----\nZHVtbXk=\n-----END PRIVATE KEY-----\n"
TRACKED = {
    ".env": "MODE=test\n",
    "tests/server.key": KEY,
    "private/notes": "a\r\n",
    ".gitignore": "*.env\n!.env",
}


async def test_tracked_files_are_not_masked_and_leave_git_clean(each_backend):
    bench = await each_backend(TRACKED, secret_paths=["private"])
    commit_all(bench.root)
    write_tree(bench.root, {"local.env": "A=hunter2\n"})

    assert await bench.output("git status --short; git diff; cat .env") == "MODE=test\n"
    assert await bench.output("cat tests/server.key private/notes | wc -c") == f"{len(KEY) + 3}\n"
    assert await bench.output("cat local.env") == WITHHELD.text


async def test_only_what_git_does_not_have_yet_is_withheld(each_backend):
    bench = await each_backend(TRACKED, secret_paths=["private"])
    commit_all(bench.root)
    show = "git diff; cat .env private/new"
    write_tree(bench.root, {".env": "MODE=test\nA=hunter2\n", "private/new": "hunter2"})
    assert await bench.output(show) == "MODE=test\n" + WITHHELD.text

    for_real(bench.root, "echo MODE=next > .env; git commit -qam Next")
    assert await bench.output(show) == "MODE=next\n" + WITHHELD.text

    for_real(bench.root, "git rm -q --cached .env")
    assert await bench.output(show) == WITHHELD.text * 2


SETTINGS = {
    ".npmrc": (
        "\ufeffregistry=https://me:hunter2@mirror.test/\r\n@shop:registry = https://shop.test\r\n"
        "//shop.test/:_authToken=hunter2\r\n_auth = hunter2\r\n//shop.test/:_password=hunter2\r\n"
        '; token=hunter2\r\nkey="hunter2"\r\nsave-exact=true',
        "registry=https://mirror.test/\n@shop:registry = https://shop.test\nsave-exact=true\n",
    ),
    ".pypirc": (
        "[distutils]\nindex-servers =\n    shop\n[shop]\nrepository: https://shop.test\npassword:\n  hunter2\n",
        "[distutils]\nindex-servers =\n    shop\n[shop]\nrepository: https://shop.test\n",
    ),
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_tools_settings_lose_only_their_credentials(tmp_path, name):
    write_tree(tmp_path, {name: SETTINGS[name][0]})

    assert tool_settings(str(tmp_path / name)).text.partition("\n")[2] == SETTINGS[name][1]


async def test_commands_get_those_settings_in_the_home_folder(confined, home):
    write_tree(home, {".npmrc": SETTINGS[".npmrc"][0]})
    bench = await confined()

    assert await bench.output("tail -n +2 ~/.npmrc") == SETTINGS[".npmrc"][1]
