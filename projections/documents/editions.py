"""Comparing documents that an earlier release wrote with those that this one gives.

They may differ in wording, in layout and in what they leave out. They may not differ in a verdict, in what must be
shown beside one, or in an observed value.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

from ledger.plan.comparison import same
from ledger.pointers import pointer_to
from projections.documents.quotations import Quotations
from projections.documents.versions import VERSIONS

# The places below are JSON pointers in which a list's item goes by the first of these keys that it has.
_ITEM_KEYS = ("event", "id", "run", "revision", "require", "name")
_DECISIONS = (
    "verdict|gate_state|promoted|amended|retracted/*/(run|reason)|pruned/*/(reason|retracted)|promotions/*/stale"
    "|redactions/*/reason|(before_amendments|earlier_recipes|other_plans)/*/verdict|gates/*/(state|advisory)"
    "|(doubts|disregarded)/*/event|baseline/(id|verdict)"
)
_PLAN = "revision|amendments/*/(event|changes/**)|withdrawn/*/verdict"
_VERDICTS = {
    "gates.json": (
        f"plans/*/({_PLAN})|candidates/*/(id|{_DECISIONS})"
        "|candidates/*/(gates/*/runs/*/(result|counts)|runs/*/(mode|status|retracted))"
        "|candidates/*/gates/((?!identity/)*/runs/*/checks/*/holds|*/against_baseline/*/outcome)"
        "|candidates/*/runs/*/sources/*/(object|shared|discrepancies|also_in_retracted/*|scope/**)"
    ),
    "packet.json": (
        f"(artifacts/)?plan/({_PLAN})|targets/*/(candidate|disposition|recommendation|{_DECISIONS})"
        "|gate_state(/*)?|recommendation(/disposition)?|(recommendation/)?recommended/*|promoted|human_gate_required"
        "|(artifacts/findings_summary|findings)/*/(severity|classification)|targets/*/blocked_by/*"
        "|tools_used/serves_promote*/(name|target|result/**)"
    ),
    "qualification.json": "qualifications/*/result",
    "evaluation.json": "evaluation/(aggregation|results/(verdict|gate[.]*)/value)",
}
_OBSERVED = {
    "gates.json": "candidates/*/gates/((?!identity/)*/runs/*/checks/**|identity/runs/*/checks/*/(?!holds|require)**)"
    "|candidates/*/runs/*/load/*/(capacity|levels/*/facts/*)",
    "packet.json": "targets/*/(runtime|hardware|pins/*/digest)",
    "qualification.json": "qualifications/*/(measured/**|hardware/**|pins/model/(revision|contextWindow))",
    "release.json": "release/version|artifacts/*/descriptor/(digest|size)",
    "profile.json": "engine/version|resolved/**|hardware/(driver|accelerators/**)",
    "evaluation.json": "evaluation/results/*/value",
}
_SAYS_NOTHING_OBSERVED = re.compile(r"unknown|\[withheld\]|[a-z ]+; not observed|none requested|.* \(declared\)")
_VERDICT_AND_WORDS = re.compile(r"/gate_state/.+|/evaluation/aggregation")


class Comparison(NamedTuple):
    contradicted: list[str]
    """Each place where a verdict or an observed value differs, with both values."""
    rewritten: list[str]
    """The other places that differ."""


def written_by(gates: bytes) -> Literal["earlier", "this", "newer"]:
    """Which release wrote a plan's documents, by its gates.json. What cannot be read is held to this one's bytes."""
    try:
        recorded = json.loads(gates).get("versions", dict.fromkeys(VERSIONS, 1))
        if any(recorded[key] > version for key, version in VERSIONS.items()):
            return "newer"
        return "earlier" if any(recorded[key] < version for key, version in VERSIONS.items()) else "this"
    except (ValueError, RecursionError, AttributeError, TypeError, KeyError):
        return "this"


def compare(path: str, earlier: Any, present: Any, traces: Sequence[Any], gates: Any = None) -> Comparison:
    """`traces` are those of the two documents, and `gates` is the present gates.json of their plan."""
    folder, _, file_name = path.rpartition("/")
    quotations = Quotations(present if file_name == "gates.json" else gates or {})
    old, new = dict(_leaves(earlier)), dict(_leaves(present))
    is_verdict, is_observed = (_matcher(table.get(file_name)) for table in (_VERDICTS, _OBSERVED))
    found = Comparison([], [])
    for place in old | new:
        if place in old and place in new and same(old[place], new[place]):
            continue
        if place not in old and _is_further_redaction(place, old):
            differs = False
        elif is_verdict.fullmatch(place):
            differs = place not in old or place not in new or not _same_state(place, old[place], new[place])
        else:
            differs = is_observed.fullmatch(place) is not None and _states_something(old.get(place))
            differs &= not (file_name == "profile.json" and _was_not_observed(place, traces))
        if differs or quotations.are_contradicted(
            f"/{folder.partition('/')[2]}{place}", old.get(place), new.get(place)
        ):
            written, given = (json.dumps(side[place]) if place in side else "absent" for side in (old, new))
            found.contradicted.append(f"{place} is {written}, and the ledger gives {given}")
        else:
            found.rewritten.append(place)
    return found


def _matcher(places: str | None) -> re.Pattern[str]:
    """`*` stands for one step of a pointer, and `**` for all the rest."""
    steps = re.sub(r"\*\*?", lambda stars: ".+" if stars[0] == "**" else "[^/]*", places or "")
    return re.compile(f"/(?:{steps})" if places else "(?!)")


def _leaves(node: Any, place: str = "") -> Iterator[tuple[str, Any]]:
    """A list's items go by name where they have one, so that a new item shifts no other."""
    if node and isinstance(node, dict):
        for key, value in node.items():
            yield from _leaves(value, pointer_to(place, key))
    elif node and isinstance(node, list):
        seen = Counter[str]()
        for at, item in enumerate(node):
            names = (item[key] for key in _ITEM_KEYS if isinstance(item, dict) and isinstance(item.get(key), str))
            name = next(names, str(at))
            seen[name] += 1
            yield from _leaves(item, pointer_to(place, name if seen[name] == 1 else f"{name} ({seen[name]})"))
    else:
        yield place, node


def _is_further_redaction(place: str, earlier: dict[str, Any]) -> bool:
    """Before version 3, another redaction or an amendment could take one out of a candidate's list."""
    candidate, found, _ = place.rpartition("/redactions/")
    had_cause = f"{candidate}/redactions" not in earlier or earlier.get(f"{candidate}/amended") is True
    return bool(found) and had_cause and earlier.get("/versions/documents", 1) < 3


def _same_state(place: str, earlier: Any, present: Any) -> bool:
    """Some places have `STATE: REASON`, and a reason may be reworded."""
    states = {str(each).partition(":")[0] for each in (earlier, present)}
    return _VERDICT_AND_WORDS.fullmatch(place) is not None and len(states) == 1


def _was_not_observed(place: str, traces: Sequence[Any]) -> bool:
    """A profile has the plan's word for a setting where no run shows it.

    Before version 3 it also gave a quantization of `none` on a server's word, though only a log's line can show it.
    """
    entries = [trace.get(place) if isinstance(trace, dict) else None for trace in traces]
    if not all(isinstance(entry, dict) for entry in entries):
        return False
    cited = [entry.get("citations") for entry in filter(None, entries)]
    return not any(cited) or (place == "/resolved/weight_quantization" and '"line":' not in json.dumps(cited))


def _states_something(value: Any) -> bool:
    return value not in (None, [], {}) and not (isinstance(value, str) and _SAYS_NOTHING_OBSERVED.fullmatch(value))
