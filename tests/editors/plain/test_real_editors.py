import json
import os
import re
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from galley.scripted.replies import call, fault, pause, reply
from galley.workspace.folders import config_folder
from tests.editors.plain.terminal import Emacs, Helix, Neovim
from tests.lsp.scripts import edit
from tests.support.dependencies import with_npm, with_pip
from tests.support.files import write_tree
from tests.support.programs import require

pytestmark = pytest.mark.editors

INSTRUCTION = "# galley: add retries\n"
APP = "import net\n\n\nICON = '🙂', 'once'\n" + "\n" * 8 + "KEEP = 'mine'\n"
FILES = {
    "app.py": APP.replace("ICON", INSTRUCTION + "ICON"),
    "net.py": "A = 1\r\nTRIES = 1\r\nB = 2\r\n",
    "old.py": "NAME = 'old'\r\n",
    "closed.py": "\ufeffC = 1\r\nD = 1\nE = 1",
    "data.xyz": "first\nsecond\n",
    "gone.py": "G = 1\r\n",
}
# Helix then shows progress in the line that it has for messages.
HELIX_PROGRESS = "editor.lsp.display-progress-messages = true\n"
# Neovim's own "-- INSERT --" would cover a message.
MODE_IN_STATUS_LINE = "vim.o.showmode = false\nvim.o.statusline = '%f mode %{mode()}'\n"


@pytest.fixture
def start(tmp_path, home, server, monkeypatch):
    terminals = []

    def launch(kind, *, beside=False, extra="", servers=1, files=FILES, size=(200, 60)):
        root = write_tree(tmp_path.resolve() / "project", files)
        subprocess.run([require("git"), "init", "-q", root], check=True)
        monkeypatch.setenv("LC_ALL", "C.UTF-8")
        monkeypatch.setenv("COLORTERM", "truecolor")
        if beside:
            script = Path(__file__).with_name("other_server.py")
            # Unless told to wait, rass drops a server that starts 3 seconds after the other.
            delay = "sleep 5\n" * (kind is Emacs)
            write_tree(home, {"bin/pylsp": f'#!/bin/sh\n{delay}exec "{sys.executable}" "{script}"\n'})
            monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)
        terminals.append(editor := kind(root, home))
        editor.launch("app.py", extra + (kind.other_server if beside else ""), size)
        editor.wait_for_servers(servers + beside)
        return editor

    yield launch
    for terminal in terminals:
        terminal.close()


@pytest.mark.parametrize("kind", [Neovim, Helix, Emacs])
def test_from_an_instruction_to_an_applied_change_and_back(start, server, kind):
    editor, typed = start(kind), threading.Event()
    server.add(
        reply(
            edit("app.py", "'once'", "'thrice'"),
            edit("app.py", "'mine'", "'unwanted'"),
            edit("net.py", "TRIES = 1", "TRIES = 3\nPAUSE = 2"),
            call("move_file", path="old.py", to="pkg/moved.py"),
            edit("pkg/moved.py", "'old'", "'moved'"),
            edit("closed.py", "D = 1", "D = 2"),
            edit("data.xyz", "second", "2nd"),
            call("delete_file", path="gone.py"),
            call("write_file", path="pkg/new.py", content="NEW = 1\n"),
        ),
        reply(pause(typed), "Added retries."),
    )
    editor.open("net.py")
    editor.open("old.py")
    editor.open("gone.py")
    editor.open_unattached("data.xyz")
    editor.type_at_top("unseen")
    editor.open("app.py")
    editor.go_to("add retries")
    editor.choose("add retries")
    editor.until(lambda: len(server.requests) == 2, "the second request")
    editor.type_at_top("TYPED = 1")
    editor.sees("TYPED = 1")
    editor.save()
    with_typing = "TYPED = 1\n" + FILES["app.py"]
    editor.has_on_disk({"app.py": with_typing})
    typed.set()

    editor.sees("7 files to review")
    assert "Galley review" not in editor.screen()
    editor.choose("open the review")
    editor.sees("Added retries")
    editor.go_to("unwanted")
    editor.choose("Discard this hunk")
    editor.sees("# 8 hunks in 7 files")
    editor.has_on_disk({**FILES, "app.py": with_typing, "pkg/new.py": None})
    editor.choose("Apply all")
    editor.sees("Nothing is pending")
    if kind is Helix:
        save_in_helix(editor, "app.py", "net.py", "pkg/moved.py")
    editor.has_on_disk(
        {
            "app.py": "TYPED = 1\n" + APP.replace("once", "thrice"),
            "net.py": "A = 1\r\nTRIES = 3\r\nPAUSE = 2\r\nB = 2\r\n",
            "old.py": None,
            "gone.py": None,
            "pkg/moved.py": "NAME = 'moved'\r\n",
            "pkg/new.py": "NEW = 1\n",
            "closed.py": "\ufeffC = 1\r\nD = 2\nE = 1",
            "data.xyz": "first\n2nd\n",
        }
    )

    editor.choose("evert the last apply")
    editor.sees("Reverted 8 hunks in 7 files")
    if kind is Helix:
        save_in_helix(editor, "app.py", "net.py", "old.py")
    else:
        (review,) = editor.root.glob(".galley/review-*")
        editor.until(lambda: "# 8 hunks" in review.read_text(), "the saved review")
    editor.has_on_disk({**FILES, "app.py": with_typing, "pkg/moved.py": None, "pkg/new.py": None})
    editor.command("switch-to-buffer", "data.xyz") if kind is Emacs else editor.open("data.xyz")
    editor.discard_buffer_after_copying_it("copy.xyz")
    editor.has_on_disk({"copy.xyz": "unseen\n" + FILES["data.xyz"]})
    editor.quit()
    editor.until(lambda: not (editor.root / ".galley").exists(), "the clean-up")


FORMAT_ON_SAVE = {
    "a language server": """
vim.lsp.config('ruff', { cmd = { 'ruff', 'server' }, filetypes = { 'python' } })
vim.lsp.enable('ruff')
vim.api.nvim_create_autocmd('BufWritePre', { pattern = '*.py', callback = function(event)
  vim.lsp.buf.format({ bufnr = event.buf, timeout_ms = 10000 })
end })
""",
    "a filter": "vim.cmd('autocmd BufWritePre *.py silent %!ruff format -')\n",
    "a command after the write": "vim.cmd([[autocmd BufWritePost *.py exe 'silent !ruff format -qn %' | edit]])\n",
}


@pytest.mark.parametrize("how", FORMAT_ON_SAVE)
def test_neovim_reverts_an_apply_that_ruff_formatted(start, server, how):
    require("ruff")
    editor = start(Neovim, extra=FORMAT_ON_SAVE[how], servers=1 + (how == "a language server"))
    server.add(reply(edit("app.py", "'once'", "{'n':3}"), edit("app.py", "'mine'", "'later'")), "Done.")
    editor.give_task("Change both.")
    editor.sees("# 2 hunks in 1 file")
    editor.go_to("'n':3")
    editor.choose("Apply this hunk")
    formatted = f'import net\n\n\n{INSTRUCTION}ICON = "🙂", {{"n": 3}}\n\n\nKEEP = "mine"\n'
    editor.has_on_disk({"app.py": formatted})
    editor.sees(r'^-KEEP = "mine"')
    editor.sees("# 1 hunk in 1 file")
    assert "conflict" not in editor.screen().lower()

    editor.choose("evert the last apply")
    editor.sees("Reverted 1 hunk in 1 file.$")
    editor.has_on_disk({"app.py": FILES["app.py"]})
    editor.sees(r"^\+ICON = '🙂', {'n':3}")


@pytest.mark.parametrize(("kind", "manager"), [(Neovim, with_pip), (Neovim, with_npm), (Helix, with_pip)])
def test_one_action_applies_and_installs(start, server, tmp_path, kind, manager):
    task = manager(tmp_path.resolve() / "project")
    write_tree(config_folder(), {"config.toml": f"check = [{json.dumps(task.check)}]\n"})
    editor = start(kind)
    server.add(*task.turns)
    editor.go_to("add retries")
    editor.choose("add retries")
    editor.sees("pass only after the set-up")
    editor.choose("Apply all and run the set-up")
    if kind is Helix:
        editor.sees("once you have saved app.py")
        save_in_helix(editor, "app.py")
    editor.sees("the checks pass on your files")
    assert "tinydep" in next(editor.root.glob("answer.*")).read_text() and task.passes()


def save_in_helix(editor, *names):
    """Helix cannot be asked to save, and `:write-all` would stop at the buffer that Galley cannot see."""
    for name in names:
        editor.open(name)
        editor.save()


@pytest.mark.parametrize("kind", [Neovim, Helix, Emacs])
def test_a_conversation_beside_the_languages_own_server(start, server, kind):
    if kind is Emacs:
        require("rass")
    editor = start(kind, beside=True)
    server.add(
        call("ask_user", question="How many?", options=["three", "five"]),
        edit("net.py", "TRIES = 1", "TRIES = 5"),
        "Five it is.",
        edit("net.py", "TRIES = 5", "TRIES = 7"),
        "Seven, then.",
    )
    editor.give_task("Try more often.")
    editor.sees("How many")
    editor.choose("Tidy up")
    editor.has_on_disk({"tidied": ""})
    editor.choose("five")
    editor.sees("Five it is")
    assert "five" in server.results[0].text
    assert (r'lines="1-2">\nimport net' in str(server.requests[0]["messages"])) == (kind is Neovim)

    editor.go_to("TRIES = 5")
    editor.type_below("seven please")
    editor.choose("Revise from my comments")
    editor.sees("Seven, then")
    assert re.search(r"net.py:2: seven please", str(server.requests[3]["messages"][-1]))
    editor.loses("seven please")
    editor.go_to("TRIES = 7")
    editor.choose("Apply this hunk")
    editor.has_on_disk({"net.py": FILES["net.py"].replace("TRIES = 1", "TRIES = 7")})
    editor.sees("Nothing is pending")
    editor.choose("evert the last apply")
    editor.sees("# 1 hunk in 1 file")
    editor.go_to("TRIES = 7")
    editor.go_to_definition()
    editor.sees(" TRIES = 1|^TRIES = 1")
    editor.choose("open the transcript")
    editor.sees(r"\| Seven, then")
    opened = (editor.home / "opened").read_text().splitlines()
    assert "None" not in opened and ("galley" in opened) == (kind is Emacs)


@pytest.mark.parametrize(
    ("kind", "keys", "prompt", "rest"),
    [(Neovim, ["i"], "mode i", "typed\x1b"), (Emacs, ["M-:"], "Eval:", '(insert "typed")\r')],
)
def test_the_review_leaves_the_focus_with_a_user_in_mid_command(start, server, kind, keys, prompt, rest):
    editor, begun = start(kind, extra=MODE_IN_STATUS_LINE if kind is Neovim else ""), threading.Event()
    server.add(edit("app.py", "'once'", "'twice'"), reply(pause(begun), "Done."))
    editor.give_task("Twice.")
    editor.until(lambda: len(server.requests) == 2, "the second request")
    editor.keys(*keys)
    editor.sees(prompt)
    begun.set()
    editor.sees("1 file to review")
    editor.write(rest)
    editor.sees("typedimport net")


@pytest.mark.parametrize("kind", [Neovim, Helix, Emacs])
def test_a_hunk_is_edited_in_the_review_and_applied_from_its_hint(start, server, kind):
    editor = start(kind)
    server.add(reply(edit("app.py", "'once'", "'twice'"), edit("app.py", "'mine'", "'ours'")), "Done.")
    editor.give_task("Twice.")
    editor.sees("2 hunks in 1 file")
    editor.go_to("'ours'")
    editor.type_below("+MORE = 1")
    editor.choose("Put my edit into the draft")
    editor.sees(r"@@ -\d+,\d+ \+\d+,5 @@")

    editor.open("app.py")
    editor.go_to("KEEP")
    editor.sees("The draft replaces 1 line")
    editor.sees("MORE = 1")
    editor.until(lambda: "KEEP" in editor.struck_out(), "the replaced line to be struck out")
    editor.choose("Apply this hunk")
    editor.sees("Applied 1 hunk")
    editor.save()
    editor.has_on_disk({"app.py": FILES["app.py"].replace("'mine'", "'ours'\nMORE = 1")})

    editor.go_to("ICON" if kind is Emacs else "add retries")
    if kind is not Emacs:
        editor.write("]d")
    editor.choose("Discard this hunk")
    editor.sees("Galley: discarded")
    editor.loses("The draft replaces")
    editor.choose("bring back the last discard")
    editor.sees("'twice'")
    editor.go_to("once")
    editor.write("1" if kind is Emacs else "i1")
    if kind is not Emacs:
        editor.leave_insert_mode()
    editor.sees("Conflict: you changed this too")
    editor.choose("Keep my text")
    editor.loses("'twice'")


@pytest.mark.parametrize("kind", [Neovim, Emacs])
def test_an_approval_stands_where_the_user_is_and_its_menu_quotes_it_once(start, server, kind):
    editor = start(kind, files={"app.py": "\n" * 200 + APP + "\n" * 50})
    server.add(call("run_shell", command="echo hello", access="network"), "Understood.")
    editor.go_to("KEEP")
    editor.give_task("Fetch it.")
    editor.sees("Galley asks .answer with a code action.: echo hello")
    editor.sees("┃ +echo hello")
    editor.open_menu()
    if kind is Emacs:
        editor.keys("?")
    editor.sees("Always allow: echo")
    editor.sees("Galley asks: Run this on the draft")
    assert {*re.findall(r"Galley: ([\w ]+).*with the network", editor.screen())} == {"Allow once"}
    editor.pick("Deny")
    editor.sees("Galley: Understood")
    editor.loses("Galley asks")
    assert server.results[0].is_error


def test_helix_shows_all_of_an_approval_beside_its_menu_in_a_small_window(start, server):
    write_tree(config_folder().with_name("helix"), {"config.toml": HELIX_PROGRESS})
    editor = start(Helix, size=(80, 24))
    server.add(call("run_shell", command=f"echo {'long ' * 15}last", access="network"), "Understood.")
    editor.give_task("Fetch it.")
    editor.sees("Galley asks .answer with a code action.: echo long")
    editor.sees("Type below")
    editor.open_menu()
    for part in ("Run this on the draft", "is not confined", "long last$", "Galley: Allow once"):
        editor.sees(part)
    editor.pick("Deny")
    editor.sees("Understood")
    assert server.results[0].is_error


@pytest.mark.parametrize("kind", [Neovim, Helix, Emacs])
def test_the_model_and_the_mode_are_chosen_before_the_first_task(start, server, kind):
    editor = start(kind)
    server.add("Only an answer.")
    editor.go_to("add retries")
    editor.choose("list the sessions")
    for key, value in {"model": "claude-haiku-5-5", "mode": "ask"}.items():
        editor.sees(f"{key.title()}:")
        editor.go_to(f"{key.title()}:")
        editor.choose(f"Use the {key} {value}")
        editor.sees(f"{key.title()}: {value}")
    editor.open("app.py")
    editor.give_task("Hello.")
    editor.sees("Only an answer")
    assert server.requests[0]["model"] == "claude-haiku-5-5"
    editor.choose("open the transcript")
    editor.sees(r"\(Ask[;)]")


@pytest.mark.parametrize("columns", [200, 60])
def test_no_message_swallows_a_key_in_neovim(start, server, columns):
    editor = start(Neovim, size=(columns, 40))
    server.add(
        call("ask_user", question=f"Which {'very 長い ' * 40}one?", options=["this", "that"]), fault(400)
    )
    editor.give_task("Ask me.")
    editor.sees("Galley asks .answer")
    assert "Press ENTER" not in editor.screen()
    editor.choose("“that”")
    editor.sees("Galley stopped")
    editor.command(
        "lua vim.lsp.get_clients()[1]:exec_cmd({ command = 'galley.open', arguments = { ('x'):rep(300) } })"
    )
    editor.sees("Fix the argument")
    assert "Press ENTER" not in editor.screen()
    editor.type_at_top("TYPED = 1")
    editor.save()
    editor.has_on_disk({"app.py": "TYPED = 1\n" + FILES["app.py"]})


@pytest.mark.parametrize("kind", [Neovim, Emacs])
def test_progress_and_steering_are_shown_and_wiped_when_the_run_ends(start, server, kind):
    editor, seen = start(kind), threading.Event()
    server.add(edit("app.py", "'once'", "'twice'"), reply(pause(seen), "Done."), "Done.")
    editor.give_task("Twice.")
    editor.until(lambda: len(server.requests) == 2, "the second request")
    editor.sees("Galley: Waiting for the model")
    editor.give_task("Briefly.")
    editor.sees("Galley has your message")
    seen.set()
    editor.sees("1 hunk in 1 file")
    editor.loses("Waiting for the model")


def test_an_edit_that_emacs_declines_stays_pending(start, server):
    editor = start(Emacs, extra="(setq eglot-confirm-server-edits t)\n")
    server.add(reply(edit("app.py", "'once'", "'twice'"), edit("net.py", "A = 1", "A = 2")), "Done.")
    editor.give_task("Twice.")
    editor.sees("2 hunks in 2 files")
    editor.choose("Apply all")
    editor.sees("Proceed")
    editor.write("n")
    editor.sees("Nothing was applied")
    editor.has_on_disk(FILES)
    editor.choose("Apply all")
    editor.sees("Proceed")
    editor.write("y")
    editor.sees("Nothing is pending")
    editor.has_on_disk({"app.py": FILES["app.py"].replace("once", "twice")})


def test_helix_keeps_every_server_that_it_had(home):
    def servers(language):
        report = subprocess.check_output([require("hx"), "--health", language], text=True)
        return re.findall(r"^  \S+ ([\w-]+):", report, re.MULTILINE)

    configuration = subprocess.check_output([sys.executable, "-m", "galley", "setup", "helix"], text=True)
    languages = [name for name in re.findall(r'^name = "(.*)"', configuration, re.MULTILINE) if name != "txt"]
    assert {"html", "css", "json", "yaml", "toml", "markdown", "sql", "bash", "tsx", "ruby"} <= {*languages}
    before = {language: servers(language) for language in languages}
    write_tree(home, {Helix.configuration: configuration})
    assert {language: servers(language) for language in languages} == {
        language: [*had, "galley"] for language, had in before.items()
    }
