"""`[defaults]`, `matrix` and commands in one string, written out as a stored plan has them."""

import math
import re

from collectors.parsers.plans import command_text, matrix
from collectors.parsers.plans.matrix import Axes, Table
from collectors.parsers.plans.messages import Origin
from collectors.parsers.plans.spelling import spell_candidate, tables
from ledger import limits
from ledger.errors import InputError, prefixed
from ledger.model import NAME_PATTERN

MOST_CELLS = 256  # in a plan. An event's header names every candidate, and an amendment's those of both revisions
_MOST_CHARACTERS = 2 * limits.BODY_BYTES


def write_out(document: Table, toml: str) -> tuple[dict[str, Origin], Table]:
    """Changes the document. Returns where each candidate was typed, and the defaults."""
    for name, probe in tables(document, "probes").items():
        with prefixed(f"probes.{name}."):
            _split(probe, ("command", "oracle"), toml)
    defaults, typed = document.pop("defaults", {}), tables(document, "candidates")
    if not isinstance(defaults, dict):
        raise InputError("defaults: it must be a table, as in [defaults]")
    if not typed or len(typed) < len(document["candidates"]):
        return {}, {}
    with prefixed("defaults."):
        shared = _prepared(defaults, toml), _prepared(_without(defaults, "command"), toml)
    merged, cells, characters = {}, 0, 0
    for name, own in typed.items():
        with prefixed(f"candidates.{name}."):
            table, axes, origin = merged[name] = _merged(name, _prepared(own, toml), shared["command" in own])
            is_split = isinstance((defaults | own).get("command"), str)
            if is_split and table["command"][1:] and list(matrix.texts_in(table.get("entrypoint")))[-1:] == ["-c"]:
                raise InputError('command: the entrypoint takes one script, so give it as a list of one: ["..."]')
        size = math.prod(min(len(values), MOST_CELLS + 1) for values in axes.values())
        cells += size if axes else 0
        if cells > MOST_CELLS:
            raise InputError(f"{origin.table}.matrix: the limit is {MOST_CELLS} cells in a plan; try fewer values")
        characters += size * _length(table, axes)
        if characters > _MOST_CHARACTERS:
            raise InputError(f"{origin.table}: written out, the plan is larger than a ledger can hold; split it")
    for name in sorted(shared[0].get("matrix", {}).keys() - {each for _, axes, _ in merged.values() for each in axes}):
        raise InputError(f"defaults.{_unused(name)}")

    candidates, origins = _with_cells(merged)
    for key in matrix.OTHER_CANDIDATES:
        _name_others(key, f"{document.get('name')}/", candidates, origins, merged)
    document["candidates"] = candidates
    return origins, shared[0]


def _without(table: Table, key: str) -> Table:
    return {each: value for each, value in table.items() if each != key}


def _split(table: Table, keys: tuple[str, ...], toml: str, takes_variables: str = "") -> None:
    for key in (key for key in keys if isinstance(table.get(key), str)):
        with prefixed(f"{key}: "):
            variables, table[key] = command_text.split(table[key], toml)
        if variables and key != takes_variables:
            raise InputError(f"{key}: NAME=value in front of a program needs a shell, and none runs; put env before it")
        if variables and isinstance(env := table.get("env", {}), dict):
            for name in sorted(env.keys() & variables.keys()):
                raise InputError(f"{key}: `env` gives {name} too; take one of them out")
            table["env"] = env | variables


def _prepared(typed: Table, toml: str) -> Table:
    """In one spelling, so that a candidate's `max-num-seqs` takes the place of a default `max_num_seqs`."""
    table = dict(typed)
    _split(table, matrix.COMMANDS, toml, takes_variables="command")
    if "matrix" in table:
        table["matrix"] = matrix.axes_of(table["matrix"])
    spell_candidate(table)
    return table


def _merged(name: str, own: Table, defaults: Table) -> tuple[Table, Axes, Origin]:
    """Of a default matrix, a candidate takes the names that it uses."""
    table, inherited = defaults | own, set(defaults.keys() - own.keys())
    for key in own.keys() & defaults.keys():
        if isinstance(own[key], dict) and isinstance(defaults[key], dict):
            table[key] = defaults[key] | own[key]
            inherited |= {f"{key}.{part}" for part in defaults[key].keys() - own[key].keys()}
    axes: Axes = table.pop("matrix", {})
    used = matrix.names_in(table)
    for key in (key for key in matrix.OWN_KEYS if key in axes and key not in matrix.names_in(table.get(key))):
        if key in own and key not in own.get("matrix", {}):
            axes = _without(axes, key)
        elif key == "image" and key in used:  # as in `docker run {image}`
            continue
        elif key in own:
            raise InputError(f"{key}: the matrix gives it too; take one of them out")
        else:
            table[key], used[key] = f"{{{key}}}", 1
    for each in sorted(own.get("matrix", {}).keys() - used.keys()):
        raise InputError(_unused(each))
    axes = {each: values for each, values in axes.items() if each in used}
    return table, axes, Origin(f"candidates.{name}", frozenset(inherited))


def _unused(name: str) -> str:
    return f"matrix.{name}: nothing uses it; write {{{name}}} where its value belongs, as in `command` or `settings`"


def _length(table: Table, axes: Axes) -> int:
    """The most characters that a cell can have."""
    uses = matrix.names_in(table)
    return len(str(table)) + sum(uses[name] * max(len(str(each)) for each in axes[name]) for name in axes)


def _with_cells(merged: dict[str, tuple[Table, Axes, Origin]]) -> tuple[dict[str, Table], dict[str, Origin]]:
    candidates: dict[str, Table] = {}
    origins: dict[str, Origin] = {}
    for name, (table, axes, origin) in merged.items():
        try:
            cells = matrix.cells(name, table, axes) if axes and re.fullmatch(NAME_PATTERN, name) else {name: table}
        except InputError as error:
            raise InputError(origin.of(str(error))) from None
        for cell in sorted(cells.keys() & candidates.keys()):  # its name is not masked yet
            raise InputError(f"{origin.table}: it and {origins[cell].table} give two candidates one name; rename one")
        candidates |= cells
        origins |= dict.fromkeys(cells, origin)
    return candidates, origins


def _name_others(
    key: str,
    plan: str,
    candidates: dict[str, Table],
    origins: dict[str, Origin],
    merged: dict[str, tuple[Table, Axes, Origin]],
) -> None:
    """What several share does not apply to the candidate that it names, nor to those that this one names in turn."""
    named = {name: str(table[key]).removeprefix(plan) for name, table in candidates.items() if key in table}
    for name, other in named.items():
        if other in merged and other not in candidates:
            example = "-".join([other, *(f"{{{each}}}" for each in merged[other][1])])
            raise InputError(origins[name].of(f"{key}: {other} is a matrix; name one cell, or write {example}"))
        if other == name and "matrix" in candidates[name]:
            del candidates[name][key]
    seen = set()
    for other in [other for name, other in named.items() if key in origins[name].inherited]:
        last = other
        while last in named and key not in origins[last].inherited and (other, last) not in seen:
            seen.add((other, last))
            last = named[last]
        if named.get(last) == other and key in origins[last].inherited:
            candidates[last].pop(key, None)
