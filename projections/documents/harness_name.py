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
_TAKES_A_VALUE = re.compile(r"--(?:with|from|python|project|directory|package|spec|name|prefix|group|extra)|-[pnWX]")
_IN_LINE = ("-c", "-e", "--eval", "-")
_NO_PROGRAM = re.compile(r"-.*|[0-9][0-9.,-]*[smhd]?|\w+=.*", re.DOTALL)
_NAME = re.compile(r"[\w.+-]{1,80}")


def harness_name(command: Sequence[str]) -> str:
    """Of a script's programs, the first that does more than prepare, else the first request that it sends."""
    programs = [[*dropwhile(shell.BEFORE_A_PROGRAM.fullmatch, words)] for words in shell.programs(command)]
    ranked = sorted(filter(None, programs), key=lambda words: (is_chore(words), _name(words[0]) != "curl"))
    name = _launched(ranked[0]) if ranked else ""
    return name if _NAME.fullmatch(name) else _name(command[0])


def _launched(words: Sequence[str]) -> str:
    name, rest = _name(words[0]), list(words[1:])
    if not _RUNS_ANOTHER.fullmatch(name):
        return name
    while rest and rest[0] not in _IN_LINE and (rest[0] in _VERBS or _NO_PROGRAM.fullmatch(rest[0])):
        del rest[: 2 if _TAKES_A_VALUE.fullmatch(rest[0]) else 1]
    return _launched(rest) if rest and rest[0] not in _IN_LINE else name


def _name(word: str) -> str:
    """Without its folder, and without the version in `opencode-ai@1.2` or `lm-eval==0.4`."""
    return re.split(r"@|==", PurePosixPath(word).name)[0]
