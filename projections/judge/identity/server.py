"""A live run's server must be the one that was started, stay the same, and agree with its own log."""

from collections.abc import Iterator

from ledger.plan.comparison import is_number
from ledger.plan.engines import is_version
from ledger.state.run import Observed
from projections.judge.rules import Correction
from projections.judge.run_view import Check, RunView

CROSS_CHECKED_FACTS = ("engine.version", "engine.max_model_len", "engine.kv_cache_tokens")


def checks(view: RunView) -> Iterator[Check]:
    for fact in ("server.owns_port", "server.unchanged"):
        if view.fact(fact):
            yield view.check(fact, True)
    for fact in CROSS_CHECKED_FACTS:
        if len(stated := view.stated(fact)) == 2:
            by_rank = fact == "engine.kv_cache_tokens" and view.rules.has(Correction.ANY_RANK_AGREES)
            holds = is_a_ranks_cache(view, *stated) if by_rank else same_told(*stated)
            yield Check(fact, "==", None, holds, stated[0], fact, stated[1])


def version_checks(view: RunView) -> list[Check]:
    """One for the log and one for the live server, or one that stands as not seen."""
    if not (declared := view.entry.candidate.engine_version):
        return []
    return [
        Check("engine.version", "==", declared, is_version(declared, str(seen.value)), seen)
        for seen in view.stated("engine.version")
    ] or [Check("engine.version", "==", declared, None, None)]


def never_served(view: RunView) -> bool:
    ready = view.fact("server.ready")
    return ready is not None and ready.value is False


def same_told(first: Observed, second: Observed) -> bool:
    """One of the two may leave out the local part of a version, such as `+cpu`."""
    one, other = (str(observed.value).partition("+") for observed in (first, second))
    return one[0] == other[0] and (one[2] == other[2] or not one[2] or not other[2])


def is_a_ranks_cache(view: RunView, logged: Observed, told: Observed) -> bool | None:
    """The log's figure is the least of its data-parallel ranks'. /metrics gives that of whichever was ready first."""
    ranks = view.fact("engine.kv_cache_tokens_by_rank")
    figures = ranks.value if ranks and isinstance(ranks.value, list) else [logged.value]
    if told.value in figures:
        return True
    replicas = (view.fact(name) for name in ("requested.data_parallel_size", "engine.data_parallel"))
    lacks_a_rank = any(each and is_number(each.value) and each.value > len(figures) for each in replicas)
    # Version 3 of the log's parser is the first to read every rank's. A rank on another machine has a log of its own.
    may_lack = logged.evidence.body.parser.version < 3 or view.fact("requested.data_parallel_size_local")
    return None if lacks_a_rank and may_lack else False
