"""Documents whose every value says where it came from."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from ledger.events.bodies.base import File
from ledger.events.event import Event
from ledger.events.facts import Fact
from ledger.pointers import keys_of, pointer_to
from ledger.state.run import Observed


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


def constant(value: Any) -> Traced:
    """A fixed word of the document's format."""
    return Traced(value)


def citations(facts: Iterable[Observed | Cited]) -> list[dict[str, Any]]:
    cited = {(observed.file.object, citation): None for observed in facts for citation in observed.fact.citations}
    return [{"object": str(ref), **citation.stored()} for ref, citation in cited]


def unfold(document: Traced) -> tuple[Any, dict[str, Traced]]:
    """The plain JSON, and by its pointer each leaf with what it rests on. An empty list or object is a leaf."""
    leaves: dict[str, Traced] = {}

    def plain(node: Any, pointer: str, source: Traced) -> Any:
        if isinstance(node, Traced):
            return plain(node.value, pointer, node)
        if node and isinstance(node, dict):
            return {key: plain(value, pointer_to(pointer, key), source) for key, value in node.items()}
        if node and isinstance(node, list):
            return [plain(value, pointer_to(pointer, at), source) for at, value in enumerate(node)]
        leaves[pointer] = Traced(node, source.events, source.facts)
        return node

    return plain(document, "", document), leaves


def leaves_under(pointer: str, document: Any, leaves: Mapping[str, Traced]) -> list[Traced]:
    """Those of one branch of what `unfold` gave."""
    for key in keys_of(pointer):
        document = document[int(key) if isinstance(document, list) else key]
    return [leaves[pointer + at] for at in unfold(Traced(document))[1]]


def events_behind(leaf: Traced) -> list[Event]:
    return list({event.id: event for event in (*leaf.events, *(fact.event for fact in leaf.facts))}.values())


def files_of(path: str, document: Traced) -> dict[str, bytes]:
    """`X.json` and `X.trace.json`."""
    value, leaves = unfold(document)
    entries = (f"  {_compact(pointer)}: {_compact(_trace_entry(leaf))}" for pointer, leaf in leaves.items())
    return {
        path: (json.dumps(value, indent=2, ensure_ascii=False) + "\n").encode(),
        trace_path(path): ("{\n" + ",\n".join(entries) + "\n}\n").encode(),
    }


def _trace_entry(leaf: Traced) -> dict[str, Any]:
    events = [event.id for event in events_behind(leaf)]
    return {"events": events, "citations": citations(leaf.facts)} if events else {"constant": True}


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def trace_path(path: str) -> str:
    return f"{path.removesuffix('.json')}.trace.json"
