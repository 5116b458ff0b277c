"""The fields of `nvidia-smi --query-gpu` that give facts, and how their names and numbers get written."""

import math
import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ledger.errors import InputError
from ledger.limits import MIB


class Counter(NamedTuple):
    fact: str
    unit: str
    ceiling: int
    """Beyond any GPU. It only rules out a way of reading a number, never a number."""


COUNTERS = {
    "memory.free": Counter("free_mib", "mib", 999_999),
    "memory.used": Counter("used_mib", "mib", 999_999),
    "memory.total": Counter("total_mib", "mib", 999_999),
    "utilization.gpu": Counter("utilization_pct", "%", 100),
    "power.draw": Counter("power_w", "w", 5000),
    "temperature.gpu": Counter("temperature_c", "c", 150),
}
IDENTIFIERS = ("index", "uuid", "pci.bus_id", "serial")
FIELDS = ("timestamp", "name", "driver_version", "hostname", *IDENTIFIERS, *COUNTERS)
DIGITS_AS_ZERO = bytes.maketrans(b"123456789", b"000000000")

# What each field looks like, so that a column under the wrong name never puts an identifier into a fact.
LABELS = {
    "hostname": re.compile(r".{1,253}"),
    "index": re.compile(r"[0-9]{1,4}"),
    "uuid": re.compile(r"[^\[].{3,99}"),
    "pci.bus_id": re.compile(r"[0-9a-f:.]{7,20}", re.IGNORECASE),
    "serial": re.compile(r"[0-9]{4,20}"),
    "mig": re.compile(r"[0-9]{1,4}"),
    "name": re.compile(r"(?!GPU-|MIG-|N/A|ERR!)(?!.*[0-9a-f]{8}-[0-9a-f]{4}-)[a-z][ -9;-~]{1,99}", re.IGNORECASE),
    "driver_version": re.compile(r"[0-9]{3,4}(\.[0-9]{1,3}){1,2}"),
}

# A field's other names, which stand in for it in this order.
_STAND_INS = {
    "gpu_name": "name",
    "gpu_index": "index",
    "gpu_uuid": "uuid",
    "gpu_bus_id": "pci.bus_id",
    "gpu_serial": "serial",
    "power.draw.instant": "power.draw",
    "power.draw.average": "power.draw",
    "time": "timestamp",
    "host": "hostname",
    "node": "hostname",
}
_HEADING = re.compile(r"([^\[(]*+)(?:[\[(]([^\])]*+)[\])])?")
_USUAL = re.compile(r"([0-9]{1,9}+(?:\.[0-9]{1,2}+)?) ?(MiB|W|%|)")
_QUANTITY = re.compile(r"([0-9][0-9.,]{0,24}+(?:e[-+][0-9]{1,2})?)\s*+°?([a-z%]*+)")
_GROUP_SPACE = re.compile(r"(?<=[0-9])[\s'\u2019](?=[0-9]{3})")
_PLAIN = re.compile(r"([0-9]+)(?:[.,]([0-9]+(?:e.+)?))?")
_GROUPED = re.compile(r"([1-9][0-9]{0,2}([.,])[0-9]{3})(?:(?!\2)[.,]([0-9]+))?")


def _letters(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


_SPELLINGS = {_letters(name): name for name in (*FIELDS, *_STAND_INS)}


class Column(NamedTuple):
    position: int
    unit: str


@lru_cache(maxsize=256)
def heading(cell: str) -> tuple[str | None, str]:
    """The name that a header cell spells, in whatever case and punctuation, and the unit that it states."""
    parts = _HEADING.fullmatch(cell.strip())
    if not parts:
        return None, ""
    return _SPELLINGS.get(_letters(parts[1])), re.sub(r"[\s°]", "", parts[2] or "").lower()


def columns_of(header: Sequence[str]) -> dict[str, Column]:
    named: dict[str, Column] = {}
    for position, (name, unit) in enumerate(map(heading, header)):
        if name in named:
            raise InputError(f"two columns are named {name}; remove or rename one")
        if name:
            named[name] = Column(position, unit)
    for name, field in _STAND_INS.items():
        if name in named:
            named.setdefault(field, named.pop(name))
    return named


@lru_cache(maxsize=256)
def label(field: str, cell: str) -> str | None:
    cell = " ".join(cell.split())
    if field == "driver_version":
        cell = cell.replace(",", ".")
    if field == "index":
        cell = re.sub(r"[.,]0+\Z", "", cell[:20])
    return cell if LABELS[field].fullmatch(cell) else None


@lru_cache(maxsize=256)
def quantity(cell: str, counter: Counter, decimal: str | None) -> int | float | None:
    """None for [N/A], an error's text, or a number in another unit."""
    if (usual := _USUAL.fullmatch(cell)) and usual[2].lower() in ("", counter.unit):
        return int(number) if (number := float(usual[1])).is_integer() else number
    parts = _QUANTITY.fullmatch(_GROUP_SPACE.sub("", cell.lower()))
    if not parts or parts[2] not in ("", counter.unit):
        return None
    plain, grouped = _PLAIN.fullmatch(parts[1]), _GROUPED.fullmatch(parts[1])
    if grouped:
        thousands = grouped[1].replace(grouped[2], "")
        if not plain:
            return _number(thousands, grouped[3])
        if int(thousands) <= counter.ceiling and decimal != grouped[2]:
            if decimal is None:
                raise InputError(
                    f"{parts[1]} may be {thousands} or a decimal fraction; say which mark is the decimal one, "
                    'with decimal = "." or "," in the plan\'s [sources.gpu] (--decimal for parse)'
                )
            return int(thousands)
    return _number(plain[1], plain[2]) if plain else None


def in_mib(field: str, size: float) -> int:
    """Of bytes. Rounded so that no peak comes under a ceiling, and no room over a floor."""
    return math.ceil(size / MIB) if field == "memory.used" else math.floor(size / MIB)


def _number(whole: str, fraction: str | None) -> int | float | None:
    number = float(f"{whole}.{fraction or 0}")
    if number >= 2**53:
        return None
    return int(number) if number.is_integer() else number
