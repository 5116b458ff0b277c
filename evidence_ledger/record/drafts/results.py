"""A source for each kind of result, with gates on the failures that such a file reports itself."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from collectors.ingest import intake
from collectors.parsers.base import Format
from collectors.parsers.results import outcome_keys
from collectors.plans.checks import RESERVED
from evidence_ledger.record.drafts import checks
from evidence_ledger.record.drafts.draft import Draft, Section, Table, unused
from ledger.plan.comparison import is_number
from ledger.plan.figures import is_speed, words

_ROLES = {"prometheus": "metrics", "lm-eval": "eval", "vllm-bench": "bench"}
_TAKEN = (*RESERVED, "baseline", "started", "context")
_VERDICTS = ("passed", "ok", "success", "succeeded")
_SUMMARIES = ("metrics", "summary", "stats", "totals", "results")
_KEY = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,60}")
_MOST_FIGURES = 6


@dataclass
class Result:
    path: Path
    format: Format
    facts: Mapping[str, JsonValue]
    """Those that need no selector."""
    selectors: dict[str, Table] = field(default_factory=dict)
    require: list[str] = field(default_factory=list)
    """Without the role in front."""
    role: str = ""

    @property
    def models(self) -> list[str]:
        named = self.facts.get("model")
        return [each for each in (named if isinstance(named, list) else [named]) if isinstance(each, str)]


def of_known_format(path: Path, format: Format, facts: Mapping[str, JsonValue]) -> Result:
    is_load = any(name.rpartition(".")[2] == "completed" for name in facts)
    require = [f"{name} == 0" for name in facts if is_load and name.rpartition(".")[2] == "failed"]
    if "completed" in facts:
        require.append("completed == {role}.num_prompts" if "num_prompts" in facts else "completed > 0")
    return Result(path, format, facts, require=require, role=format.role or "")


def of_plain_json(path: Path, format: Format, facts: Mapping[str, JsonValue], root: Any) -> Result | None:
    """None where nothing in it reads as an outcome or a speed."""
    result = Result(path, format, facts)
    found = _rows(root) if isinstance(root, list) else _members(root)
    for name, selector, comparison in sorted(found, key=lambda each: (not each[2], "ttft" not in each[0])):
        is_room = comparison or len(result.selectors) - len(result.require) < _MOST_FIGURES
        if name not in result.selectors and name != "model" and is_room:
            result.selectors[name] = selector
            result.require += [f"{name} {comparison}"] if comparison else []
    return result if result.selectors else None


def _members(root: Any) -> Iterator[tuple[str, Table, str]]:
    if not isinstance(root, dict):
        return
    tables = {"$": root, **{f"$.{key}": root[key] for key in _SUMMARIES if isinstance(root.get(key), dict)}}
    for place, table in tables.items():
        for key in filter(_KEY.fullmatch, table):
            value, selector = table[key], {"path": f"{place}.{key}"}
            if isinstance(value, bool) and key in _VERDICTS:
                yield key, selector, "== true"
            elif is_number(value) and outcome_keys.failures(key, 1):
                yield key, selector, "== 0"
            elif is_number(value) and (is_speed(key) or words(key) & {"passed", "completed", "score", "accuracy"}):
                yield key, selector, ""
    for key in filter(_KEY.fullmatch, root):
        if isinstance(root[key], list):
            rows = _rows(root[key], f"$.{key}")
            yield from ((f"{key}_{name}", selector, comparison) for name, selector, comparison in rows if comparison)


def _rows(rows: list[Any], place: str = "$") -> Iterator[tuple[str, Table, str]]:
    if not rows or not all(isinstance(row, dict) for row in rows):
        return
    for key in filter(_KEY.fullmatch, rows[0]):
        if key in _VERDICTS and all(isinstance(row.get(key), bool) for row in rows):
            yield key, {"path": f"{place}[*].{key}", "take": "all"}, "== true"
        elif is_speed(key) and is_number(rows[0][key]):
            yield f"{key}_p50", {"path": f"{place}[*].{key}", "take": "p50"}, ""


def add_sources(draft: Draft, results: Sequence[Result], of_setups: set[str]) -> list[Section]:
    """Gives each result its role, and returns the gates. `of_setups` are the words that tell the logs' names apart."""
    gates, taken = [], {*_TAKEN}
    for kind in _kinds([each for each in results if not each.role], of_setups):
        first, role = kind[0], unused(_role_for(kind, of_setups), taken)
        taken.add(role.lower())
        for result in kind:
            result.role = role
        names = ", ".join(dict.fromkeys(each.path.name for each in kind[:3]))
        draft.sections.append(Section(f"sources.{role}", {"format": first.format.name}, f"Such as {names}."))
        selectors = {name: each for name, each in first.selectors.items() if all(name in r.selectors for r in kind)}
        if selectors:
            draft.sections.append(Section(f"sources.{role}.facts", selectors))
        if require := [f"{role}.{each.format(role=role)}" for each in first.require]:
            speeds = sorted(filter(is_speed, selectors or first.facts), key=lambda name: ("ttft" in name, name))
            example = [f"Add limits of your own, as on {role}.{name}." for name in speeds[-1:]]
            gates.append(checks.gate(role, require, "It reports no failure.", example))
        else:
            draft.notes.append(f"no gate reads {role} yet, such as {first.path.name}: add one with your own limit")
    return gates


def _kinds(results: Sequence[Result], of_setups: set[str]) -> list[list[Result]]:
    """Files of one kind report their failures alike, so one gate misses none. Plain JSON needs more in common."""

    def are_alike(one: Result, other: Result) -> bool:
        is_named_alike = _stem(one, of_setups) == _stem(other, of_setups) and one.selectors.keys() & other.selectors
        has_same_figures = one.selectors.keys() == other.selectors.keys() or bool(is_named_alike)
        return one.format is other.format and {*one.require} == {*other.require} and has_same_figures

    kinds: list[list[Result]] = []
    for result in results:
        if kind := next((each for each in kinds if are_alike(each[0], result)), None):
            kind.append(result)
        else:
            kinds.append([result])
    return kinds


def _role_for(kind: Sequence[Result], of_setups: set[str]) -> str:
    if not kind[0].selectors:
        return _ROLES.get(name := kind[0].format.name, name.replace("-", "_"))
    return Counter(_stem(each, of_setups) for each in kind).most_common(1)[0][0] or "result"


def _stem(result: Result, of_setups: set[str]) -> str:
    parts = re.findall(r"[a-z0-9]+", intake.stem(result.path).lower())
    return "_".join(part for part in parts if part not in of_setups and part[0].isalpha())[:40]
