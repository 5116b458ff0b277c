"""Every fact of the present server beside the qualified one's, and why that may not be enough to call it the same."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ledger.events.bodies.runs import FactsObserved
from ledger.plan.values import is_same
from ledger.wording import first_few, spell
from projections.check import arguments, cache, engine, plan
from projections.check.sides import Printed, Row, Sides, sides_of
from projections.judge.identity import models, server
from projections.judge.identity.arguments import of_another_setup
from projections.judge.verdicts import Assessment

_ESSENTIAL = {
    "the engine's version": ("engine.version",),
    "the context": ("engine.max_model_len",),
    "the KV cache's size": cache.SIZING,
}
# What an argument sets. Where that was compared, the argument was not missed.
_SETS = {
    **{f"requested.{argument}": f"server.{name}" for name, argument in cache.SETTINGS.items()},
    **{f"requested.{name}": f"engine.{name}" for name in ("max_model_len", "kv_cache_dtype", "dtype", "quantization")},
    **{f"requested.{kind}_parallel_size": f"engine.{kind}_parallel" for kind in ("tensor", "pipeline", "data")},
    "gpu.model": "engine.gpu_model",
}


@dataclass(frozen=True)
class Comparison:
    rows: Mapping[str, Row]
    doubts: Sequence[str]
    """Why it is not known to be the same, even if no row differs."""
    runs: Sequence[str]


def compare(assessment: Assessment, readings: Sequence[FactsObserved], printed: Printed) -> Comparison:
    """`readings` are of the present server's log, of what its URL shows, or one of each."""
    sides = sides_of(assessment, readings, printed)
    rows = {name: row for name, row in (*engine.rows(sides), *cache.rows(sides)) if row} | arguments.rows(sides)
    rows |= dict(plan.against_the_recipe(sides, rows))
    rows |= dict(plan.against_the_gates(sides, assessment))
    for argument, effect in _SETS.items():
        if argument in rows and effect in rows and rows[argument].state == "not_seen" != rows[effect].state:
            del rows[argument]
    doubts = [*_of_the_log(sides), *_disagreements(sides), *_too_little(sides, rows)]
    return Comparison(rows, doubts, [start.view.run.id for start in sides.qualified])


def _of_the_log(sides: Sides) -> Iterator[str]:
    view = sides.present.view
    if not (outcome := view.run.observed("log", "engine.outcome")):
        return
    line = outcome.fact.citations[0].line
    if outcome.value == "failed":
        yield f"the log shows that the server failed, at line {line}"
    elif outcome.value != "ready":
        yield f"the log does not show the server ready and well: see line {line}"
    elif sides.present.unread is None and any(start.unread is not None for start in sides.qualified):
        yield "the log lacks the whole list of arguments: give it from its first line, with no line cut or wrapped"
    elif not sides.both_list_arguments and (doubt := of_another_setup(view).doubt):
        yield f"it may be of another command, as the log and the recipe differ in {first_few(doubt.names, 8)}"


def _disagreements(sides: Sides) -> Iterator[str]:
    """Then the log is not of the start that answers at the URL."""
    view = sides.present.view
    pairs = [(each.left, each.right) for each in server.checks(view) if each.holds is False]
    if len(served := models.served(view)) == 2 and engine.same_model(served[0].value, served[1].value) is False:
        pairs += [] if engine.may_be_an_alias(sides, served[1].fact) else [(served[0], served[1])]
    for name in ("gpu_memory_utilization", "kv_cache_memory_bytes", "num_gpu_blocks_override"):
        logged, told = view.fact(f"requested.{name}"), view.fact(f"server.{name}")
        if logged and told and not is_same(name, logged.value, told.value):
            pairs.append((logged, told))
    logged, told = view.fact("requested.enable_prefix_caching"), view.fact("server.prefix_caching")
    if logged and told and (logged.value, told.value) == (False, True):  # vLLM may turn it off, but never on
        pairs.append((logged, told))
    said = [
        f"{b.fact.name} is {spell(a.value)} in the log and {spell(b.value)} at the URL" for a, b in pairs if a and b
    ]
    if said:
        yield f"the log and the URL are not of one server: {', '.join(said)}"


def _too_little(sides: Sides, rows: Mapping[str, Row]) -> Iterator[str]:
    if not sides.qualified:
        yield "no run of the candidate counts, so the server is compared only with its recipe"
        return

    def is_compared(name: str) -> bool:
        row = rows.get(name)
        return row is not None and row.state != "not_seen" and (row.qualified, row.present) != (None, None)

    def was_shown(name: str) -> bool:
        return any(sides.values(name)[0]) or (name in rows and rows[name].qualified is not None)

    lacking = [what for what, names in _ESSENTIAL.items() if not any(map(is_compared, names))]
    needed = [what for what in lacking if any(map(was_shown, _ESSENTIAL[what]))]
    missed = ["the model"] * (not is_compared("engine.model")) + (
        lacking if len(lacking) == len(_ESSENTIAL) else needed
    )
    if missed:
        yield f"the server shows too little: {', '.join(missed)} could not be compared"
    then, now = sides.values("requested.revision")
    if sides.both_list_arguments and not is_compared("engine.revision") and (now[0] not in then if now else then):
        yield "its --revision is not as it qualified, and the logs do not show that both are one commit"
    caching = rows.get("server.prefix_caching")
    if caching and caching.state == "not_seen" and caching.present is False and not sides.both_list_arguments:
        yield "prefix caching is off, which is seldom vLLM's default, and no run that counts shows whether it was"
