"""Which lines a rule allows, and what an approval is remembered as."""

import pytest

from galley.tools.command_line import is_covered, parts_of, prefix_of

RULES = ["pytest", "npm test", "git status", "git commit", "tail", "", "'"]
ALLOWED = [
    "pytest",
    "pytest -k 'a or b' \"tests/my café.py\" tests/*.py",
    "pytest 2>&1 | tail -5",
    "npm test && git status; pytest >/dev/null || pytest\npytest",
    "pytest 'a; rm x'",
    "'py'test",
    "git status && git commit -m \"$(cat <<'EOF'\nDon't run `rm x` or $(rm x)\n\nWhy.\nEOF\n)\" && git status",
    'git commit -F - <<"END"\nSubject\nEND\ngit status',
]
ASKED = [
    "", "pytestx", "./pytest", "npm testing", "npm", "git", "git -c a=b status", "pytest; rm x", "pytest && rm x",
    "pytest | sh", "pytest\nrm x", "pytest & rm x", "pytest &", "pytest $(rm x)", "pytest `rm x`",
    'pytest "$(rm x)"', "pytest <(rm x)", "pytest > x", "pytest >> x", "pytest 2> x", "pytest < x", "pytest >&x",
    "pytest >/dev/null x", "pytest >/dev/nullx", "pytest <<E\nx\nE", "pytest <<< x", "A=b pytest", "A=b; pytest",
    "pytest $A", "pytest ${A:=b}", "(rm x)", "{ rm x; }", "pytest() { rm x; }; pytest", "if rm x; then pytest; fi",
    "pytest 'open", "pytest &&", "pytest \\\nx", "pytest\rrm x", "pytest\u2028rm x", "pytest #\nrm x",
    "pytest a#;rm x", "pytest {a,b}", "pytest \udcff", "pytest " * 1000, "pytest;" * 500 + "rm x",
    "git commit -F - <<EOF\n$(rm x)\nEOF", "git commit -F - <<'EOF'\nx\nEOF\nrm x\nEOF",
    "git commit -F - <<<'E'\nrm x\nE",
    "git commit -m \"$(cat <<'E'\nE); rm x; (\nE\n)\"", "git commit -m \"$(cat <<'E'\nx\nE\nrm x\nE\n)\"",
    "git commit -m 'a \"$(cat <<'E'\n'; rm x; '\nE\n)\" '", "git commit -m x; sh <<'E'\nrm x\nE",
    "git commit -m x # <<'E'\nrm x\nE", "git commit -m \"$(cat <<'E'\nx\nE\n)\"; rm x",
]  # fmt: skip


@pytest.mark.parametrize("line", ALLOWED + ASKED, ids=lambda line: ascii(line[:30]))
def test_every_part_must_be_allowed(line):
    parts = parts_of(line)

    assert bool(parts and all(is_covered(words, RULES) for words in parts)) == (line in ALLOWED)


@pytest.mark.parametrize(
    ("line", "prefix"),
    [
        ("pytest tests/a.py -q", "pytest"),
        ("git status --short", "git status"),
        ("git -C sub status", "git -C sub status"),
        ("npm run build -- --watch", "npm run build"),
        ("python -m pytest -q", "python -m pytest"),
        ("python script.py x", "python script.py x"),
        ("python -c 'print(1)'", "python -c 'print(1)'"),
        ("uv run python x.py", "uv run python x.py"),
        ("bash build", "bash build"),
        ("rm build -r", "rm build -r"),
        ("python", None),
        ("git", None),
        ("uv run", None),
    ],
)
def test_an_approval_is_remembered_no_wider_than_its_kind(line, prefix):
    (words,) = parts_of(line)

    assert prefix_of(words) == prefix
    assert prefix is None or is_covered(words, [prefix])
