"""A command in one string, to its words. It is split as a shell splits it, and what only a shell can do is refused.

The words go into a candidate's id, and `verify --deep` derives them again: what a text gives here must not change.
No message quotes the text, as it may hold a key.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from itertools import takewhile

from ledger.errors import InputError
from ledger.plan import shell

_SINGLE, _DOUBLE = r"'[^']*+'", r'"(?:\\.|[^"\\])*+"'
# A shell would not go on after a backslash with spaces or a comment behind it, but whoever typed that meant it to.
_CONTINUATION = r"\\(?:[^\S\n]++\#[^\n]*+|[^\S\n]*+)(?:\n|\Z)"
_TOKEN = re.compile(
    rf"""(?:[^\S\n]|{_CONTINUATION})++ | (?P<comment>\#[^\n]*+) | (?P<newline>\n)
      | (?P<word>(?:{_SINGLE}|{_DOUBLE}|\\\n|(?!{_CONTINUATION})\\.|[^\s'"\\;&|()<>])++)
      | (?P<quote>['"]) | (?P<operator>[;&|<>]{{1,2}}|.)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTED = re.compile(rf"\\.|{_SINGLE}|(?P<double>{_DOUBLE})", re.DOTALL)
_EXPANSION = re.compile(r"\$[\w{(@*?#!$'-]|`|\$\Z")
_EXPANSION_IN_QUOTES = re.compile(r"\$[\w{(@*?#!$-]|`")
_BARE_JSON = re.compile(r"""(?:[\w.-]++=)?(?:[{\[]++["']|\{\Z)""")
_GOES_ON = re.compile(r"""[-'"{0-9]""")
_CONTINUED_COMMENT = re.compile(r"^[^#\n]*+#.*\\[ \t\r]*+$", re.MULTILINE)
_TIGHT_LINE_END = re.compile(r"([^\s\\])\\[ \t\r]*+\n[ \t]++(--[\w-]++)")
_TOML_JOINS = "so between \"\"\" TOML joins the next line to it; put the command between '''"
_OF_THE_SHELL = ("cd", "export", "source", ".", "set", "unset", "ulimit", "exec")
_USE_A_SHELL = """or start a shell yourself, as in ["sh", "-c", "..."]"""


def split(text: str, toml: str) -> tuple[dict[str, str], list[str]]:
    """The variables in front of the program, and the words. `toml` is the file in which the text was typed."""
    typed = list(_typed_words(text.replace("\r\n", "\n"), toml))
    words = [next(shell.split(word))[0] for word in typed]
    has_script = shell.programs(words) != [words]
    for before, word in zip(["", *words], typed, strict=False):
        _check(word, is_script=has_script and re.fullmatch(r"-[a-z]*c", before) is not None)
    assignments = len(list(takewhile(shell.ASSIGNMENT.fullmatch, typed)))
    if not words[assignments:]:
        raise InputError("it has no program or argument")
    if (program := words[assignments]) in _OF_THE_SHELL:
        raise InputError(
            f"`{program}` needs a shell, and none runs; take it out, with variables in `env`, {_USE_A_SHELL}"
        )
    variables = dict(word.partition("=")[::2] for word in words[:assignments])
    if len(variables) < assignments:
        raise InputError("it sets a variable twice; take one out")
    return variables, words[assignments:]


def _typed_words(text: str, toml: str) -> Iterator[str]:
    has_program = is_new_line = False
    has_continued_comment, joints = _line_ends(toml)
    for token in _TOKEN.finditer(text):
        if token["quote"]:
            raise InputError(f"a {token[0]} is never closed; close it, or put a backslash before it")
        if token["operator"]:
            raise InputError(f"`{token[0]}` needs a shell, and none runs; take it out, quote it, {_USE_A_SHELL}")
        if token["comment"] and has_continued_comment and token[0] not in toml:
            raise InputError(f"a comment ends in a backslash, {_TOML_JOINS}")
        if word := token["word"]:
            if "--" in word[1:] and any(joint in word for joint in joints):
                raise InputError(f"a line ends in a backslash with no space before it, {_TOML_JOINS}")
            if is_new_line and has_program and not _GOES_ON.match(word):
                raise InputError(
                    f"a line starts a second command; end the line before it with a backslash, {_USE_A_SHELL}"
                )
            has_program, is_new_line = has_program or not shell.ASSIGNMENT.fullmatch(word), False
            yield word
        is_new_line = is_new_line or bool(token["newline"])


@lru_cache(maxsize=1)
def _line_ends(toml: str) -> tuple[bool, set[str]]:
    """Whether a comment ends in a backslash, and what a word would hold if TOML joined two lines with no space."""
    return bool(_CONTINUED_COMMENT.search(toml)), {found[1] + found[2] for found in _TIGHT_LINE_END.finditer(toml)}


def _check(word: str, is_script: bool) -> None:
    """In the script of `sh -c "..."`, that shell fills the variables in."""
    quoted = [re.sub(r"\\.", "", found["double"]) for found in _QUOTED.finditer(word) if found["double"]]
    if _EXPANSION.search(_QUOTED.sub("'", word)) or (not is_script and any(map(_EXPANSION_IN_QUOTES.search, quoted))):
        raise InputError(
            "$VARIABLE, $(...) and `...` need a shell, and none runs; write the value out, "
            f"keep the text as it is between single quotes, {_USE_A_SHELL}"
        )
    if re.match(r"(?:\w++=(?:[^'\"]*:)?)?~[\w.+-]*+(?:[/:]|\Z)", word):
        raise InputError("~ needs a shell, and none runs; write the folder out")
    if _BARE_JSON.match(word):
        raise InputError("a JSON value would lose its quotes, as in a shell; put it between single quotes")
