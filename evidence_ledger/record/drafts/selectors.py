"""What to select from a JSON result in no known format: how its requests ended, and a few speeds."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from collectors.parsers.results import outcome_keys
from ledger.plan.comparison import is_number
from ledger.plan.figures import is_speed, words

_VERDICTS = ("passed", "ok", "success", "succeeded")
_SUMMARIES = ("metrics", "summary", "stats", "totals", "results")
_SCORES = {"passed", "completed", "score", "accuracy"}
_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,60}")
_MOST_FIGURES = 6


class Selected(NamedTuple):
    name: str
    selector: dict[str, str]
    require: str = ""
    """What follows its name in a gate, where `{role}` is the source's."""


def selected_from(root: Any) -> list[Selected]:
    found = {each.name: each for each in (_of_rows(root, "$") if isinstance(root, list) else _of_a_document(root))}
    found.pop("model", None)
    needed = " ".join(each.require for each in found.values())
    figures = sorted((each for each in found.values() if not each.require), key=lambda each: "ttft" not in each.name)
    others = [each for at, each in enumerate(figures) if at < _MOST_FIGURES or f".{each.name}" in needed]
    return [*(each for each in found.values() if each.require), *others]


def _of_a_document(root: Any) -> Iterator[Selected]:
    if not isinstance(root, dict):
        return
    for key, value in root.items():
        if isinstance(value, dict) and (key in _SUMMARIES or outcome_keys.holds_totals(key)):
            yield from _of_members(value, _within("$", key), taken=root)
        elif isinstance(value, list):
            rows = (each for each in _of_rows(value, _within("$", key)) if each.require)
            yield from (each._replace(name=f"{_name(key)}_{each.name}") for each in rows)
    yield from _of_members(root, "$", taken={})


def _of_members(members: dict[str, Any], place: str, taken: dict[str, Any]) -> Iterator[Selected]:
    def selected(key: str, require: str = "", take: str = "", end: str = "") -> Selected:
        name = f"{_name(place)}_{_name(key)}" if key in taken else _name(key)
        return Selected(name, {"path": _within(place, key) + end, **({"take": take} if take else {})}, require)

    for key, value in members.items():
        if isinstance(value, bool) and key in _VERDICTS:
            yield selected(key, "== true")
        elif is_number(value) and outcome_keys.failures(key, 1) and not outcome_keys.failures(key, 0):
            yield selected(key, "== 0")
        elif outcome_keys.failures(key, value) or (key in _VERDICTS and value in ("false", "no")):
            if isinstance(value, list | dict):
                yield selected(key, "== 0", "count", "[*]")
            else:
                yield selected(key, f"!= {literal}") if (literal := _literal(value)) else selected(key, "== 0", "count")
        elif is_number(value) and (is_speed(key) or words(key) & _SCORES):
            yield selected(key)
    lost, keys = outcome_keys.shortfall(members)
    if lost > 0:
        yield from (total := selected(keys[0]), selected(keys[1], f"== {{role}}.{total.name}"))


def _of_rows(items: list[Any], place: str) -> Iterator[Selected]:
    rows = [row for row in items if isinstance(row, dict)]
    for key in dict.fromkeys(key for row in rows for key in row):
        values, own = [row[key] for row in rows if key in row], _within("@", key)
        failing = (
            value for value in values if outcome_keys.failures(key, value) or (key in _VERDICTS and value is False)
        )
        if key in _VERDICTS and len(values) == len(rows) and all(isinstance(value, bool) for value in values):
            yield Selected(_name(key), {"path": _within(f"{place}[*]", key), "take": "all"}, "== true")
        elif (value := next(failing, None)) is not None:
            test = (
                f"length({own}) > 0" if isinstance(value, str | list | dict) else f"{own} && {own} == {_literal(value)}"
            )
            if isinstance(value, str) and not outcome_keys.failures(key, "x"):  # a status, which has good words too
                test = f"{own} && {own} == {json.dumps(value)}"
            yield Selected(f"{_name(key)}_failures", {"path": f"{place}[?{test}]", "take": "count"}, "== 0")
        elif is_speed(key) and is_number(values[0]):
            yield Selected(f"{_name(key)}_p50", {"path": _within(f"{place}[*]", key), "take": "p50"})


def _within(place: str, key: str) -> str:
    return f"{place}.{key}" if _WORD.fullmatch(key) else f"{place}[{json.dumps(key)}]"


def _name(key: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", key).strip("_")[:40] or "value"


def _literal(value: Any) -> str:
    """Nothing for a message, which may be private."""
    if isinstance(value, str):
        return f"'{value}'" if _WORD.fullmatch(value) else ""
    return json.dumps(value)
