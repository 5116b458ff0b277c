"""Reading the parts of a file that citations name. ledger/events/excerpts.py chooses which parts to show.

The modules here find the records that made a fact break its gate. No fact and no document rests on them.
"""

import json
from collections.abc import Set
from typing import BinaryIO

from pydantic import JsonValue

from collectors import text
from collectors.parsers.logs.lines import messages, records
from collectors.parsers.logs.prompts import without_prompts
from ledger.errors import InputError
from ledger.events.excerpts import StoredLine


def read_lines(stream: BinaryIO, numbers: Set[int]) -> dict[int, StoredLine]:
    """One past the file's end is left out."""
    found: dict[int, StoredLine] = {}
    ahead = sorted(numbers, reverse=True)
    for first, block in text.blocks(stream):
        if ahead[-1] <= first + block.count("\n"):
            found |= {n: StoredLine(line.rstrip()) for n, line in text.lines_of(first, block) if n in numbers}
        while ahead and ahead[-1] in found:
            ahead.pop()
        if not ahead:
            break
    return found


def read_messages(stream: BinaryIO, numbers: Set[int]) -> dict[int, StoredLine]:
    """The lines of an engine's log. One that only continues a client's text is given empty."""
    found, last = {}, max(numbers)
    number = 0
    for number, line in without_prompts(records(text.lines(stream))):
        if number > last:
            break
        if number in numbers and (parts := list(messages(number, line, ""))):
            found[number] = StoredLine(parts[-1].message, parts[-1].process, parts[-1].level, parts[-1].time)
    return {each: found.get(each, StoredLine("")) for each in numbers if each <= number}


def read_document(stream: BinaryIO) -> JsonValue:
    try:
        document: JsonValue = json.loads("".join(text.decode(stream)))
    except (ValueError, RecursionError):
        raise InputError("it is not JSON") from None
    return document
