"""The docs agree with the code and with each other."""

import re

import pytest

from tests.docs.reference import DOCS, GENERATORS, ROOT

README = ROOT / "README.md"


@pytest.mark.parametrize("path", GENERATORS)
def test_a_generated_file_has_not_drifted(path):
    assert (ROOT / path).read_text("utf-8") == GENERATORS[path](), "Run `make docs`."


@pytest.mark.parametrize("page", [README, *sorted(DOCS.glob("*.md"))], ids=lambda page: page.name)
def test_every_link_leads_to_a_file(page):
    links = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text("utf-8"))
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_readme_lists_every_page():
    listed = README.read_text("utf-8")
    assert [page.name for page in DOCS.glob("*.md") if f"docs/{page.name}" not in listed] == []
