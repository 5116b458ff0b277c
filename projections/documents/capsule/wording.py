"""Text, names and times in the forms that a KINGDOM record allows."""

import re
import unicodedata
from collections.abc import Container, Iterator, Mapping, Sequence
from itertools import count

from ledger.events.event import Event
from ledger.schemas.kingdom.parts import MOST_TEXTS, SHORT_TEXT, TEXT
from ledger.schemas.kingdom.walk import LOCAL_PATH, SECRET, UNPRINTABLE
from projections.judge.trace import Traced, events_behind
from projections.privacy import WITHHELD

_WHOLE_SECRET = re.compile(rf"(?:{SECRET.pattern})\S*", SECRET.flags)


def line(text: str, most: int = SHORT_TEXT) -> str:
    """Someone's words on one line, so that a tab in a reason cannot keep a failure from being published."""
    printable = "".join(" " if unicodedata.category(char) in UNPRINTABLE else char for char in text)
    plain = _WHOLE_SECRET.sub(WITHHELD, unicodedata.normalize("NFC", " ".join(printable.split())))
    if not plain or LOCAL_PATH.match(plain):
        return WITHHELD
    return plain if len(plain) <= most else plain[: most - 1] + "…"


def sentences(items: Sequence[Traced]) -> list[Traced]:
    """A list of texts. Where there are too many, the last says how many more."""
    distinct = list({line(item.value, TEXT): item for item in items}.items())
    kept = [Traced(text, item.events, item.facts) for text, item in distinct]
    if len(kept) <= MOST_TEXTS:
        return kept
    kept, rest = kept[: MOST_TEXTS - 1], kept[MOST_TEXTS - 1 :]
    return [*kept, Traced(f"{len(rest)} more are in gates.json.", [e for item in rest for e in events_behind(item)])]


def listed(lead: str, items: Mapping[str, Traced]) -> Iterator[Traced]:
    """`LEAD: a, b.`, in as many sentences as it takes."""
    groups: list[list[str]] = []
    for text in items:
        if not groups or len(", ".join([lead, *groups[-1], text])) >= TEXT:
            groups.append([])
        groups[-1].append(text)
    for group in groups:
        yield Traced(f"{lead}: {', '.join(group)}.", [e for text in group for e in events_behind(items[text])])


def identifier(name: str, taken: Container[str] = ()) -> str:
    stem = re.sub(r"[^a-z0-9._-]+", "-", name.lower()).lstrip("._-")[:72]
    return next(each for number in count(1) if (each := stem + f"-{number}" * (number > 1)) not in taken)


def timestamp(event: Event) -> str:
    return f"{event.time[:19]}Z"
