"""Documents whose every value says where it came from."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

from ledger.events.bodies.base import File
from ledger.events.event import Event
from ledger.events.facts import Fact
from ledger.pointers import keys_of, pointer_to
from ledger.state.run import Observed

_compact = json.JSONEncoder(ensure_ascii=False).encode

_Cited = dict[tuple[int, int], list[str]]
"""Each fact's citations as they are written, since many values rest on one fact."""


class Cited(NamedTuple):
    """A fact that is no run's evidence, such as one that an imported document declares, and the file it cites."""

    fact: Fact
    basis: Literal["declared", "observed", "modeled"]
    event: Event
    file: File


@dataclass(frozen=True)
class Traced:
    """A value, or a whole branch, and what it rests on. A Traced within the branch speaks for its own part."""

    value: Any
    events: Sequence[Event] = ()
    facts: Sequence[Observed | Cited] = ()
    also: str | None = field(default=None, kw_only=True)
    """The pointer of another leaf of the document, on all of whose events this rests too."""


class Leaf(NamedTuple):
    pointer: str
    value: Any
    grounds: Traced
    """The nearest one around it."""


def constant(value: Any) -> Traced:
    """A fixed word of the document's format."""
    return Traced(value)


def citations(facts: Iterable[Observed | Cited]) -> list[dict[str, Any]]:
    cited = {(observed.file.object, citation): None for observed in facts for citation in observed.fact.citations}
    return [{"object": str(ref), **citation.stored()} for ref, citation in cited]


def plain(node: Any) -> Any:
    """The JSON, without what it rests on."""
    while isinstance(node, Traced):
        node = node.value
    if isinstance(node, dict):
        return {key: plain(value) for key, value in node.items()}
    return [*map(plain, node)] if isinstance(node, list) else node


def leaves(document: Traced) -> list[Leaf]:
    """In the document's order. An empty list or object is a leaf."""
    found: list[Leaf] = []

    def visit(node: Any, pointer: str, grounds: Traced) -> None:
        while isinstance(node, Traced):
            node, grounds = node.value, node
        if node and isinstance(node, dict):
            for key, value in node.items():
                visit(value, pointer_to(pointer, key), grounds)
        elif node and isinstance(node, list):
            for at, value in enumerate(node):
                visit(value, f"{pointer}/{at}", grounds)
        else:
            found.append(Leaf(pointer, node, grounds))

    visit(document, "", document)
    return found


def branch(document: Traced, pointer: str) -> Traced:
    for key in keys_of(pointer):
        while isinstance(document.value, Traced):
            document = document.value
        members = document.value
        document = replace(document, value=members[int(key) if isinstance(members, list) else key])
    return document


def events_under(document: Traced) -> list[Event]:
    """All that any of its leaves rests on."""
    distinct = {id(leaf.grounds): leaf.grounds for leaf in leaves(document)}.values()
    return list({event.id: event for grounds in distinct for event in events_behind(grounds)}.values())


def events_behind(leaf: Traced) -> list[Event]:
    return list({event.id: event for event in (*leaf.events, *(fact.event for fact in leaf.facts))}.values())


def files_of(path: str, document: Traced) -> dict[str, bytes]:
    """`X.json` and `X.trace.json`."""
    found, cited = leaves(document), _Cited()
    distinct = {id(leaf.grounds): leaf.grounds for leaf in found}
    entries = {key: _trace_entry(grounds, cited) for key, grounds in distinct.items()}
    lines = (f"  {_compact(leaf.pointer)}: {entries[id(leaf.grounds)]}" for leaf in found)
    return {
        path: (json.dumps(plain(document), indent=2, ensure_ascii=False) + "\n").encode(),
        trace_path(path): ("{\n" + ",\n".join(lines) + "\n}\n").encode(),
    }


def _trace_entry(grounds: Traced, cited: _Cited) -> str:
    if not (events := [event.id for event in events_behind(grounds)]):
        return _compact({"constant": True})
    places: list[str] = []
    for seen in grounds.facts:
        if (key := (id(seen.fact), id(seen.file))) not in cited:
            cited[key] = [*map(_compact, citations([seen]))]
        places += cited[key]
    also = f', "also": {_compact(grounds.also)}' if grounds.also else ""
    return f'{{"events": {_compact(events)}, "citations": [{", ".join(dict.fromkeys(places))}]{also}}}'


def trace_path(path: str) -> str:
    return f"{path.removesuffix('.json')}.trace.json"
