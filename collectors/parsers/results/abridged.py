"""The copies of a result that lack its rows."""

import heapq
import json
from collections.abc import Iterator, Sequence, Set
from functools import partial
from typing import Any

from collectors.parsers.results import json_text, json_values
from collectors.parsers.results.aggregations import Aggregate, Location


def digests(root: Any, read: Sequence[Location], nested: bool) -> Aggregate | None:
    """Of the copies without the largest set of rows and without every array, where those still give a fact."""
    members = root if isinstance(root, dict) else {}
    cuts: list[set[Location]] = []
    if detailed := {(key,): value for key, value in members.items() if _has_rows(value)}:
        cuts += [{_largest(detailed)}, {(key,) for key, value in members.items() if isinstance(value, list)}]
    arrays = dict(_arrays(members, ())) if nested else {}
    if deep := {location: value for location, value in arrays.items() if value and len(location) > 1}:
        rows = _largest(deep)
        cuts += [{rows}, {rows[:-1]}, {rows[:1]}, set(arrays)]
    useful = {frozenset(cut) for cut in cuts if cut and any(each and _is_kept(each, cut) for each in read)}
    found = sorted({json_values.fingerprint(_without(members, (), cut)) for cut in useful})
    return Aggregate(found, [*cuts[0]]) if found else None


def _has_rows(value: Any) -> bool:
    """An array, or an object of arrays."""
    parts = list(value.values()) if isinstance(value, dict) else [value]
    return any(parts) and all(isinstance(part, list) for part in parts)


def _arrays(members: dict[str, Any], place: Location) -> Iterator[tuple[Location, Any]]:
    for key, value in members.items():
        if isinstance(value, list):
            yield (*place, key), value
        elif isinstance(value, dict):
            yield from _arrays(value, (*place, key))


def _largest(values: dict[Any, Any]) -> Location:
    """By the length of its JSON, and of equals the first. It is written out only until it has outgrown the others."""
    dumps, locations = partial(json.dumps, sort_keys=True), sorted(values, reverse=True)
    race = [(0, rank, json_text.pieces(values[location], dumps)) for rank, location in enumerate(locations)]
    while len(race) > 1:
        length, rank, rest = heapq.heappop(race)
        if piece := next(rest, ""):
            heapq.heappush(race, (length + len(piece), rank, rest))
    largest: Location = locations[race[0][1]]
    return largest


def _is_kept(location: Location, cut: Set[Location]) -> bool:
    return all(location[: length + 1] not in cut for length in range(len(location)))


def _without(value: Any, place: Location, cut: Set[Location]) -> Any:
    if not isinstance(value, dict):
        return value
    return {key: _without(each, (*place, key), cut) for key, each in value.items() if (*place, key) not in cut}
