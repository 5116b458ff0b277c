"""A name between braces that nothing will fill, so that a server or a probe would be given it as it stands."""

import re
from collections.abc import Collection, Iterator, Sequence
from difflib import get_close_matches
from itertools import pairwise
from typing import NamedTuple

from collectors.parsers.plans.matrix import COMMANDS, FILLED_AT_LAUNCH, OWN_KEYS, PLACEHOLDER, texts_in
from ledger.errors import nearest
from ledger.plan import shell
from ledger.plan.plan import Plan
from ledger.plan.probes import Harness, Task

_OF_A_HARNESS = ("url", "model", "port")
_PROSE = ("capsule", "license", "files", "matrix")
# Programs in these languages have braces of their own.
_HAS_A_PROGRAM = re.compile(r"\bpython[0-9.]* -c |\b(?:[gm]?awk|jq|xargs) ")
_TAKES_TEXT = re.compile(r"(?i)name\b|template|format|fmt|pattern|regex|prompt|stop|prefix|suffix|_name")


class Unfilled(NamedTuple):
    message: str
    """It starts with the key."""
    is_plain: bool
    """Whether the braces can hardly be meant as text."""


def unfilled(plan: Plan, literal: Collection[str]) -> Iterator[Unfilled]:
    filled: tuple[str, ...]
    for name, candidate in plan.candidates.items():
        for key, value in candidate.stored().items():
            filled = FILLED_AT_LAUNCH if key in COMMANDS else ()
            parts = {f"{key}.{part}": each for part, each in value.items()} if isinstance(value, dict) else {key: value}
            for place, typed in parts.items() if key not in _PROSE else ():
                for found, is_alone in _names(place, [*texts_in(typed)], (*filled, *literal)):
                    if found in FILLED_AT_LAUNCH:
                        advice = "it is filled only in `command` and `entrypoint`, so write the value out"
                    elif known := (*filled, *candidate.matrix):
                        advice = f"add it to `matrix`, or correct it: {nearest(found, known)}"
                    else:
                        advice = "add it to `matrix`"
                    is_read = key in (*COMMANDS, *OWN_KEYS, "settings") or found in FILLED_AT_LAUNCH
                    yield _problem(f"candidates.{name}.{place}", found, advice, is_alone and is_read)
    for name, probe in plan.probes.items():
        if isinstance(probe, Harness):
            commands, filled = {"command": probe.command}, _OF_A_HARNESS
            advice = "a harness is given {url}, {model} and {port}"
        elif isinstance(probe, Task):
            commands, filled = {"command": probe.command, "oracle": probe.oracle}, ()
            advice = "a task finds its server in the variables OPENAI_BASE_URL and OPENAI_MODEL"
        else:
            continue
        for key, words in commands.items():
            for found, is_alone in _names(key, words, (*filled, *literal)):
                is_ours = bool(get_close_matches(found.lower(), (*_OF_A_HARNESS, "base_url"), cutoff=0.8))
                yield _problem(f"probes.{name}.{key}", found, advice, is_alone and is_ours)


def _names(key: str, words: Sequence[str], known: Collection[str]) -> Iterator[tuple[str, bool]]:
    """With whether it is all of a value that is no free text. `%{name}` is curl's, and `\\p{L}` a regex's."""
    pairs = (pair for program in shell.programs(words) for pair in pairwise([key, *program]))
    options = (word.rpartition("=")[::2] if word.startswith("-") else (before, word) for before, word in pairs)
    alone = {value for option, value in options if not _TAKES_TEXT.search(option)}
    for at, word in enumerate(words):
        if _HAS_A_PROGRAM.fullmatch(f"{word} "):
            return
        program = _HAS_A_PROGRAM.search(word)
        if at < 2 or not (words[at - 1] == "-c" and "python" in words[at - 2]):
            for found in PLACEHOLDER.finditer(word, 0, program.start() if program else len(word)):
                if found[1] not in known and not word.endswith(("%", "\\p", "\\P", "\\N"), 0, found.start()):
                    yield found[1], found[0] in alone


def _problem(key: str, name: str, advice: str, is_plain: bool) -> Unfilled:
    escape = f'If it is plain text, put literal = ["{name}"] atop the plan'
    return Unfilled(f"{key}: nothing fills {{{name}}}; {advice}. {escape}", is_plain)
