"""Recognising secrets by their form: tokens, private keys, passwords in URLs, and the values of secret settings.

Every pattern has bounded repeats or starts at a word's edge, so a search takes linear time.
"""

import itertools
import re
from collections.abc import Iterator

Span = tuple[int, int]

MAX_GAP = 200
"""The characters between two lines of a key: a line number, the path that grep puts first, or a header."""

SECRET_NAME = re.compile(
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|COOKIE|WEBHOOK|CONNECTION_?STRING|^(OP|BW)_SESSION"
    r"|(TOKEN|(API|ACCESS|PRIVATE)KEY)S?($|_)|(^|_)(KEYS?|PASS|PAT|O?AUTH|AUTHORIZATION|DSN|JWT|SALT)($|_)"
    r"|_PWD$|^OTEL_.*HEADERS$",
    re.IGNORECASE,
)
"""The name of a setting that may be secret, such as `AUTH_DOMAIN`."""
CREDENTIAL_NAME = re.compile(
    r"(secret|token|passw(or)?d|passphrase|(api|access|account|private|secret|signing|master)[_-]?key(_base)?"
    r"|_pass|_pwd?|_pat|(\b|_)auth|authorization)$",
    re.IGNORECASE,
)
"""The name of a setting whose value is the secret itself, such as `DB_PASSWORD`."""

_PREFIXES = (
    "sk-", "[sr]k_live_", "[sr]k_test_", "whsec_", "gh[pousr]_", "github_pat_", "gl(?:pat|dt|rt|ptt|cbt)-", "glsa_",
    "xox[abeprs]-", "xapp-", "hf_", "npm_", "pypi-Ag", "rubygems_", "dckr_pat_", "AIza", r"ya29\.", "GOCSPX-",
    "do[opr]_v1_", "shp(?:at|ca|pa|ss)_", r"hv[bs]\.", "lin_api_", "ntn_", "sbp_", "sntry[su]_", "gsk_", "xai-",
    "pplx-", "nvapi-", "tskey-", "pscale_", "figd_", "PMAK-", "ATATT3", "AGE-SECRET-KEY-",
)  # fmt: skip
# The lengths are far below the real ones, so that a token whose end was cut off is still found.
_TOKEN = re.compile(
    r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?:"
    rf"(?:{'|'.join(_PREFIXES)})(?P<body>[\w-]{{12,}})"
    r"|A[KS]IA[A-Z0-9]{16}\b|SG\.[\w-]{16,32}\.[\w-]{16,}|eyJ[\w-]{10,400}+\.eyJ[\w.-]{10,}"
    r"|(?:(?<=hooks\.slack\.com/services/)|(?<=discord\.com/api/webhooks/))[\w/-]{20,})",
    re.ASCII,
)
_LONG_WORD = re.compile(r"(?<![\w+/.-])[\w+/.-]{16,}", re.ASCII)
_NOT_A_NAME = re.compile(r"[A-Za-z0-9]{15}|\d[A-Za-z0-9]{5}|[A-Za-z0-9]{5}\d[A-Za-z]")
_URL_USER = re.compile(r"""://(?:[^\s/:@"'<>]{0,200}:([^\s/"'`<>\\]{1,500})|([\w-]{20,500}))@""")
_ASSIGNED = re.compile(
    r"""[=:>][ \t>]{0,40}(?:\\?["']([^\s"'\\]{12,500})\\?["']|"""
    r"""(?:(?i:bearer|basic|token) )?([\w+/.~-]{12,}+=*+)(?![(\[]))""",
    re.ASCII,
)
# A variable as a shell, a .env or a Compose file sets it. A comma or a bracket after the value means that it is code.
_NAME = r"(?P<name>[A-Z][A-Z0-9_]{2,60}+)"
_VALUE = r"""(?:"([^"\r\n]{6,500}+)"?+|'([^'\r\n]{6,500}+)'?+|([^\s"'`\\]{6,500}+))(?![,)])"""
_VARIABLE = re.compile(rf"(?<![\w.$]){_NAME}(?P<sign>=|: ){_VALUE}", re.ASCII)
# As fish, csh and a Dockerfile set one.
_SPACED_VARIABLE = re.compile(rf"(?:set -[a-zU]{{1,3}}|setenv|ENV) {_NAME}(?P<sign> ){_VALUE}", re.ASCII)
_NOT_LITERAL = re.compile(
    r"^[<{%(\[=~/.]|^\$[A-Za-z_({]|\$[({]|^[\w.]+[(\[]|[,;)]$|\.\.\.|://|\[secret:|^(?i:your)"
)
_BLOCK_EDGE = re.compile(r"-----(BEGIN|END) ([A-Z0-9 ]{1,40})-----")
_BLOCK_WORD = re.compile(r"\\[nr]|(?P<word>[A-Za-z0-9+/][\w+/]{3,}=*)", re.ASCII)
_LINE_END = re.compile(r"\r?\n|\\[nr]|\s?-----END|$")
_END = re.compile(r"(\\[nr]|[\W\d]){0,12}?-----END")
_LAST_LINE = re.compile(r"\r?\n(?:\S{0,200}[:|-])?([A-Za-z0-9+/]{2,70}=+)\r?$", re.MULTILINE)
_KEY_LINE = re.compile(r"(?<![A-Za-z0-9/])\+?([A-Za-z0-9+/]{70}|[A-Za-z0-9+/]{64})(?=\r?$)", re.MULTILINE)
_ORDINARY = re.compile(
    r"(my|your|the|dev|test)?[_-]?(pass(word|wd|phrase)?|pwd|secret|token|(api)?[_-]?key)([_-]here)?|[\W_x]*|\d{1,5}"
    r"|[$%<{].*[>}%)s]|\$[A-Z_]+|true|false|none|null|undefined|yes|off|required|test(ing)?|example|dummy|change[_-]?me"
    r"|admin|root|user|guest|default|local(host)?|development|postgres(ql)?|mysql|mariadb|mongo|redis|bar|foo|x-oauth-basic",
    re.IGNORECASE,
)
_CLASS_CHANGE = re.compile(r"[a-z](?=[A-Z0-9])|[A-Z](?=\d)|\d(?=[A-Za-z])")


def shaped_secrets(text: str) -> Iterator[Span]:
    """Where `text` has something that looks like a secret. The spans may overlap, and none crosses a line."""
    words = list(_LONG_WORD.finditer(text))
    if "PRIVATE KEY" in text or any(word.end() - word.start() >= 64 for word in words):
        yield from _private_keys(text)
    for word in words:
        for token in _TOKEN.finditer(text, *word.span()):
            # `npm_config_user_agent` and `sk-folding-cube` are names.
            if not token["body"] or _NOT_A_NAME.search(token["body"]):
                yield token.span()
    for url in _URL_USER.finditer(text):
        if not is_ordinary(url[1]) if url[1] else looks_random(url[2]):
            yield url.span(1 if url[1] else 2)
    for value in _ASSIGNED.finditer(text):
        name, group = (
            text[max(0, value.start() - 60) : value.start()].rstrip(" \t\"'\\]"),
            1 if value[1] else 2,
        )
        if CREDENTIAL_NAME.search(name[-16:]) and looks_random(value[group]):
            yield value.span(group)
    for variable in itertools.chain(_VARIABLE.finditer(text), _SPACED_VARIABLE.finditer(text)):
        if _is_secret(variable["name"], variable["sign"], variable[group := variable.lastindex or 0]):
            yield variable.span(group)


def looks_random(value: str) -> bool:
    """True for `f3Kq9Zx1Lm0p` and for hexadecimal, and false for words, paths and camelCase names."""
    sample = value[-100:]
    return len(sample) >= 12 and len(_CLASS_CHANGE.findall(sample)) >= max(4, len(sample) * 0.22)


def is_ordinary(value: str) -> bool:
    """True for a placeholder or a well-known default. It is no secret, and hiding it would garble other text."""
    return bool(_ORDINARY.fullmatch(value))


def _is_secret(name: str, sign: str, value: str) -> bool:
    """Whether a variable's value is a secret. A password that a person chose does not look random, so the name decides.

    `DB_PASSWORD=letmein` is one. `DB_PASSWORD=$OTHER` is not, nor is the annotation `DB_PASSWORD: SecretStr`.
    """
    if not SECRET_NAME.search(name) or _NOT_LITERAL.search(value) or is_ordinary(value):
        return False
    if CREDENTIAL_NAME.search(name) and (sign == "=" or not re.fullmatch(r"[A-Za-z_.]+|\d+", value)):
        return True
    return looks_random(value) and "PUBLI" not in name


def _private_keys(text: str) -> Iterator[Span]:
    """The lines of private keys, each by itself, so that line numbers stay. Certificates are left alone.

    A key may be cut at either end. Without its first line, it is known by its last, or by the width of its lines.
    """
    edges = [None, *_BLOCK_EDGE.finditer(text), None]
    for first, last in itertools.pairwise(edges):
        start, end = first.end() if first else 0, last.start() if last else len(text)
        opened = first[2] if first and first[1] == "BEGIN" else ""
        closed = last[2] if last and last[1] == "END" else ""
        if "PRIVATE KEY" in opened:
            yield from _key_words(text, start, end)
        elif "PRIVATE KEY" in closed:
            yield from _key_words(text, max(start, end - 80), end)
        if not (opened or closed) or "PRIVATE KEY" in closed:
            for line in _KEY_LINE.finditer(text, start, end):
                if line[1].lower() != line[1] != line[1].upper() and looks_random(line[1]):
                    yield line.span(1)
                    yield from (
                        [last_line.span(1)] if (last_line := _LAST_LINE.match(text, line.end())) else ()
                    )


def _key_words(text: str, start: int, end: int) -> Iterator[Span]:
    """The base64 words that follow `start` closely. Code that only names a key's first line has none."""
    for found in _BLOCK_WORD.finditer(text, start, end):
        if found.start() - start > MAX_GAP:
            return
        word = found["word"] or ""
        is_alone = _LINE_END.match(text, found.end()) and not re.match(
            r"\w ", text[found.start() - 2 : found.start()]
        )
        is_last = _LINE_END.match(text, found.end()) and (word.endswith("=") or _END.match(text, found.end()))
        if looks_random(word) or (is_alone and len(word) >= 16) or (is_last and word and not word.isdigit()):
            start = found.end()
            yield found.span()
