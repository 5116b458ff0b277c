"""What a task's command really runs: `opencode` for `npx opencode`, and `client.py` for `python client.py`."""

import re
from collections.abc import Sequence
from itertools import dropwhile
from pathlib import PurePosixPath

from ledger.plan import shell
from ledger.plan.command_line import is_chore

_RUNS_ANOTHER = re.compile(
    r"(?:python|pypy)[0-9.]*|(?:ba|da|z)?sh|node|deno|bunx?|ruby|perl|env|time|timeout|nice|stdbuf|taskset|numactl|srun"
    r"|npx|uvx?|pipx|poetry|pdm|hatch|pixi|conda|micromamba|npm|pnpm|yarn|go"
)
_VERBS = ("run", "exec", "tool", "dlx")
_TAKES_A_VALUE = re.compile(r"--(?:with|from|python|project|package|spec|name|group|extra|env-file|signal)")
_STANDS_ALONE = re.compile(r"--(?:yes|quiet|frozen|no-[\w-]+)|[0-9][0-9.,-]*[smhd]?|[\w-]+=(?!=).*", re.DOTALL)
# A letter means something else to each launcher. Those that stand alone, and those that take a value:
_LETTERS = {
    r"(?:python|pypy)[0-9.]*": ("muqBsIE", "WX"),
    "(?:ba|da|z)?sh": ("eux", ""),
    "uvx?|pipx|poetry|pdm|npx|npm|pnpm|yarn|bunx?": ("myq", "p"),
    "conda|micromamba|srun": ("", "np"),
    "nice": ("", "n"),
    "timeout": ("", "sk"),
    "time": ("p", ""),
}
_PREPARES = ("touch", "sed", "awk", "jq", "date", "mktemp", "tar", "unzip", "head", "cut", "tr", "read", "wget")
_NAME = re.compile(r"\w[\w.+-]{0,79}")


def harness_name(command: Sequence[str]) -> str:
    """Of a script's programs, the first that does more than prepare, else the first request that it sends."""

    def place(words: Sequence[str]) -> tuple[bool, bool]:
        return is_chore(words) or _name(words[0]) in _PREPARES, _name(words[0]) != "curl"

    programs = [[*dropwhile(shell.BEFORE_A_PROGRAM.fullmatch, words)] for words in shell.programs(command)]
    first = min(filter(None, programs), key=place, default=None)
    name = _launched(first) if first else ""
    return name if _NAME.fullmatch(name) else _name(command[0])


def _launched(words: Sequence[str]) -> str:
    """Behind an option that is not known here may stand its value, such as a host, so the launcher's name stays."""
    name, rest = _name(words[0]), list(words[1:])
    if not _RUNS_ANOTHER.fullmatch(name):
        return name
    letters = next((each for pattern, each in _LETTERS.items() if re.fullmatch(pattern, name)), ("", ""))
    alone, with_a_value = ({f"-{letter}" for letter in each} for each in letters)
    while rest:
        if rest[0] in with_a_value or _TAKES_A_VALUE.fullmatch(rest[0]):
            del rest[:2]
        elif rest[0] in (*_VERBS, *alone) or _STANDS_ALONE.fullmatch(rest[0]):
            del rest[0]
        else:
            break
    return _launched(rest) if rest and not rest[0].startswith("-") else name


def _name(word: str) -> str:
    """Without its folder, and without the version in `opencode-ai@1.2` or `lm-eval==0.4`."""
    return re.split(r"@|==", PurePosixPath(word).name)[0]
