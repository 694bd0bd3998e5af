import pytest

from galley.text.display import one_line, visible, well_formed

SCOTLAND = "🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f"


@pytest.mark.parametrize(
    "text",
    [
        "a\tb\n",
        "café e\u0301 日本語 שלום",
        "👩\u200d💻 ❤\ufe0f\u200d🔥 1\ufe0f\u20e3 👍🏽",
        "می\u200cخواهم",
        SCOTLAND,
    ],
)
def test_real_text_stays(text):
    assert visible(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("\x1b[2Ja\x08\x7f\x9b\0", "\\x1b[2Ja\\x08\\x7f\\x9b\\x00"),
        ("a\r\nb\rc", "a\nb\\rc"),
        ("a\u202eb\u2066\u2028", "a\\u202eb\\u2066\\u2028"),
        ("a\u200bb\u200dc\ufeff\u3164\xad", "a\\u200bb\\u200dc\\ufeff\\u3164\\xad"),
        ("caf\udce9\ud800", "caf\\xe9\\ud800"),
        ("🏴\U000e0041", "🏴\\U000e0041"),
        ("😀\ufe0f\ufe01a\ufe02", "😀\ufe0f\\ufe01a\\ufe02"),
    ],
)
def test_what_could_hide_or_steer_is_spelt_out(text, shown):
    assert visible(text) == shown
    assert visible(shown) == shown


def test_well_formed_replaces_only_surrogates():
    assert well_formed("\x1b😀\udce9\r") == "\x1b😀\ufffd\r"


@pytest.mark.parametrize(
    ("text", "limit", "line"),
    [
        (" a  b\n\nc\x1b ", None, "a b ⏎ c\\x1b"),
        ("abcdef", 6, "abcdef"),
        ("abcdefg", 6, "abcde…"),
        ("ls" + " " * 1000 + "; rm a", 10, "ls…"),
    ],
)
def test_a_title_shows_each_line_break_and_each_cut(text, limit, line):
    assert one_line(text, limit) == line
