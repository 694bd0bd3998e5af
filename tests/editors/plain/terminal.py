"""Real editors in tmux, configured by what `galley setup` prints, and driven by keys as a user would."""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.support.files import write_tree
from tests.support.programs import require


class Terminal:
    def __init__(self, root, home):
        self.root, self.home = root, home
        # A socket's path has to be short.
        self._folder = tempfile.TemporaryDirectory()
        self._tmux = [require("tmux"), "-u", "-f", "/dev/null", "-S", f"{self._folder.name}/tmux"]

    def launch(self, name, extra="", size=(200, 60)):
        """`extra` stands for the user's own configuration."""
        command = [sys.executable, "-m", "galley", "setup", self.name]
        write_tree(self.home, {self.configuration: extra + subprocess.check_output(command, text=True)})
        program = [require(self.program[0]), *self.program[1:], name]
        self.tmux("new-session", "-d", "-x", size[0], "-y", size[1], "-c", self.root, *program)
        self.tmux("set-option", "-s", "escape-time", "0")
        self.sees(name)

    def close(self):
        subprocess.run([*self._tmux, "kill-server"], capture_output=True, check=False)
        self._folder.cleanup()

    def tmux(self, *arguments):
        return subprocess.check_output([*self._tmux, *map(str, arguments)], text=True)

    def keys(self, *keys):
        self.tmux("send-keys", *keys)

    def write(self, text):
        self.tmux("send-keys", "-l", "--", text)

    def screen(self):
        return self.tmux("capture-pane", "-p")

    def struck_out(self):
        """The text from each start of strike-through to the end of its line."""
        coloured = self.tmux("capture-pane", "-p", "-e")
        return re.sub(r"\x1b\[[\d;:]*m", "", "".join(re.findall(r"\x1b\[(?:\d;)*9m.*", coloured)))

    def until(self, condition, what, seconds=30):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, f"Waited for {what}:\n{self.screen()}"
            time.sleep(0.03)
        return value

    def sees(self, pattern):
        return self.until(lambda: re.search(pattern, self.screen(), re.MULTILINE), repr(pattern))

    def loses(self, pattern):
        self.until(lambda: not re.search(pattern, self.screen(), re.MULTILINE), f"no {pattern!r}")

    def has_on_disk(self, files):
        def actual():
            paths = {name: Path(self.root, name) for name in files}
            return {
                name: path.read_bytes().decode() if path.exists() else None for name, path in paths.items()
            }

        try:
            self.until(lambda: actual() == files, "the files", 15)
        except AssertionError:
            assert actual() == files, self.screen()

    def choose(self, title):
        self.open_menu()
        self.pick(title)

    def has_quit(self):
        ask = [*self._tmux, "has-session"]
        self.until(lambda: subprocess.run(ask, capture_output=True, check=False).returncode, "the exit")


class Modal(Terminal):
    def command(self, text):
        self.write(f":{text}\r")

    def open(self, name):
        self.command(f"{self.edit} {name}")

    def go_to(self, text):
        self.write(f"gg/{text}\r")

    def type_at_top(self, text):
        self.write(f"ggO{text}")
        self.leave_insert_mode()

    def type_below(self, text):
        self.write(f"o{text}")
        self.leave_insert_mode()

    def leave_insert_mode(self):
        self.sees(self.inserting)
        self.keys("Escape")
        self.loses(self.inserting)

    def quit(self):
        self.command("qa")
        self.has_quit()


class Neovim(Modal):
    name, program, configuration = "neovim", ("nvim",), ".config/nvim/plugin/galley.lua"
    edit, inserting = "edit", "-- INSERT --"
    other_server = (
        "vim.lsp.config('other', { cmd = { 'pylsp' }, filetypes = { 'python' } })\nvim.lsp.enable('other')\n"
    )

    def wait_for_servers(self, count):
        self.command(
            f"lua vim.wait(20000, function() return #vim.lsp.get_clients() == {count} end) print('up' .. '!')"
        )
        self.sees("^up!")

    def open_unattached(self, name):
        self.open(name)
        self.command(
            "lua for _, c in ipairs(vim.lsp.get_clients({bufnr = 0})) do vim.lsp.buf_detach_client(0, c.id) end"
        )

    def open_menu(self):
        self.write("gra")
        self.sees("Type number and")

    def pick(self, title):
        self.write(self.sees(rf"^(\d+): .*{re.escape(title)}")[1] + "\r")
        self.loses("Type number and")

    def give_task(self, task):
        self.command(f"1,2Galley {task}")

    def go_to_definition(self):
        self.keys("C-]")

    def save(self):
        self.command("update")

    def discard_buffer_after_copying_it(self, copy):
        self.command(f"silent noautocmd write {copy} | bdelete!")


class Helix(Modal):
    name, program, configuration = "helix", ("hx",), ".config/helix/languages.toml"
    edit, inserting = "open", " INS "
    other_server = ""
    open_unattached = Modal.open

    def wait_for_servers(self, count):
        def offered():
            self.write(":lsp-workspace-command galley.")
            self.sees(r"^:lsp-workspace-command galley\.")
            found = "galley.cancel" in self.screen()
            self.keys("Escape")
            self.loses("^:lsp-workspace-command")
            return found

        self.until(offered, "Galley")

    def open_menu(self):
        self.write(" a")
        self.until(self._selected, "the menu")

    def pick(self, title):
        for _ in range(20):
            if title in self._selected():
                self.keys("Enter")
                return
            before = self._selected()
            self.keys("Down")
            self.until(lambda before=before: self._selected() != before, "the next action")
        raise AssertionError(f"No {title!r}:\n{self.screen()}")

    def _selected(self):
        """The default theme gives the selected row of a menu a white background."""
        coloured = self.tmux("capture-pane", "-p", "-e")
        return "".join(re.findall(r"\x1b\[48;2;255;255;255m([^\x1b]{4,})", coloured))

    def give_task(self, task):
        self.command(f"""lsp-workspace-command galley.run "{task}" """.strip())

    def go_to_definition(self):
        self.write("gd")

    def save(self):
        self.command("write")
        self.sees("written")

    def discard_buffer_after_copying_it(self, copy):
        self.command(f"write! {copy}")


class Emacs(Terminal):
    name, program, configuration = "emacs", ("emacs", "-nw", "--no-splash"), ".emacs.d/init.el"
    other_server = ""

    def launch(self, *arguments, **options):
        # Otherwise Emacs compiles its libraries in processes that outlive it.
        write_tree(self.home, {".emacs.d/early-init.el": "(setq native-comp-jit-compilation nil)\n"})
        super().launch(*arguments, **options)

    def command(self, name, *answers):
        self.keys("M-x")
        self.write("".join(f"{each}\r" for each in (name, *answers)))

    def wait_for_servers(self, count):
        self.command("eglot")
        self.sees("Connected!")

    def open(self, name):
        self.command("find-file", f"{self.root}/{name}")

    open_unattached = open

    def go_to(self, text):
        self.keys("M-<")
        self.command("search-forward", text)
        # Emacs shows the diagnostic at the cursor only after a movement.
        self.keys("C-b")

    def type_at_top(self, text):
        self.keys("M-<", "C-o")
        self.write(text)

    def type_below(self, text):
        self.keys("C-e", "C-q", "C-j")
        self.write(text)

    def open_menu(self):
        self.command("eglot-code-actions")
        self.sees("Pick an action")

    def pick(self, title):
        self.write("*" + title.replace(" ", "\x11 ") + "\r")
        self.loses("Pick an action")

    def give_task(self, task):
        self.command("galley", task)

    def go_to_definition(self):
        self.keys("M-.")

    def save(self):
        self.keys("C-x", "C-s")

    def discard_buffer_after_copying_it(self, copy):
        self.command("write-file", f"{self.root}/{copy}")

    def quit(self):
        self.keys("C-x", "C-c")
        self.has_quit()
