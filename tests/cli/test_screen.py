import io
import re

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len as cells

from galley.app.items import Append, Reply, Update
from galley.proposal import ProposedFile, ProposedHunk
from galley.terminal.command_output import CommandOutput
from galley.terminal.progress import Progress
from galley.terminal.proposal import show_hunk
from galley.terminal.screen import Screen
from galley.text.display import visible

texts = st.text(st.sampled_from("ab  \n\r\t\x1b\x08\x9b\u202e\u2028漢é\udce9"), max_size=300)


class Window(io.StringIO):
    """A terminal that does not tell its size, and so counts as 80 columns."""

    def isatty(self):
        return True


def shown(show):
    window = Window()
    screen = Screen(window)
    show(screen)
    return re.sub(r"\x1b\[(0|1|2|(7;)?3\d)m", "", window.getvalue())


@given(texts)
def test_a_paragraph_fits_and_loses_nothing(text):
    printed = shown(lambda screen: screen.paragraph(text, "red", "> "))
    assert all(cells(line) <= 80 for line in printed.split("\n"))
    assert "".join(printed[2:].split()) == "".join(visible(text).split())


@given(st.lists(texts, max_size=5))
def test_streamed_text_is_the_same_however_it_is_cut(pieces):
    def stream(screen):
        progress, more = (
            Progress(screen),
            [Append(id="1", field="text", text=each) for each in [*pieces, "."]],
        )
        progress.show(Update(session="", seq=1, items=[Reply(id="1")], appended=more))
        progress.show_item(Reply(id="1", text="".join(pieces) + ".", streaming=False))

    printed = shown(stream)
    assert visible(printed) == printed
    assert "".join(printed.split()) == "".join(visible("".join(pieces) + ".").split())


@given(texts)
def test_a_brief_line_is_one_line(text):
    printed = shown(lambda screen: screen.brief("* ", ("dim", text)))
    assert printed.count("\n") == 1 and cells(printed[:-1]) <= 80 and visible(printed) == printed


def test_a_change_of_line_ending_can_be_seen():
    def review(diff):
        flags = {"conflict": False, "sensitive": False, "kind": "lines", "origin": ""}
        hunk = ProposedHunk(id="1", diff=diff, line=1, new_line=1, removed=1, added=1, **flags)
        file = ProposedFile(path="a", old_path="a", change="edit", digest="", hunks=[hunk])
        return shown(lambda screen: show_hunk(screen, file, hunk))

    assert "- a\\r\n" in review("@@ -1,1 +1,1 @@\n-a\r\n+a\n")
    assert "\\r" not in review("@@ -1,2 +1,2 @@\n-a\r\n+b\r\n end\n\\ No newline at end of file\n")


def test_long_output_keeps_its_start_and_its_end():
    def run(screen):
        output = CommandOutput(screen)
        output.add("".join(f"line {number}\n" for number in range(1000)) + "10%\r100%")
        assert output.latest == "100%"
        output.finish()

    lines = [line.removeprefix("  │ ") for line in shown(run).splitlines()]
    assert (lines[0], lines[20], lines[-2:]) == ("line 0", "… 971 more lines", ["line 999", "100%"])
