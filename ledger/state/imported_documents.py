"""A JSON document as a flat list of declared values, and back."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from ledger import limits
from ledger.events.bodies.documents import Declared, DocumentImported, FactsDeclared
from ledger.events.event import Signed
from ledger.pointers import unescaped
from ledger.state.history import History


class Import(NamedTuple):
    imported: Signed[DocumentImported]
    parts: list[Signed[FactsDeclared]]

    @property
    def is_whole(self) -> bool:
        numbers = [part.body.part for part in self.parts]
        return len(numbers) == self.imported.body.parts and numbers == list(range(len(numbers)))


def imports(history: History) -> list[Import]:
    """Each imported document, with those of its parts that can be read, in order."""
    parts: dict[tuple[str, str], list[Signed[FactsDeclared]]] = defaultdict(list)
    for part in sorted(history.of(FactsDeclared), key=lambda part: part.body.part):
        parts[part.event.log, part.body.document].append(part)  # no other writer can add to a document
    return [Import(each, parts[each.event.log, each.id]) for each in history.of(DocumentImported)]


def take_apart(node: Any, pointer: str = "") -> Iterator[Declared]:
    if not isinstance(node, dict | list):
        yield Declared(pointer=pointer, value=node)
        return
    yield Declared(pointer=pointer, value=type(node)())
    for key, member in node.items() if isinstance(node, dict) else enumerate(node):
        yield from take_apart(member, f"{pointer}/{str(key).replace('~', '~0').replace('/', '~1')}")


def put_together(facts: Iterable[Declared]) -> Any:
    """The inverse of `take_apart`. Raises ValueError for facts that no document gives."""
    nodes: dict[str, Any] = {}
    for fact in facts:
        is_container = isinstance(fact.value, dict | list)
        if fact.pointer in nodes or (is_container and fact.value):
            raise ValueError(f"'{fact.pointer}' is declared twice, or with its members")
        node = nodes[fact.pointer] = ({} if isinstance(fact.value, dict) else []) if is_container else fact.value
        if fact.pointer.count("/") > limits.NESTING:
            raise ValueError(f"it is nested more than {limits.NESTING} deep")
        if not fact.pointer:
            continue
        above, slash, step = fact.pointer.rpartition("/")
        match nodes.get(above) if slash else None:
            case dict() as parent if "~" not in step.replace("~0", "").replace("~1", ""):
                parent[unescaped(step)] = node
            case list() as parent if step == str(len(parent)):
                parent.append(node)
            case _:
                raise ValueError(f"'{fact.pointer}' has no place")
    if "" not in nodes:
        raise ValueError("nothing is declared")
    return nodes[""]


def fingerprint_of(document: Any) -> str:
    """Layout and key order make no difference, and 1 against 1.0 does. RFC 8785 would refuse a big integer."""
    return hashlib.sha256(json.dumps(document, sort_keys=True).encode()).hexdigest()
