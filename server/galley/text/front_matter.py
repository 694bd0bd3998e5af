"""The YAML header between `---` lines at the top of a Markdown file."""

import contextlib
import re
from typing import NamedTuple

import yaml

from galley.text.lines import bare_lines, split_once

MAX_HEADER_CHARACTERS = 8000
MAX_BRACKETS = 50
"""The most in a header that is parsed as YAML. The parser takes seconds over deep nesting."""


class Markdown(NamedTuple):
    header: str
    body: str

    def field(self, name: str) -> list[str]:
        """A header field's values. A header that is not quite YAML, as with a bare `*` or `:`, is read by line."""
        if self.header.count("[") + self.header.count("{") <= MAX_BRACKETS:
            with contextlib.suppress(yaml.YAMLError, RecursionError, ValueError):
                if isinstance(fields := yaml.load(self.header, yaml.BaseLoader), dict):
                    values = value if isinstance(value := fields.get(name), list) else [value]
                    return [each for each in values if isinstance(each, str)]
        found = re.search(rf"(?m)^{re.escape(name)}:(.*(?:\n[ \t]*- .*)*)", self.header)
        lines = re.split(r"\n[ \t]*- ", found[1]) if found else []
        return [value for line in lines if (value := line.strip().strip("\"'"))]


def split_header(text: str) -> Markdown:
    """Both parts come without a BOM, and with plain newlines."""
    text = "\n".join(bare_lines(split_once(text)))
    header = re.match(r"\s*---[ \t]*\n(.*?\n)??---[ \t]*(\n|$)", text[:MAX_HEADER_CHARACTERS], re.DOTALL)
    return Markdown(header[1] or "" if header else "", text[header.end() if header else 0 :].strip())
