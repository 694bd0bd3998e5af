"""The model's Markdown, drawn block by block as it streams."""

import itertools

from markdown_it import MarkdownIt
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown
from rich.padding import Padding
from rich.syntax import Syntax

from galley.text.display import visible

# HTML stays text. rich would leave it out, and so hide what the model wrote.
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"]).disable("reference")


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = Syntax(str(self.text).rstrip(), self.lexer_name, theme="ansi_dark", word_wrap=True)
        yield Padding.indent(code, 2)


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield self.text


class Prose(Markdown):
    """It uses the terminal's own colours, and shows each link's address."""

    elements = Markdown.elements | {"fence": _Code, "code_block": _Code, "heading_open": _Heading}

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(visible(text))


def split_blocks(text: str) -> list[str]:
    """The text in top-level blocks. Only the last can change as more text comes.

    "One.\\n\\n- a\\n- b\\n" gives "One.\\n\\n" and "- a\\n- b\\n".
    """
    # A lone CR would count as a line for the parser, and an unfinished line may yet start another block.
    lines = text.replace("\r", " ").split("\n")[:-1]
    offsets = [0, *itertools.accumulate(len(line) + 1 for line in lines)]
    tokens = _PARSER.parse("\n".join(lines))
    starts = [offsets[token.map[0]] for token in tokens if token.level == 0 and token.map]
    return [text[start:end] for start, end in itertools.pairwise([0, *starts[1:], len(text)])]
