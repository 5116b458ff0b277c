"""The model that a JSON result names at its top, at the top of its rows, or where a load tool keeps its set-up."""

from collections.abc import Iterator, Sequence
from typing import Any

from collectors.parsers.results import json_values
from collectors.parsers.results.aggregations import Location, Match
from collectors.parsers.results.findings import Findings

# The most exact first: beside one of the others, `model` may be a harness's back end.
_KEYS = (
    *("model_id", "model_name", "modelId", "modelName", "model_names"),
    *("model", "served_model_name", "model_path", "model_tag"),
)
# SGLang's benchmark, AIPerf and GuideLLM, and what a script of one's own is likely to call it.
_SET_UPS: tuple[Location, ...] = (
    *((), ("server_info",), ("input_config", "endpoint"), ("benchmarks", 0, "config", "backend")),
    *(("config", "spec", "backend"), ("args",), ("metadata",), ("meta",)),
)


def add_model(findings: Findings) -> None:
    """After the selectors. Of rows with several models, those that the facts rest on decide."""
    root = findings.root
    rows: dict[Location, Any] = {(at,): row for at, row in enumerate(root)} if isinstance(root, list) else {(): root}
    named = [match for place, row in rows.items() for match in next(filter(None, _names(row, place)), [])]
    read = {location[:1] for location in findings.grounds}
    add_names(findings, [each for each in named if each.location[:1] in read] or named)


def add_names(findings: Findings, named: Sequence[Match], fact: str = "model") -> None:
    """Several give a list, and each is cited where it first stands."""
    if first := {each.value: each for each in reversed(named)}:
        names = sorted(first)
        findings.add(fact, names if len(names) > 1 else names[0], *(first[name].location for name in names))


def _names(row: Any, place: Location) -> Iterator[list[Match]]:
    """For each place that may name the model, the names in it."""
    for set_up in _SET_UPS:
        table = json_values.at(row, *set_up)
        for key in filter(table.__contains__, _KEYS) if isinstance(table, dict) else ():
            value = table[key]
            items: list[Location] = [(at,) for at in range(len(value))] if isinstance(value, list) else []
            for inners in ([()], [("id",)], [("name",)], items):
                found = (Match((*place, *set_up, key, *inner), json_values.at(value, *inner)) for inner in inners)
                yield [each for each in found if isinstance(each.value, str) and each.value.strip()]
