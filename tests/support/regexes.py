"""Whether every text that a pattern matches must hold one of some words, worked out from the pattern's structure."""

from re import IGNORECASE, _parser

_LARGEST_CLASS = 10


def lacking_all(patterns, words):
    """Those that may match a text with none of the words. What is too wide to follow is taken to hold none."""
    walk = _Walk(words)
    return [pattern for pattern in patterns if walk.through(_parser.parse(pattern), {""}, any_case=False)]


class _Walk:
    """Follows every way through a pattern by the beginning of a word that it ends in, until it completes one."""

    def __init__(self, words):
        self._words = set(words)
        self._heads = {word[:length] for word in words for length in range(len(word))}

    def through(self, items, ways, any_case):
        for operator, value in items:
            ways = ways and self._step(str(operator), value, ways, any_case)
        return ways

    def _step(self, operator, value, ways, any_case):
        if operator == "LITERAL":
            return self._add(ways, chr(value), any_case)
        if operator == "IN" and len(value) <= _LARGEST_CLASS and all(str(kind) == "LITERAL" for kind, _ in value):
            return self._add(ways, "".join(chr(code) for _, code in value), any_case)
        if operator == "BRANCH":
            return {way for branch in value[1] for way in self.through(branch, ways, any_case)}
        if operator == "SUBPATTERN":
            return self.through(value[3], ways, any_case or bool(value[1] & IGNORECASE))
        if operator.endswith("_REPEAT"):
            return self._repeat(*value, ways, any_case)
        return ways if operator in ("AT", "ASSERT", "ASSERT_NOT") else {""}

    def _repeat(self, least, most, items, ways, any_case):
        for _ in range(least):
            ways = self.through(items, ways, any_case)
        for _ in range(least, most):
            if not (further := self.through(items, ways, any_case) - ways):
                break
            ways = ways | further
        return ways

    def _add(self, ways, letters, any_case):
        texts = (way + letter for way in ways for letter in (letters + letters.swapcase() if any_case else letters))
        tails = ([text[at:] for at in range(len(text) + 1)] for text in texts)
        return {next(filter(self._heads.__contains__, each)) for each in tails if self._words.isdisjoint(each)}
