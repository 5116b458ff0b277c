"""Other ways to type the same thing in a plan, so that they give the same plan and the same candidate ids."""

import datetime
import re
from collections.abc import Iterable, Iterator
from typing import Any

from ledger.errors import InputError


def tables(parent: dict[str, Any], key: str) -> dict[str, dict[str, Any]]:
    group = parent.get(key)
    return {name: table for name, table in group.items() if isinstance(table, dict)} if isinstance(group, dict) else {}


def spell_candidate(candidate: dict[str, Any]) -> None:
    if "files" in candidate:
        raise InputError("files: unknown key; the files that a candidate's command names are frozen unasked")
    if isinstance(version := candidate.get("engine_version"), str):
        candidate["engine_version"] = re.sub(r"^[vV](?=[0-9])", "", version.strip())
    if isinstance(hardware := candidate.get("hardware"), str):
        candidate["hardware"] = {"gpu": hardware}
    if isinstance(env := candidate.get("env"), dict):
        candidate["env"] = {name: str(value) if type(value) is int else value for name, value in env.items()}
    if isinstance(settings := candidate.get("settings"), dict):
        candidate["settings"] = _once("settings", ((k.lstrip("-").replace("-", "_"), v) for k, v in settings.items()))
    if isinstance(expect := candidate.get("expect"), dict):
        candidate["expect"] = _once("expect", _dotted(expect))


def usual_spelling(document: dict[str, Any]) -> dict[str, Any]:
    for candidate in tables(document, "candidates").values():
        _lower(candidate, "engine")
        spell_candidate(candidate)
    for source in tables(document, "sources").values():
        _lower(source, "format")
        for selector in tables(source, "facts").values():
            _lower(selector, "take")
        for key in ("since", "until"):
            if isinstance(source.get(key), datetime.date):
                source[key] = source[key].isoformat()
    for probe in tables(document, "probes").values():
        _lower(probe, "kind")
        _lower(probe, "api")
        probe |= {key: [probe[key]] for key in ("concurrency", "rate") if type(probe.get(key)) in (int, float)}
    for gate in tables(document, "gates").values():
        gate |= {key: [gate[key]] for key in ("require", "after") if isinstance(gate.get(key), str)}
    return document


def _lower(table: dict[str, Any], key: str) -> None:
    if isinstance(table.get(key), str):
        table[key] = table[key].lower()


def _dotted(table: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """TOML reads an unquoted `engine.dtype` as a table. Only a requested argument has a table as its value."""
    for key, value in table.items():
        name = prefix + key
        if isinstance(value, dict) and value and "." not in key and prefix != "requested.":
            yield from _dotted(value, f"{name}.")
        else:
            yield name, value


def _once(name: str, pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise InputError(f"{name}: it gives '{key}' twice, in two spellings")
        table[key] = value
    return table
