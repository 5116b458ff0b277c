"""Which of the three classes a reviewer's own words mean, as in `confirmed risk` or `plausible until execution`."""

import re
from typing import get_args

from ledger.errors import InputError
from ledger.events.bodies.reviews import Classification

_CLASSES: tuple[Classification, ...] = get_args(Classification)
_FIRST_WORD = re.compile(r"([^\W_]*)(.*)", re.DOTALL)
# One clause that gives a condition or a ground. Any other words might take the first one back: `refuted in part`.
_LEAVES_IT_STANDING = re.compile(r"(?:[\s,(]+(?:until|unless|pending|by|because)\s[^,;:()]*\)?)?[\s.]*")
_TAKES_IT_BACK = re.compile(
    r"confirm|reproduc|\b(?:and|not|for|but|yet|though|although|however|while|whereas|still|except|only|now"
    r"|part(?:ly|ial|ially)?)\b"
)
_SECOND_SENTENCE = re.compile(r"(?:[.?!]\s|\s[-/]+\s|[\N{EN DASH}\N{EM DASH}])\s*\w")


def classified(words: str, could_block: bool) -> dict[str, str]:
    """The keys to store. The first word decides, and where that would lift a block, the rest must leave no doubt."""
    first, rest = _FIRST_WORD.findall(words.casefold())[0]
    if first not in _CLASSES:
        raise InputError(f"it must start with one of {', '.join(_CLASSES)}, and '{words[:100]}' does not")
    is_in_doubt = (
        _TAKES_IT_BACK.search(rest) or _SECOND_SENTENCE.search(rest) or not _LEAVES_IT_STANDING.fullmatch(rest)
    )
    if could_block and first != "confirmed" and is_in_doubt:
        raise InputError(
            f"'{words[:100]}' leaves open whether this blocking finding is confirmed: start with `confirmed` if any of "
            f"it is, or write `{first}` alone and the rest in `disposition`"
        )
    return {"classification": first, **({"classified_as": words} if rest else {})}
