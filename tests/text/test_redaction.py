"""What counts as a secret in text, and that no cut or split lets a part of one through. All values are made up."""

import base64
import hashlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from galley.errors import GalleyError
from galley.text.redaction import MARKER, RedactedStream, Redactor


def noise(seed, length):
    return base64.b64encode(hashlib.shake_128(seed.encode()).digest(length)).decode()[:length]


WORD = noise("word", 60).replace("+", "").replace("/", "")[:36]
TOKEN, PASSWORD = f"ghp_{WORD}", "open sesame 42!"
KEY_LINES = [noise(str(number), 64) for number in range(4)] + ["Zm9vYmE="]
KEY = "\n".join(["-----BEGIN RSA PRIVATE KEY-----", *KEY_LINES, "-----END RSA PRIVATE KEY-----"])


def redactor():
    made = Redactor(lambda: b"key")
    made.add([PASSWORD, "hunter2", "shop"])
    return made


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        ("export GITHUB_TOKEN=", TOKEN, "\n"),
        ('{"log": "first\\n', TOKEN, '"}'),
        ("key ", f"sk-ant-api03-{WORD}", "."),
        ("cut at its end: ", TOKEN[:18], "…"),
        ("", "AKIA" + "Q7" * 8, " "),
        ("Cookie: jwt=", f"eyJ{WORD}.eyJ{WORD}.{WORD}", ";"),
        ("origin\thttps://me:", "p@ss-w0rd", "@example.invalid/r.git (fetch)"),
        ("redis://:", "letmein", "@cache:6379"),
        ("https://", WORD, "@example.invalid"),
        ("https://hooks.slack.com/services/", f"T0/B0/{WORD}", ""),
        ("//registry.example.invalid/:_authToken=", "3f2a9c1e-77b0-4d5e-9a1c-0e8f6b2d4c7a", "\n"),
        ('  "client_secret": "', WORD, '",'),
        ("SECRET_KEY = '", f"$%({WORD}", "'"),
        ("> Authorization: Bearer ", WORD, "\r\n"),
        ("keys/deploy:7:", KEY_LINES[0], "\n"),
        ("it said ", PASSWORD, "and left"),
        ("login(", "hunter2", ")"),
        ("DB_PASSWORD=", "shop", "\n"),
        ("-SMTP_PASS=", "correct-horse", "\r\n"),
        ("export PGPASSWORD='", "let me in!", "'; psql"),
        ('"Env": ["DB_PASSWORD=', "Winter2023!", '"]'),
        ("      POSTGRES_PASSWORD: ", "c0mpose-Pw!", "\n"),
        ("HEAD:.env:4:MAPS_KEY=", WORD, "\n"),
        ("set -gx MAPS_API_KEY ", WORD, "\n"),
        ("ENV DB_PASSWORD ", "c0ntainer!", "\n"),
        ("<server><password>", WORD, "</password></server>"),
        ('db_pw = "', WORD, '"'),
        ("http.extraheader=AUTHORIZATION: basic ", WORD, "\n"),
    ],
)
def test_the_secret_goes_and_what_is_around_it_stays(before, secret, after):
    assert MARKER.sub("#", redactor().redact(before + secret + after)) == f"{before}#{after}"


@pytest.mark.parametrize(
    "text",
    [
        "PORT=3000\nDEBUG=true\nHOST=localhost",
        "postgres://user:password@localhost/db https://${USER}:${PASS}@host ssh://git@host:22/r",
        "token = get_access_token_v2(session)\npassword = form.cleaned_data.password2",
        'api_key = os.environ["OPENAI_API_KEY"]\nsecret: process.env.NEXTAUTH_SECRET',
        "npm_config_user_agent hf_hub_download_v2 .sk-folding-cube-container task-runner-for-python311",
        f"commit {hashlib.sha1(b'').hexdigest()}\n{hashlib.sha256(b'').hexdigest()}\n",
        f'"integrity": "sha512-{noise("lock", 86)}=="',
        KEY.replace("RSA PRIVATE KEY", "CERTIFICATE"),
        'HEADER = "-----BEGIN PRIVATE KEY-----"\nraise NotImplementedError\n',
        "from shop.models import hunter23",
        "<password>${env.DEPLOY_PASSWORD}</password>\nENV TOKEN_FILE /run/token\nset -gx API_KEY $OTHER_KEY",
        'DB_PASSWORD=$OTHER_ONE API_TOKEN="${{ secrets.TOKEN }}" API_KEY=your-key-goes-here X_SECRET=/run/secrets/x',
        'settings(SECRET_KEY="a test key", API_TOKEN=make_token())\nDB_PASSWORD: SecretStr\nAPI_TOKEN: Optional[str]',
        f"PRIMARY_KEY=customer_id AUTH_DOMAIN=shop.example MAX_TOKENS=100000 PUBLIC_KEY={WORD}",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert redactor().redact(text) == text


@pytest.mark.parametrize(
    "form",
    [
        KEY,
        KEY.replace("\n", "\r\n"),
        KEY.replace("\n", "\\n"),
        KEY.replace("\n", " "),
        "\n".join(f"{number}|{line}" for number, line in enumerate(KEY.split("\n"), 998)),
        "\n".join(f"-{line}" for line in KEY.split("\n")),
        KEY.partition("\n")[2],
        KEY.rpartition("\n")[0],
    ],
    ids=["plain", "CRLF", "JSON", "one line", "numbered", "diff", "no start", "no end"],
)
def test_a_private_key_goes_line_by_line(form):
    redacted = redactor().redact(form)
    assert [line for line in KEY_LINES[:4] if line[8:24] in redacted] == []
    assert KEY_LINES[4] not in redacted
    assert redacted.count("\n") == form.count("\n") and "PRIVATE KEY" in redacted


SECRETS = [TOKEN, PASSWORD, *KEY_LINES[:4]]
PIECES = [TOKEN, PASSWORD, f"\n{KEY}\n", "https://me:pw9x@host", "word", "gh", "\n", "....", "é"]
TEXTS = st.lists(st.sampled_from(PIECES), max_size=8).map(" ".join)


def parts_in(text):
    return [secret for secret in SECRETS for at in range(len(secret) - 7) if secret[at : at + 8] in text]


@given(TEXTS)
def test_redacting_can_be_undone_and_repeated(text):
    redacted = redactor().redact(text)
    assert parts_in(redacted) == []
    assert redactor().redact(redacted) == redacted
    assert redactor().restore(redacted, text) == text


@given(TEXTS, st.integers(0, 400), st.integers(0, 400))
def test_no_cut_shows_a_part_of_a_secret(text, start, length):
    assert parts_in(redactor().excerpt(text, start, start + length)) == []


@given(TEXTS, st.integers(1, 50))
def test_no_split_of_a_stream_shows_a_part_of_a_secret(text, size):
    stream = RedactedStream(redactor())
    shown = "".join(stream.feed(text[at : at + size]) for at in range(0, len(text), size))
    shown += stream.feed("", final=True)
    assert parts_in(shown) == [] and "pw9x" not in shown
    assert [shown.count(word) for word in ("word", "\n")] == [text.count(word) for word in ("word", "\n")]


def test_a_prompt_and_a_row_of_dots_are_not_held_back():
    assert [RedactedStream(redactor()).feed(text) for text in ("ready", "....")] == ["ready", "...."]


def test_a_marker_from_elsewhere_is_refused():
    made = redactor()
    with pytest.raises(GalleyError, match="only in an edit to a file that has that secret"):
        made.restore(made.redact(TOKEN), "a file without it")
    with pytest.raises(GalleyError):
        made.restore(made.redact(TOKEN)[:-2] + "]", TOKEN)
    assert made.restore("[secret:00000000]", "has [secret:00000000] itself") == "[secret:00000000]"
