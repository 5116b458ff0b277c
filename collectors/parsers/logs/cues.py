"""The search for a few words that decides which lines of a long log are worth cleaning."""

import re
from functools import cache

import hyperscan

from collectors.parsers.logs import endings, last_errors, lines, prompts
from collectors.parsers.logs.engine import LogSyntax

_COMMON = ("Traceback", '", line ', "KeyboardInterrupt", "Started ")
_OPENING = 0


def words_of(engine: LogSyntax) -> frozenset[str]:
    return frozenset((*engine.cues, *engine.hardware_cues, *_COMMON, *endings.CUES, *last_errors.CUES))


class Cues:
    """Seeks them all in one pass. One in a client's prompt is none, but a prompt that is left open is one."""

    def __init__(self, engine: LogSyntax) -> None:
        self._words = words_of(engine)
        self._scratch: hyperscan.Scratch | None = None

    def ends_in(self, text: str) -> list[int]:
        """In order."""
        ends, prompt_end = [], 0
        for end, pattern in self._found_in(text):
            if end <= prompt_end:
                continue
            if pattern == _OPENING and (closed_at := prompts.end_of_prompt(text, end)):
                prompt_end = closed_at
            else:
                ends.append(end)
        return ends

    def _found_in(self, text: str) -> list[tuple[int, int]]:
        found: list[tuple[int, int]] = []
        database = _compiled(self._words)
        self._scratch = self._scratch or hyperscan.Scratch(database)  # threads can share only the database
        one_byte_each = text.encode("ascii", "replace")
        database.scan(one_byte_each, lambda pattern, _, end, *__: found.append((end, pattern)), scratch=self._scratch)
        return sorted(found)


@cache
def _compiled(words: frozenset[str]) -> hyperscan.Database:
    patterns = [prompts.OPENING, *lines.DISGUISES, last_errors.GLOG_CUE]
    patterns += [*map(re.escape, sorted(words)), *(f"(?i){word}" for word in last_errors.CUES_IN_ANY_CASE)]
    database = hyperscan.Database()
    database.compile([pattern.encode() for pattern in patterns], ids=[*range(len(patterns))])
    return database
