"""The rows as a SQLite database, built in memory. Every name in its SQL is ours; a user's names are only values."""

import hashlib
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from projections.exports.rows import FACT_COLUMNS, Row

_SEAL = slice(60, 64)
"""The header's `user_version`. It holds a digest of the rest, so that any change to an export shows."""

_CANDIDATE = ("plan", "candidate")
_RUN = (*_CANDIDATE, "run")

# By table: its primary key, the table that it belongs to, and its other columns.
_TABLES: dict[str, tuple[tuple[str, ...], str | None, tuple[str, ...]]] = {
    "plans": (("plan",), None, ("revision", "amendments")),
    "candidates": (
        _CANDIDATE,
        "plans",
        (
            *("candidate_id", "current", "verdict", "promoted", "doubts", "engine", "model", "revision", "image"),
            *("baseline", "matrix", "recipe"),
        ),
    ),
    "matrix": ((*_CANDIDATE, "name"), "candidates", ("value",)),
    "gates": ((*_CANDIDATE, "gate"), "candidates", ("state", "advisory", "reason")),
    "runs": (
        _RUN,
        "candidates",
        ("mode", "status", "started", "finished", "retracted", "retraction", "late", "counts"),
    ),
    "levels": ((*_RUN, "prefix"), "runs", ("probe", "axis", "level")),
    "facts": (("id",), "runs", FACT_COLUMNS),
    "figures": ((*_CANDIDATE, "fact"), "candidates", ("verdict", "runs", "median", "min", "max", "left_out", "caveat")),
}
# Only in a column that is declared BLOB does every SQLite keep a number a number and the text 0.10 a text.
_TYPES = {
    **dict.fromkeys(("id", "amendments", "current", "promoted", "advisory", "retracted", "late", "counts"), "INTEGER"),
    **dict.fromkeys(("runs", "left_out"), "INTEGER"),
    **dict.fromkeys(("median", "min", "max"), "REAL"),
    **dict.fromkeys(("value", "level"), "BLOB"),
}
_INDEXES = ((*_RUN, "fact"), ("fact", "value"), ("run",), ("event",))

_CURVE = (
    *("slo", "planned", "failed", "requests_per_s", "output_tokens_per_s", "goodput_per_s"),
    *(f"{name}.{percent}" for name in ("ttft_ms", "tpot_ms", "e2e_ms") for percent in ("p50", "p95", "p99")),
    "caveat",
)
_OF_LEVEL = """(SELECT value FROM facts f WHERE (f.plan, f.candidate, f.run, f.fact)
        = (l.plan, l.candidate, l.run, l.prefix || '{}') ORDER BY id) AS {}"""
_OF_CANDIDATE = "(SELECT {} FROM {} t WHERE (t.plan, t.candidate) = (c.plan, c.candidate) AND {}) AS {}"
_VERDICT = (
    ("count(*)", "runs", "NOT retracted AND NOT late", "runs"),
    ("count(*)", "runs", "retracted", "retracted_runs"),
    ("group_concat(gate, ', ')", "gates", "NOT advisory AND state = 'failed'", "failed_gates"),
    ("group_concat(gate, ', ')", "gates", "NOT advisory AND state NOT IN ('passed', 'failed')", "open_gates"),
)
_VIEWS = {
    "verdicts": f"""
        SELECT plan, candidate, verdict, promoted, current, baseline, matrix,
        {", ".join(_OF_CANDIDATE.format(*column) for column in _VERDICT)}
        FROM candidates c ORDER BY plan, candidate""",
    "load_curves": f"""
        SELECT plan, candidate, verdict, run, retracted, counts, probe, axis, level,
        {", ".join(_OF_LEVEL.format(fact, fact.replace(".", "_")) for fact in _CURVE)}
        FROM levels l JOIN runs USING (plan, candidate, run) JOIN candidates USING (plan, candidate)
        ORDER BY plan, candidate, started, run, probe, level""",
}


def as_database(tables: Mapping[str, list[Row]]) -> bytes:
    from sqlite_utils import Database

    with closing(Database(memory=True, execute_plugins=False)) as database:
        for name, (key, parent, others) in _TABLES.items():
            columns = {column: _TYPES.get(column, "TEXT") for column in (*key, *others)}
            links: list[Any] = [(_TABLES[parent][0], parent, _TABLES[parent][0])] if parent else []
            database.create_table(name, columns, pk=key, foreign_keys=links).insert_all(tables[name])
        for index in _INDEXES:
            database.table("facts").create_index(index)
        for name, query in _VIEWS.items():
            database.create_view(name, query)
        return _sealed(database.conn.serialize())


def is_sealed(data: bytes) -> bool:
    return data == _sealed(data)


def _sealed(data: bytes) -> bytes:
    before, after = data[: _SEAL.start], data[_SEAL.stop :]
    return before + hashlib.sha256(before + after).digest()[: _SEAL.stop - _SEAL.start] + after
