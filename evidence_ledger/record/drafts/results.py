"""A source for each kind of result, with a gate on the failures that such a file reports itself."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from collectors.ingest import intake
from collectors.parsers.base import Format
from collectors.plans.checks import RESERVED
from evidence_ledger.record.drafts import checks
from evidence_ledger.record.drafts.draft import Draft, Section, Table, unused
from evidence_ledger.record.drafts.selectors import selected_from
from ledger.plan.benchmarks import BENCHMARKS, INCOMPLETE, LEVELS, TIME_LIMIT
from ledger.plan.figures import TOKENS_SHORT, is_speed

_ROLES = {"prometheus": "metrics", "lm-eval": "eval", "vllm-bench": "bench"}
_TAKEN = (*RESERVED, "baseline", "started", "context")


@dataclass(eq=False)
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
        listed = named if isinstance(named, list) else [named]
        return list(dict.fromkeys(each for each in listed if isinstance(each, str)))


def of_known_format(path: Path, format: Format, readings: Sequence[Mapping[str, JsonValue]]) -> Result:
    """Results that were appended to one file may be of several models."""
    models: list[JsonValue] = [model for facts in readings for model in Result(path, format, facts).models]
    require = [each for facts in readings for each in _without_failures(facts)] if format.name in BENCHMARKS else []
    return Result(path, format, {**readings[-1], "model": models}, require=require, role=format.role or "")


def _without_failures(facts: Mapping[str, JsonValue]) -> Iterator[str]:
    if LEVELS in facts:
        yield "failed == 0"
        return
    yield from (f"{name} == 0" for name in ("failed", TOKENS_SHORT) if name in facts)
    if TIME_LIMIT in facts and INCOMPLETE in facts:  # it breaks off what is under way at its end, and says so
        yield "completed > 0"
    elif "num_prompts" in facts or TIME_LIMIT in facts:
        yield "completed == {role}.num_prompts"
    else:
        yield "completed > 0"


def of_plain_json(path: Path, format: Format, facts: Mapping[str, JsonValue], root: Any) -> Result:
    selected = selected_from(root)
    require = [f"{each.name} {each.require}" for each in selected if each.require]
    return Result(path, format, facts, {each.name: each.selector for each in selected}, require)


def that_tell(results: Sequence[Result]) -> list[Result]:
    """Plain JSON with nothing to select is no result, unless it is named like one: then its silence must count."""
    stems = {_stem(each) for each in results if each.selectors} - {""}
    return [each for each in results if each.selectors or not each.format.is_generic or _stem(each) in stems]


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
        if selectors := {name: each for result in kind for name, each in result.selectors.items()}:
            draft.sections.append(Section(f"sources.{role}.facts", selectors))
        require = dict.fromkeys(f"{role}.{each.format(role=role)}" for result in kind for each in result.require)
        if f"{role}.completed > 0" in require and f"{role}.failed == 0" not in require:
            draft.notes.append(
                f"{first.path.name} does not say how many requests failed: in gates.{role}, require all that were sent"
            )
        if require:
            speeds = sorted(filter(is_speed, selectors or first.facts), key=lambda name: ("ttft" in name, name))
            example = [f"Add limits of your own, as on {role}.{name}." for name in speeds[-1:]]
            gates.append(checks.gate(role, list(require), "It reports no failure.", example))
        else:
            draft.notes.append(f"no gate reads {role} yet, such as {first.path.name}: add one with your own limit")
    return gates


def _kinds(results: Sequence[Result], of_setups: set[str]) -> list[list[Result]]:
    """A known format is one kind. Plain JSON is where the same is selected from it, or it has the same name."""

    def are_alike(one: Result, other: Result) -> bool:
        is_named_alike = _stem(one, of_setups) == _stem(other, of_setups)
        return one.format is other.format and (is_named_alike or one.selectors.keys() == other.selectors.keys())

    kinds: list[list[Result]] = []
    for result in results:
        if kind := next((each for each in kinds if are_alike(each[0], result)), None):
            kind.append(result)
        else:
            kinds.append([result])
    return kinds


def _role_for(kind: Sequence[Result], of_setups: set[str]) -> str:
    if not kind[0].format.is_generic:
        return _ROLES.get(name := kind[0].format.name, name.replace("-", "_"))
    return Counter(_stem(each, of_setups) for each in kind).most_common(1)[0][0] or "result"


def _stem(result: Result, of_setups: Collection[str] = ()) -> str:
    parts = re.findall(r"[a-z0-9]+", intake.stem(result.path).lower())
    return "_".join(part for part in parts if part not in of_setups and part[0].isalpha())[:40]
