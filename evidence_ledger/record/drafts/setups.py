"""The distinct setups in engines' logs, each as the candidate that its starts would be runs of."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from pydantic import JsonValue

from collectors.privacy.credentials import MASK, is_secret_name
from evidence_ledger.record.drafts.draft import Table
from ledger.plan.engines import engine_named
from ledger.plan.hub_names import served_from_cache
from ledger.plan.values import is_same
from projections.judge.identity.declared import NOT_THE_SETUP, lists_all_of
from projections.judge.identity.defaults import DEFAULTS, is_default
from projections.judge.identity.options import AS_GIVEN_IN_SGLANG, IN_EFFECT

Facts = Mapping[str, JsonValue]

_OF_SGLANG: dict[str, JsonValue] = {
    **dict.fromkeys(("tp_size", "pp_size", "dp_size"), 1),
    **dict.fromkeys(("context_length", "quantization", "speculative_algorithm")),
    **dict.fromkeys(("dtype", "kv_cache_dtype"), "auto"),
    "cpu_offload_gb": AS_GIVEN_IN_SGLANG["cpu_offload_gb"],
}
_BEFORE_READY = ("kv_capacity", "device_fraction")
_DRAWN_AFRESH = ("random_seed",)


@dataclass(frozen=True)
class Start:
    path: Path
    engine: str
    facts: Facts
    first_line: int = 1
    last_line: int | None = None
    """None for a file's last start."""

    @property
    def is_ready(self) -> bool:
        return self.facts.get("engine.outcome") == "ready"

    @property
    def may_have_served(self) -> bool:
        """A server that died after it was ready has the outcome `failed` too."""
        has_cache = any(name.startswith(("engine.kv_cache_t", "engine.gpu_blocks")) for name in self.facts)
        return self.is_ready or (has_cache and self.facts.get("engine.failure") not in _BEFORE_READY)

    @property
    def unread(self) -> list[str]:
        """The arguments whose values the log gives in no plain form."""
        names = self.facts.get("log.unread_arguments")
        listed = map(str, names) if isinstance(names, list) else ()
        return [name for name in listed if not (NOT_THE_SETUP.fullmatch(name) or is_secret_name(name))]

    @cached_property
    def arguments(self) -> dict[str, JsonValue]:
        listed = {name[10:]: value for name, value in self.facts.items() if name.startswith("requested.")}
        return {name: value for name, value in listed.items() if not NOT_THE_SETUP.fullmatch(name)}

    @cached_property
    def model(self) -> Table:
        """Its `model` and `revision`, if the log has them."""
        keys = ("engine.model", "requested.model", "requested.model_tag", "requested.model_path")
        if not isinstance(model := next(filter(None, map(self.facts.get, keys)), None), str) or MASK in model:
            return {}
        revision = self.facts.get("requested.revision") or self.facts.get("engine.revision")
        if (cached := served_from_cache(model)) and not cached.within:
            model, revision = cached.model, cached.commit
        return {"model": model, **({"revision": str(revision)} if revision else {})}

    @property
    def names(self) -> Iterator[str]:
        """What a result may call its model."""
        for key in ("engine.model", "requested.model", "requested.served_model_name"):
            value = self.facts.get(key)
            yield from (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str))
        yield self.model["model"]


@dataclass
class Setup:
    table: Table
    starts: list[Start] = field(default_factory=list)


def setups_in(starts: Sequence[Start]) -> list[Setup]:
    """A start that died before it stated something belongs to the one setup that agrees with all that it did state."""
    setups: list[Setup] = []
    described = [(start, _described(start, starts)) for start in starts]
    for start, table in sorted(described, key=lambda each: (not each[0].is_ready, -len(each[1]))):
        same = [setup for setup in setups if _is_same(table, setup.table)]
        fitting = same or [setup for setup in setups if not start.is_ready and _is_part(table, setup.table)]
        if len(fitting) != 1:
            setups.append(Setup(table))
        (fitting[0] if len(fitting) == 1 else setups[-1]).starts.append(start)
    for setup in setups:
        setup.starts.sort(key=starts.index)
        setup.table = _nested(setup.table)
    return sorted(setups, key=lambda setup: starts.index(setup.starts[0]))


def _described(start: Start, starts: Sequence[Start]) -> Table:
    """Flat, so that two can be compared key by key. `arguments` are all that the start was given, or absent."""
    peers = [each for each in starts if (each.engine, each.model) == (start.engine, start.model)]
    table: Table = {"engine": start.engine, **start.model}
    if version := start.facts.get("engine.version"):
        table["engine_version"] = str(version)
    if is_listed := any(name.startswith("requested.") for name in start.facts):
        table["arguments"] = _given(start, peers)
        peers = [each for each in peers if each.arguments == start.arguments]

    def differs(fact: str) -> bool:
        return fact in start.facts and len({str(each.facts[fact]) for each in peers if fact in each.facts}) > 1

    for name, fact in IN_EFFECT.items():
        is_usual = is_listed or start.facts.get(fact) in (None, 1, "auto") or name == "attention_backend"
        if name in DEFAULTS and name not in start.arguments and (differs(fact) or not is_usual):
            table[f"settings.{name}"] = start.facts[fact]
    if differs("engine.gpu_model"):
        table["hardware"] = start.facts["engine.gpu_model"]
    return table


def _given(start: Start, peers: Sequence[Start]) -> dict[str, JsonValue]:
    """Where a log lists every argument: those that are known not to be defaults, and those that tell the logs apart."""
    lists_all = lists_all_of({name: value for name, value in start.facts.items() if name.startswith("requested.")})

    def is_given(name: str, value: JsonValue) -> bool:
        if any(each.arguments.get(name, value) != value for each in peers):
            return name not in _DRAWN_AFRESH
        if engine_named(start.engine).has_vllm_arguments:
            return name in DEFAULTS and not is_default(name, value)
        return name in _OF_SGLANG and not is_same(name, value, _OF_SGLANG[name])

    kept = {name: value for name, value in start.arguments.items() if not lists_all or is_given(name, value)}
    writable = {name: _without_nulls(value) for name, value in sorted(kept.items()) if not is_secret_name(name)}
    return {name: value for name, value in writable.items() if value not in (None, {}) and _can_be_written(value)}


def _without_nulls(value: JsonValue) -> JsonValue:
    """TOML has no null, and a setting is compared by the keys that it gives."""
    if not isinstance(value, dict):
        return value
    return {key: kept for key, each in value.items() if (kept := _without_nulls(each)) not in (None, {})}


def _can_be_written(value: JsonValue) -> bool:
    if isinstance(value, dict | list):
        return all(map(_can_be_written, value.values() if isinstance(value, dict) else value))
    return value is not None and MASK not in str(value) and not (type(value) is int and abs(value) >= 2**53)


def _is_same(one: Table, other: Table) -> bool:
    return json.dumps(one, sort_keys=True) == json.dumps(other, sort_keys=True)


def _is_part(part: Table, whole: Table) -> bool:
    return all(key in whole and whole[key] == value for key, value in part.items())


def _nested(flat: Table) -> Table:
    table = {key: value for key, value in flat.items() if "." not in key and (key, value) != ("engine", "vllm")}
    in_effect = {key.removeprefix("settings."): value for key, value in flat.items() if "." in key}
    table["settings"] = table.pop("arguments", {}) | in_effect
    return {key: value for key, value in table.items() if value}
