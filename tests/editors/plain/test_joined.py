"""A conversation in a pane beside real Neovim and Helix."""

import subprocess
import threading

import pytest

from galley.scripted.replies import call, pause, reply
from tests.editors.plain.terminal import Emacs, Helix, Neovim
from tests.support.files import write_tree
from tests.support.programs import require
from tests.support.terminal import Pane

pytestmark = pytest.mark.editors

APP = "one = 1\ntwo = 2\nthree = 3\n"


def edit(old, new):
    return call("edit_file", path="app.py", edits=[{"old": old, "new": new}])


@pytest.mark.parametrize("kind", [Neovim, Helix])
def test_it_sees_the_unsaved_buffer_and_outlives_the_editor(
    kind, tmp_path, home, server, monkeypatch, request
):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    root = write_tree(tmp_path.resolve() / "project", {"app.py": APP, ".git/HEAD": ""})
    editor, user = kind(root, home), Pane(root, home)
    request.addfinalizer(editor.close)
    request.addfinalizer(user.close)
    editor.launch("app.py")
    editor.wait_for_servers(1)
    editor.type_at_top("typed = 0")
    editor.go_to("two")
    if kind is Neovim:
        editor.write("V")
        editor.sees("VISUAL")
    user.start("--check", "grep -q typed app.py").sees(f"in {kind.__name__}")

    server.add(edit("three = 3", "three = 33"), "Changed it.")
    user.say("Change the last line")
    user.shows("with app.py", "+ three = 33", "1 hunk, passed")
    assert "typed = 0" in str(server.requests[0]["messages"])
    assert kind is Helix or '<selection lines="3-3">' in str(server.requests[0]["messages"])
    editor.keys("Escape")
    user.say("/apply")
    editor.sees("three = 33")
    assert (root / "app.py").read_text() == APP

    never = threading.Event()
    server.add(
        call("ask_user", question="Which one?", options=["first", "second"]), edit("two = 2", "two = 22")
    )
    server.add(reply("Nearly there", pause(never)))
    editor.give_task("From the editor")
    user.shows("> From the editor", "Which one?", "A number")
    user.say("2")
    user.sees("Nearly there")
    assert server.results[-2].text == "second"
    editor.command("qa!")
    editor.has_quit()
    never.set()
    user.shows("The editor has gone", "Interrupted", "+ two = 22")
    user.loses(f"in {kind.__name__}")
    user.say("/apply")
    # The check passed on the buffer that has gone, so it asks first.
    user.sees("y apply")
    user.keys("y")
    user.has_on_disk({"app.py": APP.replace("two = 2", "two = 22")})
    assert user.history().count("Which one?") == 1


@pytest.mark.parametrize(
    ("kind", "select", "selected"),
    [(Neovim, ["j", "V"], "VISUAL LINE"), (Emacs, ["C-n", "C-Space", "C-n"], " L3 ")],
)
def test_it_sees_the_selection(kind, select, selected, tmp_path, home, server, monkeypatch, request):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    root = write_tree(tmp_path.resolve() / "project", {"app.py": APP})
    subprocess.run([require("git"), "init", "-q", root], check=True)
    editor, user = kind(root, home), Pane(root, home)
    request.addfinalizer(editor.close)
    request.addfinalizer(user.close)
    editor.launch("app.py")
    editor.wait_for_servers(1)
    editor.keys(*select)
    editor.sees(selected)
    user.start().sees("in (Neovim|Eglot|Emacs)")
    server.add("It is two.")
    user.say("What is this?")
    user.sees("It is two")
    assert r'<selection lines="2-2">\ntwo = 2' in str(server.requests[0]["messages"])
