import random

import pytest

from galley.errors import GalleyError
from galley.text.matching import edited
from galley.text.placeholders import placeholder
from galley.text.quoting import quoted, rewritten

EDITS = {
    "CRLF": ("a\r\nb\r\nc\r\n", "a\nb", "a\nx\ny", "a\r\nx\r\ny\r\nc\r\n"),
    "mixed endings": ("a\nb\r\nc\nd\r\n", "b\nc\n", "b\nx\nC\n", "a\nb\r\nx\nC\nd\r\n"),
    "one line becomes two": ("a\r\nb\r\n", "b", "b\nc", "a\r\nb\r\nc\r\n"),
    "quote starts at an ending": ("a\r\nb\r\n", "\nb", "", "a\r\n"),
    "CRLF in new": ("a\nb\n", "a\r\n", "x\r\ny\r\n", "x\ny\nb\n"),
    "BOM": ("\ufeffa\nb\n", "a", "x\na", "\ufeffx\na\nb\n"),
    "no final newline": ("a\nb", "b", "c", "a\nc"),
    "a final newline that is not there": ("a\nb", "b\n", "c\nd\n", "a\nc\nd"),
    "Latin-1 on another line": ("caf\udce9\nb\n", "b", "c", "caf\udce9\nc\n"),
    "Latin-1 on the line": ("x = 'caf\udce9'\n", "x = 'caf\ufffd'", "y = 'caf\ufffd!'", "y = 'caf\udce9!'\n"),
    "Latin-1 lines swapped": (
        "\udce9 a\n\udce8 b\n",
        "\ufffd a\n\ufffd b\n",
        "\ufffd b\n\ufffd a\n",
        "\udce8 b\n\udce9 a\n",
    ),
    "trailing space": ("a  \nb \nc\n", "a\nb\n", "a\nB\n", "a  \nB\nc\n"),
    "tabs quoted as spaces": (
        "f {\n\tif x {\n\t\ty\n\t}\n}\n",
        "    if x {\n        y\n    }",
        "    if x {\n        if z {\n            y\n        }\n    }",
        "f {\n\tif x {\n\t\tif z {\n\t\t\ty\n\t\t}\n\t}\n}\n",
    ),
    "tabs quoted as two spaces": ("f\n\ty\n", "  y", "  if x\n    y", "f\n\tif x\n\t\ty\n"),
    "spaces quoted as tabs": ("f\n  y\n", "\ty", "\tif x\n\t\ty", "f\n  if x\n    y\n"),
    "too shallow": (
        "class A:\n    def f():\n        pass\n",
        "def f():\n    pass\n",
        "def f():\n    if x:\n        y\n\ndef g(): ...\n",
        "class A:\n    def f():\n        if x:\n            y\n\n    def g(): ...\n",
    ),
    "one line too shallow": ("if a:\n        b\n", "    b", "    c\n    b", "if a:\n        c\n        b\n"),
    "too deep": (
        "if a:\n    b\n",
        "    if a:\n        b",
        "    if a:\n        b\n    c",
        "if a:\n    b\nc\n",
    ),
    "exact comes first": ("a\n b\nx\na\n  b\n", "a\n  b", "c", "a\n b\nx\nc\n"),
    "patterns are literal": ("a.*\n", ".*", "$& $$ \\1 \\g<0>", "a$& $$ \\1 \\g<0>\n"),
    "emoji and form feed": ("😀\f\u2028\r\n😀 a\r\n", "a", "b", "😀\f\u2028\r\n😀 b\r\n"),
    "empty file": ("", "", "a\n", "a\n"),
}


@pytest.mark.parametrize(("text", "old", "new", "result"), EDITS.values(), ids=EDITS)
def test_edits(text, old, new, result):
    assert edited(text, old, new) == result


def test_everywhere_changes_each_place_in_its_own_style():
    assert edited("aaaaa", "aa", "b", everywhere=True) == "bba"
    assert edited(" a\n b\n\ta\r\n\tb\r\n", "a\nb", "a\nx\nb", everywhere=True) == (
        " a\n x\n b\n\ta\r\n\tx\r\n\tb\r\n"
    )


@pytest.mark.parametrize(
    ("text", "old", "message"),
    [
        ("a\nb\na\n", "a", "2 places, at lines 1, 3"),
        ("aaa", "aa", "2 places"),
        ("a\nb\na\r\nb\r\n", "a\nb", "at lines 1, 3"),
        ("\ta\n\tb\n  a\n  b\n", "a\nb", "at lines 1, 3"),
        ("a\n" * 50, "a", "over 10 places"),
        ("x\ndef f(a):\n    return a + 1\n", "def f(a):\n    return a + 2", "3|    return a + 1"),
        (
            "x\ndef f(a):\n    return a + 1\n",
            "def f(a):\n    return a + 2",
            "Line 3 has 'return a + 1' where",
        ),
        ("if a:\n    b()\nc()\n", "if a:\n    b()\n    c()", "Line 3 has 'c()' where old has '    c()'"),
        ("first\n# note\nsecond\n", "first\nsecond", "leaves out line 2"),
        ("alpha\n", "1|alpha", "Leave out the line numbers"),
        ("the changed text\n", "zzz", "already at line 1"),
        ("a\n", "", "old is empty"),
        ("", "a", "Nothing in the file is like it"),
        ("the changed text", "the changed text", "are the same"),
    ],
)
def test_refusals(text, old, message):
    with pytest.raises(GalleyError) as raised:
        edited(text, old, "the changed text")
    assert message in str(raised.value)


@pytest.mark.parametrize(("encoding", "word"), [("shift_jis", "表示"), ("gbk", "乗"), ("big5", "功能")])
def test_a_match_never_parts_a_character_of_another_encoding(encoding, word):
    text = f'// {word}\npath = "a\\b";\n'.encode(encoding).decode("utf-8", "surrogateescape")
    with pytest.raises(GalleyError, match="line 1 old may begin or end inside a character"):
        edited(text, "\\", "/", everywhere=True)
    assert edited(text, "a\\", "a/") == text.replace("a\\", "a/")


def messy_lines(rng, count):
    pieces = ["", " ", "\t", "x", "é", "😀", "\f", "\udce9", "\udc82"]
    return ["".join(rng.choices(pieces, k=3)) + rng.choice(["\n", "\r\n"]) for _ in range(count)]


def test_no_byte_outside_the_match_changes():
    rng = random.Random(1)
    for _ in range(2000):
        head = (
            rng.choice(["", "\ufeff"]) + "".join(messy_lines(rng, rng.randrange(4))) + rng.choice(["", "x"])
        )
        middle = "<" + "".join(messy_lines(rng, rng.randrange(4))) + ">"
        tail = "".join(messy_lines(rng, rng.randrange(4))) + rng.choice(["", "x"])
        new = quoted("".join(messy_lines(rng, rng.randrange(4)))) + rng.choice(["", ">"])
        result = edited(head + middle + tail, quoted(middle), new)
        assert result.startswith(head) and result.endswith(tail)
        assert quoted(result[len(head) : len(result) - len(tail)]) == new


def test_a_loose_match_changes_only_the_line_that_differs():
    rng = random.Random(2)
    for _ in range(1000):
        depths = rng.choices([1, 2, 3], k=8)
        endings = rng.choices(["\n", "\r\n"], k=8)
        real = ["\t" * depths[n] + f"line{n}\udce9" + " " * rng.randrange(2) + endings[n] for n in range(8)]
        unit, shallow = rng.choice(["  ", "    ", "\t"]), rng.randrange(2)
        first, changed, last = sorted(rng.sample(range(8), 3))
        old = "".join(f"{unit * (depths[n] - shallow)}line{n}\ufffd  \n" for n in range(first, last + 1))
        result = edited("".join(real), old, old.replace(f"line{changed}\ufffd  ", "new\ufffd"))
        real[changed] = "\t" * depths[changed] + "new\udce9" + endings[changed]
        assert result == "".join(real)


@pytest.mark.parametrize(
    ("text", "content", "result"),
    [
        ("\ufeffa\r\nb\r\n", "a\nc", "\ufeffa\r\nc\r\n"),
        ("a\nb", "a\nb\nc\n", "a\nb\nc"),
        ("a\r\nb", "a\n", "a"),
        ("a\nb\r\nc\n", "a\nb\nC\n", "a\nb\r\nC\n"),
        ("caf\udce9\nb\n", "x\ncaf\ufffd\n", "x\ncaf\udce9\n"),
        ("a\n", "", ""),
        ("", "a\r\n", "a\r\n"),
    ],
)
def test_a_rewrite_keeps_the_files_habits(text, content, result):
    assert rewritten(text, content) == result


def test_rewriting_what_was_read_changes_nothing():
    rng = random.Random(3)
    for _ in range(500):
        text = (
            rng.choice(["", "\ufeff"]) + "".join(messy_lines(rng, rng.randrange(6))) + rng.choice(["", "x"])
        )
        assert rewritten(text, quoted(text).removeprefix("\ufeff")) == text


CODE = "def f():\n    return 1\n\ndef g():\n    return 2\n"


@pytest.mark.parametrize(
    "comment",
    [
        "# rest unchanged",
        "# ... rest of the file unchanged ...",
        "// ... existing code ...",
        "/* Rest of the code remains the same */",
        "<!-- remaining content here -->",
        "    # (other methods omitted for brevity)",
        "# rest of file",
        "... (unchanged)",
        "# same as before",
    ],
)
def test_a_placeholder_counts_only_in_place_of_code(comment):
    assert placeholder(CODE, f"def f():\n    return 3\n\n{comment}\n") == comment.strip()
    assert placeholder(CODE, f"{comment}\n{CODE.replace('2', '3')}") is None
    assert placeholder(f"{comment}\n{CODE}", f"x\n{comment}\n") is None


@pytest.mark.parametrize(
    "line",
    ["# Return the rest of the list.", "...", "print('rest unchanged')", "# Existing users keep their id."],
)
def test_ordinary_lines_are_no_placeholders(line):
    assert placeholder(CODE, f"def f():\n    {line}\n") is None
