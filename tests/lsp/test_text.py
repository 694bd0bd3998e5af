"""The pure parts, against the fake editor's own text model."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lsprotocol import converters
from lsprotocol import types as lsp

from galley.lsp.documents import Documents
from galley.lsp.edits import text_edits
from galley.lsp.instructions import instruction_at
from galley.text.lines import split_once
from tests.support.editor import UNITS, FakeEditor

TEXTS = st.text("ab é🙂\f\u2028\x85\n\n\r", max_size=25)
CONVERTER = converters.get_converter()


def mirrored(text, encoding):
    """A fake editor whose notifications go straight into the server's mirror."""
    editor, documents = FakeEditor(["/nowhere"]), Documents(encoding)
    editor.encoding = encoding
    handlers = {"textDocument/didOpen": documents.did_open, "textDocument/didChange": documents.did_change}
    editor.notify = lambda method, params: handlers[method](
        CONVERTER.structure(params, lsp.METHOD_TO_TYPES[method][2])
    )
    editor.type("a", text)
    return editor, documents.named(editor.uri("a"))


@settings(max_examples=200)
@given(
    TEXTS,
    st.sampled_from(list(UNITS)),
    st.lists(st.tuples(st.integers(0), st.integers(0), TEXTS), max_size=6),
)
def test_the_mirror_equals_the_editors_text_under_any_edits(text, encoding, changes):
    editor, document = mirrored(text, encoding)
    for a, b, typed in changes:
        text = editor.text("a")
        places = [index for index in range(len(text) + 1) if text[index - 1 : index + 1] != "\r\n"]
        editor.splice("a", *sorted(places[each % len(places)] for each in (a, b)), typed)
        assert document.text == editor.text("a")


@settings(max_examples=300)
@given(TEXTS, TEXTS, st.sampled_from(list(UNITS)))
def test_text_edits_turn_one_text_into_the_other(old, new, encoding):
    editor, _ = mirrored(old, encoding)
    editor.notify = lambda *_: None
    editor.edit(editor.uri("a"), CONVERTER.unstructure(text_edits(old, new, encoding)))
    assert editor.text("a") == new


@pytest.mark.parametrize(
    ("text", "remainder"),
    [
        ("# galley: add retries\n", ""),
        ("\t//Galley:add retries\r\n", ""),
        ("\ufeff-- galley: add retries\n", "\ufeff"),
        ("x = '#'  # galley: add retries\r\n", "x = '#'\r\n"),
        ("(f 'a) ;; galley: add retries", "(f 'a)"),
        ("f(/* galley: add retries */ 1)\n", "f( 1)\n"),
        ("  /* galley: add retries */ f()\n", "  f()\n"),
        ("/* galley: add\n * retries */\n", ""),
        (" * galley: add retries\n", ""),
        (" * galley: add retries */\n", " */\n"),
        ("<p><!-- galley: add retries --></p>\n", "<p></p>\n"),
        ("{/* galley: add retries */}\n", ""),
        ("{# galley: add retries #}\n", ""),
        ("(* galley: add retries *)\n", ""),
        ('" galley: add retries\n', ""),
        ("REM galley: add retries\n", ""),
        ("% galley: add retries\n", ""),
    ],
)
def test_an_instruction_is_found_and_only_its_comment_goes(text, remainder):
    lines = split_once(text)
    found = instruction_at([*lines, "next\n"])
    assert (found.text, found.remainder, found.line_count) == ("add retries", remainder, len(lines))


@pytest.mark.parametrize(
    "text",
    [
        "galley: key\n",
        "# galley:\n",
        "print('see # galley: x')\n",
        '"galley: x",\n',
        "/* galley: open\n",
        "a * galley: b\n",
    ],
)
def test_other_text_is_no_instruction(text):
    assert instruction_at([text]) is None
