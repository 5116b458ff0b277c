"""The programs that a command runs, with the script of `sh -c` taken apart. Nothing is run."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise

from ledger.patterns import LazyPattern

BEFORE_A_PROGRAM = LazyPattern(r"\w+\+?=.*|[!{}]|if|then|elif|else|fi|while|until|do|done|exec|nohup|sudo", re.DOTALL)
SCRIPT_ENDINGS = (".sh", ".bash", ".sbatch", ".slurm")
ASSIGNMENT = LazyPattern(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)

_SHELL = LazyPattern(r"(?:.*/)?(?:(?:a|ba|c|da|fi|k|mk|tc|z)?sh|(?P<of_a_user>su|runuser))")
_SCRIPT_FLAG = LazyPattern(r"-[a-z]*c[a-z]*")
_TAKES_A_VALUE = LazyPattern(r"[-+][a-z]*[oO]|--rcfile|--init-file")
_DEEPEST_SCRIPT = 4

_QUOTED = r"""'(?P<single>[^']*+)'|"(?P<double>(?:\\.|[^"\\])*+)"|\\(?P<escaped>.)"""
_IN_BRACKETS = r"(?:[^()]|\([^()]*+\))*+"
# $(command), <(command), NAME=(array), `command` and ${NAME}: what stands inside parts no words and no programs.
_ENCLOSED = rf"(?:[$<>]|(?<==))\({_IN_BRACKETS}\)|`[^`]*+`|\$\{{[^{{}}]*+\}}"
_TOKEN = LazyPattern(
    rf"""(?:[ \t\r]|\\\n)++ | \#[^\n]*+
      | (?P<redirection>[0-9]*+(?:&>>?|>\||[<>]&|[<>]++)(?!\())
      | (?P<word>(?:{_QUOTED}|{_ENCLOSED}|[^ \t\r\n;&|()<>])++)
      | (?P<end>.)""",
    re.VERBOSE | re.DOTALL,
)
_QUOTING = LazyPattern(f"{_QUOTED}|{_ENCLOSED}", re.DOTALL)
_ESCAPED_IN_QUOTES = LazyPattern(r'\\(?:\n|([$`"\\]))')
_SUBSTITUTION = LazyPattern(rf"(?:\$|\b(?P<array>\w++)=)\((?P<script>{_IN_BRACKETS})\)")
_VARIABLE = LazyPattern(r"\$(?:(\w+)|\{(\w+)(?::?[-=]([^{}]*))?\})")
_POSITIONAL = LazyPattern(r"\$\{?([0-9@*])\}?")


def programs(command: Sequence[str], depth: int = _DEEPEST_SCRIPT) -> list[list[str]]:
    """The words of each, in order. A command with no script is one program."""
    at = _script_in(command)
    if at is None or not depth:
        return [list(command)]
    return [
        each for words in split(command[at]) for each in programs(with_arguments(command[at + 1 :], words), depth - 1)
    ]


def substituted(outer: Sequence[Sequence[str]]) -> Iterator[list[str]]:
    """The programs that these run inside `$(...)`, as in `PID=$(vllm serve ... & echo $!)`, or keep in an array.

    An array's words follow its variable, because the script may add to them.
    """
    for found in (found for words in outer for word in words for found in _SUBSTITUTION.finditer(word)):
        if found["array"]:
            yield [f"${found['array']}", *(word for line in split(found["script"]) for word in line)]
        else:
            yield from split(found["script"])


def redirections(command: Sequence[str]) -> list[tuple[str, str]]:
    """The sign and the target of each in a command's script."""
    at = _script_in(command)
    tokens = [each for each in _TOKEN.finditer(command[at] if at else "") if each["redirection"] or each["word"]]
    return [
        (sign["redirection"], _QUOTING.sub(_unquoted, target["word"]))
        for sign, target in pairwise(tokens)
        if sign["redirection"] and target["word"]
    ]


def assigned(words: Sequence[str], variables: Mapping[str, str]) -> dict[str, str]:
    """The variables after this step of a script."""
    known, rest = dict(variables), words[1:] if words[:1] in (["export"], ["local"], ["readonly"]) else words
    if all(map(ASSIGNMENT.fullmatch, rest)):
        for name, _, value in (word.partition("=") for word in rest):
            known[name] = expanded(value, known)[:4096]
    return known


def expanded(word: str, variables: Mapping[str, str]) -> str:
    """A variable that is not known, and has no default, stays as it is written."""
    return _VARIABLE.sub(lambda found: variables.get(found[1] or found[2]) or found[3] or found[0], word)


def filled(word: str, variables: Mapping[str, str]) -> str:
    """As `expanded`, but with no default taken, since the environment may have had the variable."""
    return _VARIABLE.sub(lambda found: variables.get(found[1] or found[2]) or found[0], word)


def variables_in(word: str) -> list[str]:
    return [found[1] or found[2] for found in _VARIABLE.finditer(word)]


def split(script: str) -> Iterator[list[str]]:
    """A program ends at `&`, `;`, `|`, a bracket or the end of its line. Comments and redirections are left out."""
    words: list[str] = []
    is_target = False
    for token in _TOKEN.finditer(script):
        if token["redirection"]:
            is_target = True
        elif token["word"] and is_target:
            is_target = False
        elif token["word"]:
            words.append(_QUOTING.sub(_unquoted, token["word"]))
        elif token["end"] and words:
            yield words
            words, is_target = [], False
    if words:
        yield words


def _script_in(command: Sequence[str]) -> int | None:
    """Its place. A single word is no script: `./serve.sh -c 4096` gives llama.cpp a context."""
    for at in range(len(command)):
        if flag := _script_flag_of(command, at):
            script = next((each for each in range(flag, len(command)) if not command[each].startswith("-")), None)
            if script is not None and re.search(r"[\s$]", command[script]):
                return script
    return None


def _script_flag_of(command: Sequence[str], program: int) -> int | None:
    """What follows a shell's first operand is that file's, as in `bash serve.sh -cc '{"level": 3}'`."""
    if not (shell := _SHELL.fullmatch(command[program])):
        is_wrapper = command[program].endswith("sh") and "-c" in command[program + 1 : program + 2]
        return program + 1 if is_wrapper else None
    for at in range(program + 1, len(command)):
        if _SCRIPT_FLAG.fullmatch(command[at]):
            return at
        if not (command[at].startswith(("-", "+")) or _TAKES_A_VALUE.fullmatch(command[at - 1]) or shell["of_a_user"]):
            return None
    return None


def with_arguments(arguments: Sequence[str], words: Sequence[str]) -> list[str]:
    """The arguments after a script are its `$0`, `$1` and so on."""
    result: list[str] = []
    for word in words:
        found = _POSITIONAL.fullmatch(word)
        if found and found[1] in "@*":
            result += arguments[1:]
        elif found and int(found[1]) < len(arguments):
            result.append(arguments[int(found[1])])
        else:
            result.append(word)
    return result


def _unquoted(piece: re.Match[str]) -> str:
    if piece["single"] is not None:
        return piece["single"]
    if piece["double"] is not None:
        return _ESCAPED_IN_QUOTES.sub(r"\1", piece["double"])
    return piece[0] if piece["escaped"] is None else piece["escaped"].strip("\n")
