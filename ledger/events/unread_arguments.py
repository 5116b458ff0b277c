"""Which of the engine's arguments a log's parser could not read. Their absence says nothing of what was given."""

import re

from ledger.events.bodies.runs import FactsObserved

UNREAD_ARGUMENTS = "log.unread_arguments"
"""The names of those listed with a value that is no plain literal. A list that breaks off does not give this fact."""

# Version 1 of the log parsers lacked that fact, and recorded the same in these two fixed forms among its notes.
_CUT_OFF_IN_1 = re.compile(r"line \d+ is cut off or wrapped: the arguments from there on are left out")
_UNREAD_IN_1 = re.compile(r"left out, as line \d+ gives no plain value for them: (.*)")


def unread_arguments(log: FactsObserved) -> frozenset[str] | None:
    """None where the list is absent or breaks off, so that any argument may have stood in the rest of it."""
    if log.parser.version == 1:
        lists = [found[1] for note in log.notes if (found := _UNREAD_IN_1.fullmatch(note))]
        has_list = lists or any(fact.name.startswith("requested.") for fact in log.facts)
        if not has_list or any(map(_CUT_OFF_IN_1.fullmatch, log.notes)):
            return None
        return frozenset(name.removeprefix("requested.") for listed in lists for name in listed.split(", "))
    fact = log.by_name.get(UNREAD_ARGUMENTS)
    return frozenset(map(str, fact.value)) if fact and isinstance(fact.value, list) else None
