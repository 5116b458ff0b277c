"""A name between braces that nothing will fill, so that a server or a probe would be given it as it stands."""

import re
from collections.abc import Collection, Iterator, Sequence

from collectors.parsers.plans.matrix import COMMANDS, FILLED_AT_LAUNCH, PLACEHOLDER, texts_in
from ledger.errors import nearest
from ledger.plan.plan import Plan
from ledger.plan.probes import Harness, Task

_OF_A_HARNESS = ("url", "model", "port")
_PROSE = ("capsule", "license", "files", "matrix")
# Programs in these languages have braces of their own.
_HAS_A_PROGRAM = re.compile(r"\bpython[0-9.]* -c |\b(?:[gm]?awk|jq) ")


def unfilled(plan: Plan, literal: Collection[str]) -> Iterator[str]:
    """Each starts with the key."""
    for name, candidate in plan.candidates.items():
        for key, value in candidate.stored().items():
            filled = FILLED_AT_LAUNCH if key in COMMANDS else ()
            parts = {f"{key}.{part}": each for part, each in value.items()} if isinstance(value, dict) else {key: value}
            for place, typed in parts.items() if key not in _PROSE else ():
                for found in _names([*texts_in(typed)], (*filled, *literal)):
                    if found in FILLED_AT_LAUNCH:
                        advice = "it is filled only in `command` and `entrypoint`, so write the value out"
                    elif known := (*filled, *candidate.matrix):
                        advice = f"add it to `matrix`, or correct it: {nearest(found, known)}"
                    else:
                        advice = "add it to `matrix`"
                    yield _problem(f"candidates.{name}.{place}", found, advice)
    for name, probe in plan.probes.items():
        if isinstance(probe, Harness):
            for found in _names(probe.command, (*_OF_A_HARNESS, *literal)):
                yield _problem(f"probes.{name}.command", found, "a harness is given {url}, {model} and {port}")
        elif isinstance(probe, Task):
            for key, words in (("command", probe.command), ("oracle", probe.oracle)):
                for found in _names(words, literal):
                    advice = "a task finds its server in the variables OPENAI_BASE_URL and OPENAI_MODEL"
                    yield _problem(f"probes.{name}.{key}", found, advice)


def _names(words: Sequence[str], known: Collection[str]) -> Iterator[str]:
    """`%{name}` is curl's."""
    for at, word in enumerate(words):
        program = _HAS_A_PROGRAM.search(word)
        if at < 2 or not (words[at - 1] == "-c" and "python" in words[at - 2]):
            for found in PLACEHOLDER.finditer(word, 0, program.start() if program else len(word)):
                if found[1] not in known and not word.endswith("%", 0, found.start()):
                    yield found[1]


def _problem(key: str, name: str, advice: str) -> str:
    return f'{key}: nothing fills {{{name}}}; {advice}. If it is plain text, put literal = ["{name}"] atop the plan'
