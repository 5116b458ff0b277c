"""Credentials that their name gives away: `NAME=x`, `"name": ["x"]`, `--name x`, headers and query parameters.

One grammar serves shell, JSON, TOML, YAML and Python reprs. A quote is its character with the backslashes before it,
so text nested in a string reads like any other. No value runs past a quote that could end a JSON string around it.
"""

import re
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from collectors.privacy.credentials.vocabulary import (
    Span,
    is_ambiguous_name,
    is_placeholder,
    is_secret_name,
    looks_generated,
    takes_several_values,
)
from collectors.privacy.cues import Cues, Finder, not_after
from ledger.events.facts import MASK

_QUOTE = r"""(?:\\(?:\\\\){0,7})?["']"""
# A line end may be escaped, and in Docker's JSON log the next line is in the next record.
_NEWLINE = r"""(?:\r?\n|(?:\\{1,16}r)?\\{1,32}n(?:","stream":[^\n]{0,400}+\n\{"log":")?)"""
_GAP = rf"(?:[ \t]|\\{{1,16}}t|{_NEWLINE}){{0,512}}+"
_YAML_ITEM = rf" {{0,80}}{_NEWLINE} {{0,80}}- +"

# The prefilter: every secret name ends in one of these words, perhaps with a suffix, and then a separator.
_LAST_WORDS = (
    "token",
    "keys?",
    "secrets?",
    "pass(?:word|wd|phrase)?",
    "pwd",
    "credentials?",
    "authorization",
    "cookie",
)
_SUFFIX = r"(?:[_-]?[0-9]{1,3}|[_-]?id|[_-][a-z][a-z0-9]{1,6})?"
# The cues leave out what a log has on line after line and is never a credential: a word of a sentence, since only a
# flag takes its value after a bare space; vLLM's `token_ids`; and SGLang's counts.
_SUFFIX_BUT_IDS = r"(?:[_-]?[0-9]{1,3}|id|[_-][a-z][a-z0-9](?:[a-rt-z0-9]|[a-z0-9]{2,5})?)?"
_NOT_A_COUNT = {"token": not_after("#new-", "#cached-")}
NAME_CUES: Cues = {
    re.compile(rf"""{word}{_SUFFIX}(?=[\\"' \t:=\r\n])"""): (
        rf"""(?i){_NOT_A_COUNT.get(word, "")}{word}{_SUFFIX_BUT_IDS}(?:[\\"':=\r\n]|[ \t]+=)""",
        rf"(?i)--[\w.-]*{word}",
    )
    for word in _LAST_WORDS
} | {re.compile("sig(?:nature)?(?==)"): ("(?i)sig(?:nature)?=",)}
_NAME_CHARACTERS = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"
_LONGEST_NAME = 96
_ESCAPE = re.compile(r"(?<=\\)(?:[nrt]|u[0-9a-f]{4})")
_QUERY_STARTS = ("?", "&", "&amp;", "\\u0026")
_SIGNED_QUERY = re.compile(r"(?i)sig|(?:x-\w+-)?signature")

# What stands between a name and its value, by the kind of assignment.
_SEPARATORS = {
    "pair": re.compile(rf"(?:{_QUOTE})?(?:,|{_NEWLINE}){_GAP}(?P<quote>(?:{_QUOTE})?)value(?P=quote): {{0,8}}"),
    "member": re.compile(rf"(?P<quote>{_QUOTE})\]?[ \t]{{0,80}}[:=](?!=){_GAP}"),
    "element": re.compile(rf"(?P<quote>{_QUOTE}){_GAP},{_GAP}"),
    "yaml": re.compile(rf"(?P<quote>):?{_YAML_ITEM}"),
    "variable": re.compile(r"(?P<quote>)=(?!=)"),
    "setting": re.compile(r"(?P<quote>)(?:[ \t]{1,80}=(?!=)|:(?!:))[ \t]{0,80}"),
    "argument": re.compile(rf"(?P<quote>)(?:[ \t]|\\(?=\r?\n|\\{{2,32}}[rn]){_NEWLINE}){{1,512}}+"),
}
_LIST_START = re.compile(rf"[\[(](?!masked\]){_GAP}")
_NEXT_ELEMENT = re.compile(rf"{_GAP},{_GAP}")
_NEXT_YAML_ITEM = re.compile(_YAML_ITEM)
_ELEMENT_END = re.compile(rf"{_GAP}[,\])]")
_MOST_VALUES = 256
_REREAD = 256  # a longer bare value is not searched for names again, which keeps the time linear

_TRIPLE_QUOTED = re.compile(r"""(\"\"\"|''')([^"']{0,4096}+)\1""")
_OPENING = re.compile(rf"(?:[bfru]|SecretStr\()?({_QUOTE})")
_QUOTE_OR_LINE_END = re.compile(r"""\\++[^"'\n]|(\\*+)(["'\n])""")
_AFTER_A_STRING = re.compile(
    rf"""{_GAP}(?:[\]}}]|[,:]{_GAP}(?:{_QUOTE}|[\[\]{{}}\s0-9-]|true|false|null|None|NaN|Infinity|\Z)|\Z)|[ \t\r]*+\n"""
)
_BARE = re.compile(
    r"""(?!--|[\[{(|>#])(?:\$\{[^\s"'\\{}]*+\}|[^\s"'\\,;&`]|[,;&](?![\w.-]{1,64}=|&)
       |\\++(?!u00(?:26|3[ce]))(?:u[0-9a-f]{4}|[^\s"'nrtu]))++""",
    re.VERBOSE,
)
_BARE_ELEMENT = re.compile(r"""(?!--|[(|>#])(?:\$\{\w+\}|(?!\$\{)[^\s"'\\,:=\[\]{})])++=*+""")
_BARE_PARAMETER = re.compile(r"""(?![\[{])(?:[^\s"'\\&#<>]|\\/)++""")
_NUMBER = re.compile(r"[+-]?[0-9][0-9_]*+(?:\.[0-9]+)?(?:[eE][+-]?[0-9]+)?")
_ANOTHER_WORD = re.compile(r" [A-Za-z(|=\[]")
_CODE = re.compile(r"(?:\w+\.)*+\w+[(\[].*|(?:self|args|config|os|settings|envs)\.[\w.]+|str|bool")
_PROSE = re.compile(
    r"an|and|are|arg|argument|as|at|but|by|can|flag|for|from|has|if|in|instead|is|may|must|not|on|option|or|requires?"
    r"|should|so|that|the|then|to|was|when|will|with|[-<&;].*|[0-9]?>.*|[\w-]+=[^=].*"
)


class _Name(NamedTuple):
    text: str
    start: int
    end: int
    in_query: bool


class _Value(NamedTuple):
    start: int
    end: int
    after: int  # past the closing quote
    quoted: bool


def find_assignments(text: str, lowered: str, find: Finder) -> Iterator[Span]:
    read_to = 0
    for end in sorted(match.end() for pattern in NAME_CUES for match in find(pattern, lowered)):
        if end <= read_to or not (name := _secret_name(text, end)) or not (found := _separator(text, end)):
            continue
        kind, separator = found
        for value in islice(_values(text, name, kind, separator), _MOST_VALUES):
            if _is_credential(text, name, kind, value):
                read_to = value.end
                yield Span(value.start, value.end, _mask(text, name, kind, separator["quote"], value))
            elif not value.quoted and value.end - value.start > _REREAD:
                read_to = value.end


def _separator(text: str, at: int) -> tuple[str, re.Match[str]] | None:
    return next(((kind, match) for kind, pattern in _SEPARATORS.items() if (match := pattern.match(text, at))), None)


def _secret_name(text: str, end: int) -> _Name | None:
    before = text[max(0, end - _LONGEST_NAME) : end]
    start = end - len(before) + len(before.rstrip(_NAME_CHARACTERS))
    if escape := _ESCAPE.match(text, start, end):
        start = escape.end()
    if text.endswith(("API ", "api "), 0, start):
        start -= len("API ")
    name = _Name(text[start:end], start, end, text.endswith(_QUERY_STARTS, 0, start))
    if name.in_query and (name.text == "key" or _SIGNED_QUERY.fullmatch(name.text)):
        return name
    return name if is_secret_name(name.text) and not text.endswith("${", 0, start) else None


def _values(text: str, name: _Name, kind: str, separator: re.Match[str]) -> Iterator[_Value]:
    """The values that follow a name: none, one, or those of a list."""
    at, quote = separator.end(), separator["quote"]
    is_flag = name.text.startswith("--")
    several = takes_several_values(name.text)
    if kind == "argument":
        if is_flag and not name.text.startswith("----"):  # as in the heading `-----Inter-token Latency-----`
            yield from islice(_series(text, at, "", _BARE, _SEPARATORS["argument"]), None if several else 1)
    elif kind == "element":
        if is_flag or name.text.lower().startswith("x-"):
            elements = _series(text, at, quote, None, _NEXT_ELEMENT)
            yield from islice(elements, None if several else 1)
    elif kind == "yaml":
        if is_flag or separator[0].startswith(":"):
            yield from islice(_series(text, at, "", _BARE, _NEXT_YAML_ITEM), 1 if is_flag and not several else None)
    elif opening := _LIST_START.match(text, at):
        yield from _series(text, opening.end(), quote, _BARE_ELEMENT, _NEXT_ELEMENT)
    elif value := _value(text, at, quote, _BARE_PARAMETER if name.in_query else _BARE_ELEMENT if quote else _BARE):
        yield value


def _series(text: str, at: int, quote: str, bare: re.Pattern[str] | None, between: re.Pattern[str]) -> Iterator[_Value]:
    """Values one after another, up to a flag, a key, or a word of a sentence."""
    while value := _value(text, at, quote, bare):
        if text.startswith("--", value.start) or text.startswith(":", value.after):
            return
        if between is _NEXT_ELEMENT:
            if not _ELEMENT_END.match(text, value.after) and not value.quoted:
                return
        elif not value.quoted and _PROSE.fullmatch(text, value.start, value.end):
            return
        yield value
        if not (gap := between.match(text, value.after)):
            return
        at = gap.end()


def _value(text: str, at: int, name_quote: str, bare: re.Pattern[str] | None) -> _Value | None:
    if triple := _TRIPLE_QUOTED.match(text, at):
        return _Value(*triple.span(2), triple.end(), quoted=True)
    if opening := _OPENING.match(text, at):
        quote, at = opening[1], opening.end()
        if quote != name_quote and _AFTER_A_STRING.match(text, at):
            return None  # the name ended a string, as in ["HF_TOKEN=", "PATH=/bin"]
        if (end := _closing(text, at, quote, outermost=quote == name_quote == '"')) is not None:
            return _Value(at, end, end + len(quote), quoted=True)
        bare = _BARE  # the line was cut off inside the value
    if bare and (match := bare.match(text, at)):
        value = match[0] if match[0].startswith("${") else match[0].rstrip(".,;:)]}")
        return _Value(at, at + len(value), at + len(value), quoted=bool(opening))
    return None


def _closing(text: str, start: int, quote: str, outermost: bool) -> int | None:
    """Where the string that `quote` opened is closed. Each level of nesting doubles the backslashes and adds one."""
    for match in _QUOTE_OR_LINE_END.finditer(text, start):
        if match[2] == "\n":
            break
        if match[2] == quote[-1]:
            width = len(match[1]) + 1
            if width % len(quote):
                break  # this quote belongs to a string further out
            if width // len(quote) % 2:
                return match.end() - len(quote)
        elif match[2] and not outermost and len(match[1]) % 2 == 0 and _AFTER_A_STRING.match(text, match.end()):
            break
    return None


def _is_credential(text: str, name: _Name, kind: str, value: _Value) -> bool:
    content = text[value.start : value.end]
    if is_placeholder(content) or (not value.quoted and MASK.rstrip("]") in content):
        return False
    if name.in_query:
        return name.text != "key" or looks_generated(content)
    if is_ambiguous_name(name.text) or name.text.lower().endswith("authorization"):
        return looks_generated(content)
    if value.quoted:
        return True
    if name.text.startswith("--"):
        return content != name.text[2:].replace("-", "_").upper()  # the metavar of a usage message
    if kind == "variable" and name.text.isupper():
        return True
    # Tracebacks quote source code, and messages put a sentence after a colon.
    if _CODE.fullmatch(content) or ("_" in content and content == name.text.rpartition(".")[2]):
        return False
    is_word = content.isalpha() or len(content) < 3
    return not (kind == "setting" and is_word and _ANOTHER_WORD.match(text, value.after))


def _mask(text: str, name: _Name, kind: str, name_quote: str, value: _Value) -> str:
    """A number in JSON or TOML becomes a string, since the bare mask is no value there."""
    if value.quoted:
        return MASK
    if name_quote:
        return name_quote + MASK + name_quote
    is_toml = "=" in text[name.end : value.start] and (kind == "setting" or text[name.start - 1 : name.start] in "\n")
    return f"'{MASK}'" if is_toml and _NUMBER.fullmatch(text, value.start, value.end) else MASK
