"""Credentials that their own form gives away: issued tokens, HTTP authorization, URL userinfo and private keys."""

import re
from collections.abc import Iterator

from collectors.privacy.credentials.vocabulary import Span, is_placeholder, looks_generated
from collectors.privacy.cues import Cues, Finder


def _token(prefix: str, rest: str, cue: str = "") -> tuple[re.Pattern[str], list[str]]:
    """A token starts a word, or follows an escape. The prefix comes first because `re` scans fast for a literal."""
    boundary = rf"(?:(?<![\w-]{prefix})|(?<=\\[nrt]{prefix})|(?<=%[0-9A-F]{{2}}{prefix}))"
    return re.compile(prefix + boundary + rest, re.ASCII), [prefix + cue]


_TOKENS: Cues = dict(
    (
        _token("hf_", r"[A-Za-z0-9]{20,}"),
        _token("sk-", r"[\w-]{20,}"),
        _token("gh", r"[pousr]_\w{20,}", cue="[pousr]_"),
        _token("github_pat_", r"\w{20,}"),
        _token("glpat-", r"[\w-]{20,}"),
        _token("nvapi-", r"[\w-]{20,}"),
        _token("xox", r"[baprs]-[A-Za-z0-9-]{10,}"),
        _token("A", r"(?:[KS]IA[A-Z0-9]{16}\b|Iza[\w-]{35})", cue="(?:[KS]IA|Iza)"),
        _token("eyJ", r"[\w-]{8,}+\.[\w-]{2,}+\.[\w-]*"),
    )
)

# These two are matched in lower case. Outside its header, "bearer" is also an English word.
_AUTHORIZATION = re.compile(
    r"authorization[\\\"' \t:=,b\[]{1,40}?(?:bearer|basic|token) +(?P<value>[\w.~+/=:|-]++)(?<![.:])"
)
_BEARER = re.compile(r"bearer[ \t]+(?P<value>(?=[a-z._~+/=-]{0,15}[0-9])[\w.~+/=-]{6,}|[\w.~+/=-]{16,})")
_SCHEME_IN_PROSE = re.compile(r"(?:Basic|Token|basic|token) +[a-z]+ [a-z]")

_USERINFO = re.compile(r"://(?P<user>[^\s/\\\"':@?#]*+)(?::(?![0-9]+[?#,;])(?P<password>[^\s/\\\"']*))?@(?!sha256:)")

_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z0-9 ]{0,24}PRIVATE KEY(?: BLOCK)?-----")
_KEY_CHARACTERS = 32_768  # an 8,192-bit RSA key with a long log prefix on each line
_BASE64 = re.compile(r"\\++(?:u[0-9a-f]{4}|.)|(?P<run>(?:[A-Za-z0-9+/=]|\\/)++)")
_LINE_END = re.compile(r"[\r\n]|\\+[rn]| ?-----END")
_JSON_SCALAR = re.compile(r"[0-9]+(?:[eE]\+?[0-9]*)?|true|false|null")

SHAPE_CUES: Cues = {
    **_TOKENS,
    _AUTHORIZATION: ["(?i)authorization"],
    _BEARER: [r"(?i)bearer[ \t]"],
    _USERINFO: [r"""://[^\s/\\"']*@"""],
    _PRIVATE_KEY: ["-----BEGIN "],
}


def find_shapes(text: str, lowered: str, find: Finder) -> Iterator[Span]:
    for pattern in _TOKENS:
        yield from (Span(*match.span()) for match in find(pattern, text))
    for pattern in (_AUTHORIZATION, _BEARER):
        for match in find(pattern, lowered):
            start, end = match.span("value")
            if not is_placeholder(text[start:end]) and not _SCHEME_IN_PROSE.search(text, match.start(), end + 2):
                yield Span(start, end)
    for match in find(_USERINFO, text):
        if looks_generated(match["user"]):
            yield Span(*match.span("user"))
        if not is_placeholder(match["password"] or ""):
            yield Span(*match.span("password"))
    for match in find(_PRIVATE_KEY, text):
        yield from _key_body(text, match.end())


def _key_body(text: str, start: int) -> Iterator[Span]:
    """Only the base64 of each line, which leaves log prefixes, quotes and escaped line ends in place."""
    limit = start + _KEY_CHARACTERS
    dashes = text.find("-----", start, limit)
    closed = dashes >= 0 and text.startswith("-----END", dashes)
    previous = start
    for match in _BASE64.finditer(text, start, limit if dashes < 0 else dashes):
        run = match["run"]
        if run is None or _JSON_SCALAR.fullmatch(run):
            continue
        if closed:
            if len(run) >= 40 or _LINE_END.match(text, match.end()):
                yield Span(*match.span())
        elif text.count("\n", previous, match.start()) > 1 or match.start() - previous > 256:
            return  # a key that was cut off ends with its last full line
        elif len(run) >= 40:
            previous = match.end()
            yield Span(*match.span())
