"""The parts of a recipe that its user fills in: credentials and the port.

In a word, such a part stands between two NULs, which no argument can hold, as a shell and Compose both spell it.
"""

import re
from collections.abc import Callable, Iterable, Sequence

from ledger.errors import InputError
from ledger.events.facts import MASK
from ledger.plan import shell

_NAME_BEFORE = re.compile(
    r"""([A-Za-z][\w.-]{0,60})["'\\]*(?:\s*[=:]\s*|\s+)["'\\\[]*(?:Bearer |Basic )?\Z""", re.ASCII
)
_NAMES_A_SECRET = re.compile("KEY|TOKEN|SECRET|PASS|CREDENTIAL")
_PIECE_OF_SCRIPT = re.compile(
    rf"""(?<![^\s;&|(])\#[^\n]*+ | '[^']*+' | "(?:\\.|[^"\\])*+" | \\. | {re.escape(MASK)}""", re.VERBOSE | re.DOTALL
)
_LOOK_BACK = 100


def required(name: str) -> str:
    return f"\0{name}:?\0"


def optional(name: str, default: object) -> str:
    return f"\0{name}:-{default}\0"


def spelled(word: str, text: Callable[[str], str], variable: str) -> str:
    """`text` quotes what is the plan's, and `variable` is a form with a place for ours."""
    return "".join(variable % part if at % 2 else text(part) for at, part in enumerate(word.split("\0")) if part)


def unused(name: str, taken: Iterable[str], joint: str = "_") -> str:
    used, found, number = set(taken), name, 1
    while found in used:
        found = f"{name}{joint}{(number := number + 1)}"
    return found


def identifier(text: str) -> str:
    return re.sub(r"^(?=\d)|[^A-Z0-9]+", "_", text.upper())


def script_at(words: Sequence[str]) -> int | None:
    """The place of the script after `sh -c`."""
    flags = (at for at, word in enumerate(words) if word.startswith("-") and "c" in word)
    places = (at + step for at in flags for step in (1, 2)) if shell.programs(words) != [list(words)] else ()
    return next((at for at in places if shell.programs(words[: at + 1]) != [list(words[: at + 1])]), None)


class Credentials:
    """Gives each masked value a variable. Two masks may have hidden two values, so none is used twice."""

    def __init__(self, environment: dict[str, str]) -> None:
        self.names: list[str] = []
        self.environment = dict(environment)
        for name, value in environment.items():
            if value == MASK and name.isascii() and name.isidentifier():
                self.names.append(name)
                self.environment[name] = required(name)
        for name, value in list(self.environment.items()):
            self.environment[name] = self._in_word(value, name)

    def in_words(self, words: Sequence[str]) -> list[str]:
        script, flag, found = script_at(words), "", []
        for at, word in enumerate(words):
            flag = word.partition("=")[0] if word.startswith("--") else flag
            found.append(self._in_script(word) if at == script else self._in_word(word, flag))
        return found

    def _in_word(self, word: str, owner: str) -> str:
        return re.sub(re.escape(MASK), lambda mask: required(self._named(word, mask.start(), owner)), word)

    def _in_script(self, script: str) -> str:
        """The script's own shell reads the variable, so that a credential is never taken for code."""

        def replaced(piece: re.Match[str]) -> str:
            text, quote = piece[0], piece[0][0]
            if MASK not in text or quote == "#":
                return text.replace(MASK, "...")
            if "<<" in script[: piece.start()] or (quote == '"' and re.search(r"\$\(|`", text)):
                raise InputError("its script has a credential where no variable is sure to work; move that to `env`")
            form = {'"': "%s", "'": "'\"%s\"'"}.get(quote, '"%s"')
            return re.sub(re.escape(MASK), lambda mask: form % self._passed(script, piece.start() + mask.start()), text)

        return _PIECE_OF_SCRIPT.sub(replaced, script)

    def _passed(self, script: str, at: int) -> str:
        name = self._named(script, at, "")
        self.environment[name] = required(name)
        return f"${{{name}:?}}"

    def _named(self, word: str, at: int, owner: str) -> str:
        before = _NAME_BEFORE.search(word[max(0, at - _LOOK_BACK) : at])
        names = [identifier(name.lstrip("-")) for name in (before[1] if before else "", owner)]
        name = next(filter(_NAMES_A_SECRET.search, names), f"{names[1]}_SECRET".removeprefix("_"))
        self.names.append(unused(name, (*self.names, *self.environment)))
        return self.names[-1]
