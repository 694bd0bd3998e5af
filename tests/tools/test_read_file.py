import base64
import io
import json
import os

import pytest
from PIL import Image

from tests.support.file_tools import TOOLS, FileTools
from tests.support.files import write_tree


def picture(kind, width=2, height=3):
    Image.new("RGB", (width, height)).save(data := io.BytesIO(), kind)
    return data.getvalue()


def test_the_definitions_are_small():
    assert len(json.dumps([tool.definition for tool in TOOLS.values()])) < 2600


@pytest.mark.parametrize("content", ["a\fé\nb\n", "\ufeffa\fé\r\nb\r\n", "a\fé\rb"])
async def test_files_read_alike_however_they_were_saved(tmp_path, content):
    assert await FileTools(tmp_path, {"my é.txt": content}).ok("read_file", path="my é.txt") == "1|a\fé\n2|b"


async def test_the_draft_lies_over_the_buffer_over_the_disk(tmp_path):
    tools = FileTools(tmp_path, {"a": "one\ntwo\n"})
    await tools.edit("a", "two", "drafted")
    tools.type("a", "typed\ntwo\n")
    assert await tools.ok("read_file", path="a") == "1|typed\n2|drafted"


async def test_pages_lead_to_each_other(tmp_path):
    tools = FileTools(tmp_path, {"a": "one\ntwo\nthree\n", "empty": ""}, output_limit=13)
    assert await tools.ok("read_file", path="a") == "1|one\n2|two\n[Lines 1-2 of 3. Go on with offset=3.]"
    assert await tools.ok("read_file", path="a", offset=3) == "3|three"
    assert (await tools.ok("read_file", path="a", offset=2, limit=1)).startswith("2|two\n[Lines 2-2")
    assert "at line 3" in await tools.refused("read_file", path="a", offset=4)
    assert "Wrong arguments" in await tools.refused("read_file", path="a", limit=-1)
    assert await tools.ok("read_file", path="empty") == "[Empty.]"


@pytest.mark.parametrize("name", ["long", "output:1"])
async def test_an_enormous_line_can_be_read_to_its_end(tmp_path, name):
    tools = FileTools(tmp_path, {"long": "a" * 2000 + "b" * 5000 + "c\nnext\n"}, output_limit=5000)
    tools.context.outputs.keep((tools.root / "long").read_text())
    cut = "[Line cut. Go on with offset=1, column={}.]".format
    assert await tools.ok("read_file", path=name) == f"1|{'a' * 2000}{cut(2001)}\n2|next"
    assert await tools.ok("read_file", path=name, column=2001) == f"1|{'b' * 5000}{cut(7001)}"
    assert await tools.ok("read_file", path=name, column=7001) == "1|c"


async def test_what_the_model_has_seen_is_not_sent_again(tmp_path):
    text = "a line of text\n" * 20
    tools = FileTools(tmp_path, {"a": text})
    whole = await tools.ok("read_file", path="a")
    assert "unchanged" in await tools.ok("read_file", path="a")
    tools.type("a", f"typed\n{text}")
    assert "1|typed" in await tools.ok("read_file", path="a")
    tools.type("a", text)
    assert await tools.ok("read_file", path="a") == whole
    tools.context.sent.clear()
    assert await tools.ok("read_file", path="a") == whole


async def test_a_folder_is_listed_as_the_view_has_it(tmp_path):
    tools = FileTools(tmp_path, dict.fromkeys(["a", "b", "old/x", "src/y", ".env", ".git/HEAD"], "x\n"))
    (tools.root / "link").symlink_to("a")
    await tools.ok("delete_file", path="old")
    await tools.ok("move_file", path="b", to="new/b")
    assert await tools.ok("read_file", path=".") == "a\nlink -> a\nnew/\nsrc/"
    assert await tools.ok("read_file", path="new") == "b"
    assert "moved to new/b" in await tools.refused("read_file", path="b")
    assert "deleted in the draft" in await tools.refused("read_file", path="old/x")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\x7fELF\0\0", "binary file of 6 bytes"),
        ("text".encode("utf-16"), "UTF-16"),
        (picture("png")[:-15], "damaged PNG"),
    ],
    ids=["binary", "UTF-16", "cut short"],
)
async def test_what_cannot_be_shown_is_named(tmp_path, content, message):
    assert message in await FileTools(tmp_path, {"a": content}).refused("read_file", path="a")


@pytest.mark.parametrize("kind", ["png", "gif", "jpeg", "webp"])
async def test_images_are_known_by_their_content(tmp_path, kind):
    content = picture(kind)
    (image,) = (await FileTools(tmp_path, {"a.txt": content}).call("read_file", path="a.txt")).images
    assert image["source"]["media_type"] == f"image/{kind}"
    assert base64.b64decode(image["source"]["data"]) == content


async def test_a_missing_file_suggests_near_names_but_no_secrets(tmp_path):
    tools = FileTools(tmp_path, {"src/models.py": "", "other.txt": "", "prod.env": ""})
    assert "Did you mean src/models.py?" in await tools.refused("read_file", path="model.py")
    assert "prod.env" not in await tools.refused("read_file", path="prod.en")


async def test_reading_stays_within_the_workspace_and_its_policy(tmp_path):
    write_tree(tmp_path, {"outside": "private\n"})
    tools = FileTools(tmp_path / "root", {".env": "private\n", ".env.example": "KEY=\n", ".git/config": ""})
    for name, target in {"out": "../outside", "hidden": ".env", "loop": "loop"}.items():
        (tools.root / name).symlink_to(target)
    for path in ("../outside", "out", ".env", "hidden", "loop", ".git/config", "a\0b", "x" * 5000):
        assert "private" not in await tools.refused("read_file", path=path)
    assert await tools.ok("read_file", path=".env.example") == "1|KEY="


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="Windows has no pipes among its files")
async def test_a_pipe_is_refused_and_not_waited_for(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    tools = FileTools(tmp_path)
    assert "pipe" in await tools.refused("read_file", path="pipe")
    await tools.refused("search", pattern="a", path="pipe")


async def test_a_skill_shows_only_its_own_folder(tmp_path):
    write_tree(tmp_path, {"pdf/SKILL.md": "how\n", "pdf/ref/a.md": "more\n", "pdf/.env": "x", "beside": "x"})
    (tmp_path / "pdf/link").symlink_to("../beside")
    tools = FileTools(tmp_path / "root")
    tools.context.documents["skill:pdf"] = tmp_path / "pdf/SKILL.md"
    assert await tools.ok("read_file", path="skill:pdf") == "1|how"
    assert await tools.ok("read_file", path="skill:pdf/ref/a.md") == "1|more"
    for name in ("../beside", "link", ".env", str(tmp_path / "beside"), "nothing"):
        assert "own folder" in await tools.refused("read_file", path=f"skill:pdf/{name}")
    assert "There are: skill:pdf" in await tools.refused("read_file", path="skill:pfd")
