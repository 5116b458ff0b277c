"""Dull prose for long prompts. Each has a seed of its own, so that no prefix cache has seen it."""

import random

_SENTENCE = [
    choices.split()
    for choices in (
        "The One That Each Another This Every Some",
        "old young quiet busy tired careful patient early tall kind slow proud",
        "farmer baker sailor teacher painter driver doctor miller singer keeper builder guest",
        "carried painted found moved cleaned watched opened repaired sold borrowed washed lifted",
        "a the her his their our",
        "green heavy small wooden plain broken round narrow yellow wide clean dusty",
        "basket window ladder table boat wagon bottle chair blanket gate lamp box",
        "before after during",
        "lunch. dinner. winter. spring. work. school. breakfast. harvest.",
    )
]
SENTENCE_WORDS = len(_SENTENCE)
WORDS = [word.removesuffix(".") for choices in _SENTENCE for word in choices]


class Filler:
    """An endless text, of which a longer start always holds a shorter one."""

    def __init__(self, seed: str) -> None:
        self._random = random.Random(seed)
        self._words: list[str] = []

    def words(self, count: int) -> list[str]:
        while len(self._words) < count:
            self._words += map(self._random.choice, _SENTENCE)
        return self._words[:count]
