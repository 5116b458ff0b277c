"""Other ways to type the same thing in a plan, so that they give the same plan and the same candidate ids."""

import datetime
from collections.abc import Iterator
from typing import Any

from ledger.errors import InputError


def _tables(parent: dict[str, Any], key: str) -> list[dict[str, Any]]:
    group = parent.get(key)
    return [table for table in group.values() if isinstance(table, dict)] if isinstance(group, dict) else []


def usual_spelling(document: dict[str, Any]) -> dict[str, Any]:
    for candidate in _tables(document, "candidates"):
        if "files" in candidate:
            raise InputError("files: unknown key; the files that a candidate's command names are frozen unasked")
        _lower(candidate, "engine")
        if isinstance(hardware := candidate.get("hardware"), str):
            candidate["hardware"] = {"gpu": hardware}
        if isinstance(env := candidate.get("env"), dict):
            candidate["env"] = {name: str(value) if type(value) is int else value for name, value in env.items()}
        if isinstance(settings := candidate.get("settings"), dict):
            candidate["settings"] = _once([(name.lstrip("-").replace("-", "_"), v) for name, v in settings.items()])
        if isinstance(expect := candidate.get("expect"), dict):
            candidate["expect"] = _once(list(_dotted(expect)))
    for source in _tables(document, "sources"):
        _lower(source, "format")
        for selector in _tables(source, "facts"):
            _lower(selector, "take")
        for key in ("since", "until"):
            if isinstance(source.get(key), datetime.date):
                source[key] = source[key].isoformat()
    for probe in _tables(document, "probes"):
        _lower(probe, "kind")
        _lower(probe, "api")
        probe |= {key: [probe[key]] for key in ("concurrency", "rate") if type(probe.get(key)) in (int, float)}
    for gate in _tables(document, "gates"):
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


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise InputError(f"a candidate gives '{key}' twice, in two spellings")
        table[key] = value
    return table
