"""The engine's arguments as a plan declares them, under the names that an engine's log gives them."""

import re
import shlex
from contextlib import suppress
from itertools import pairwise

from pydantic import JsonValue

from ledger import strict_json
from ledger.plan.plan import Candidate

_OPTION = re.compile(r"--?([A-Za-z][\w-]*)(\.[^=]*)?(?:=(.*))?", re.DOTALL)


def declared_arguments(candidate: Candidate) -> dict[str, JsonValue]:
    """`expect` and `settings` outweigh the command, since every run is checked against them."""
    expected = {name.removeprefix("requested."): value for name, value in candidate.expect.items()}
    return {**_options([*candidate.entrypoint, *candidate.command]), **candidate.settings, **expected}


def _options(command: list[str]) -> dict[str, JsonValue]:
    words = [word for before, each in pairwise(["", *command]) for word in _words(before, each)]
    if "serve" in words:  # what stands before it belongs to a launcher
        words = words[words.index("serve") :]
    options: dict[str, JsonValue] = {}
    for word, following in pairwise([*words, "--end"]):
        if option := _OPTION.fullmatch(word):
            name, member, attached = option.groups()
            text = attached or ("true" if _OPTION.fullmatch(following) else following)
            options[name.replace("-", "_")] = {member[1:]: _value(text)} if member else _value(text)
    return options


def _words(before: str, argument: str) -> list[str]:
    """A shell's script is a command line of its own."""
    if before in ("-c", "-lc", "-ec"):
        with suppress(ValueError):
            return shlex.split(argument.replace("\\\n", ""))
    return [argument]


def _value(text: str) -> JsonValue:
    with suppress(ValueError):
        value: JsonValue = strict_json.loads(text)
        return value
    return text
