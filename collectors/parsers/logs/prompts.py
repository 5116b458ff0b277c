"""Keeps what clients sent, and what the model answered, away from every pattern."""

import re
from collections.abc import Iterable, Iterator

from collectors.parsers.logs.lines import Record

# vLLM's request log, its output log, and SGLang's. Each pattern starts with a fixed word, which makes it fast.
_REQUEST = re.compile(r"Receive(?:d request |: obj=)")
_NAME_OF_THE_TEXT = "(?:prompt|output|text)(?:: |=)"
_QUOTED_TEXT = re.compile(rf"{_NAME_OF_THE_TEXT}\\?['\"]")
_AFTER_THE_TEXT = re.compile(
    r"['\"], (?:(?:sampling_)?params|prompt_token_ids|output_token_ids|finish_reason|input_ids)[:=]"
)
_LONGEST_PROMPT = 2**20

_UP_TO_ITS_END = re.compile(rf"[^'\"\r\n]*+(?:(?!{_AFTER_THE_TEXT.pattern})['\"][^'\"\r\n]*+)*+(?=['\"])")

OPENING = rf"{_REQUEST.pattern}[^\n]*{_NAME_OF_THE_TEXT}\\*['\"]"
"""Ends where a prompt begins, under JSON's escapes too."""


def without_prompts(records: Iterable[Record]) -> Iterator[Record]:
    """Drops the later lines of a prompt that was wrapped, or saved with its line breaks.

    A prompt that never closes was truncated instead, and the lines after it are the engine's.
    """
    held: list[Record] = []
    size = 0
    for record in records:
        text = record[1]
        opens = "Receive" in text and _REQUEST.search(text)
        if held and not opens and size < _LONGEST_PROMPT:
            held.append(record)
            size += len(text) + 100
            if _AFTER_THE_TEXT.search(text):
                yield held[0]
                held = []
            continue
        if held:
            yield from held
            held = []
        if opens and _QUOTED_TEXT.search(text, opens.end()) and not _AFTER_THE_TEXT.search(text):
            held, size = [record], 0
        else:
            yield record
    yield from held


def end_of_prompt(text: str, begin: int) -> int | None:
    """Of one that begins there and is closed within its message. In JSON, only decoding shows where a message ends."""
    is_json = text.startswith("{", text.rfind("\n", 0, begin) + 1)
    prompt = None if is_json else _UP_TO_ITS_END.match(text, begin)
    return prompt.end() if prompt else None


def ends_a_prompt(message: str) -> bool:
    """True also of a request's line whose head, with the opening quotation mark, is cut off."""
    return _AFTER_THE_TEXT.search(message) is not None


def has_its_head(message: str) -> bool:
    """False for the rest of a prompt, where what looks like a prefix is the client's."""
    return _REQUEST.match(message) is not None or not ends_a_prompt(message)
