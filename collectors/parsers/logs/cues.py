"""The search for a few words that decides which lines of a long log are worth cleaning."""

from collections.abc import Set

_DIGITS = b"0123456789"
_MOST_SHAPES = 500
_LONGEST_SHAPE = 1000


class Cues:
    """A server's lines differ in little but their numbers, so one search serves all the lines of a shape.

    A word without digits is sought in what is left of a line without its digits.
    """

    def __init__(self, words: Set[str]) -> None:
        needed = [word for word in words if not any(other in word for other in words - {word})]
        self._with_digits = [word for word in needed if any(map(str.isdigit, word))]
        self._plain = [word for word in needed if word not in self._with_digits]
        self._shapes_without: set[bytes] = set()

    def are_in(self, record: str) -> bool:
        for word in self._with_digits:
            if word in record:
                return True
        shape = record.encode(errors="replace").translate(None, _DIGITS)
        if shape in self._shapes_without:
            return False
        text = shape.decode()
        for word in self._plain:
            if word in text:
                return True
        if len(self._shapes_without) == _MOST_SHAPES:
            self._shapes_without.clear()
        if len(shape) <= _LONGEST_SHAPE:
            self._shapes_without.add(shape)
        return False
