"""Imported documents, built again from the facts that they were taken apart into."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from ledger.events.bodies.documents import DOCUMENT_KINDS, Declared
from ledger.events.event import Event
from ledger.pointers import pointer_to
from ledger.state.history import History
from ledger.state.imported_documents import Import, fingerprint_of, imports, put_together
from ledger.wording import short
from projections.judge.trace import Cited, Traced, trace_path
from projections.projection import Projection

FILE_NAMES = [name for kind in DOCUMENT_KINDS for name in (f"{kind}.json", trace_path(f"{kind}.json"))]


def imported(history: History) -> Projection:
    """Two writers can import without seeing each other. Copies then count once, and rivals are both left out."""
    claims: dict[str, list[Import]] = defaultdict(list)
    for each in sorted(imports(history), key=lambda each: (each.imported.body.path, not each.is_whole)):
        claims[each.imported.body.path.lower()].append(each)
    projection = Projection()
    for claimants in claims.values():
        path = claimants[0].imported.body.path
        try:
            if reasons := list(_obstacles(history, claimants)):
                projection.left_out[path] = reasons
            else:
                projection.documents[path] = _rebuilt(claimants[0])
        except ValueError as error:
            projection.left_out[path] = [
                f"the facts of import {short(claimants[0].imported.id)} give no document: {error}"
            ]
    return projection


def _obstacles(history: History, claimants: Sequence[Import]) -> Iterator[str]:
    first = claimants[0].imported
    if len({each.imported.body.fingerprint for each in claimants}) > 1:
        rivals = " and ".join(short(each.imported.id) for each in claimants)
        yield f"the imports {rivals} are different documents; import them again with `--as`"
    if first.body.name.lower() in map(str.lower, history.plans):
        yield f"import {short(first.id)} has the name of a plan; import it again with `--as`"
    if first.body.file.object in history.state.erased_objects:
        yield f"the bytes of import {short(first.id)} were redacted"
    if not claimants[0].is_whole:
        yield f"some of the facts of import {short(first.id)} are absent"


def _rebuilt(source: Import) -> Traced:
    imported = source.imported
    declared: dict[str, tuple[Declared, Event]] = {
        fact.pointer: (fact, part.event) for part in source.parts for fact in part.body.facts
    }
    document = put_together(fact for part in source.parts for fact in part.body.facts)
    if fingerprint_of(document) != imported.body.fingerprint:
        raise ValueError("its fingerprint is another")

    def traced(node: Any, pointer: str) -> Any:
        if node and isinstance(node, dict):
            return {key: traced(value, pointer_to(pointer, key)) for key, value in node.items()}
        if node and isinstance(node, list):
            return [traced(value, pointer_to(pointer, at)) for at, value in enumerate(node)]
        fact, event = declared[pointer]
        cited = Cited(fact.as_fact(imported.body.document), "declared", event, imported.body.file)
        return Traced(node, [imported.event], [cited])

    return Traced(traced(document, ""), [imported.event])
