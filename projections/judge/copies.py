"""How many different results some runs have. One result counts once, in whatever shape it was saved."""

from collections.abc import Callable, Hashable, Sequence

from ledger.events.bodies.runs import without_details
from ledger.plan import figures
from ledger.plan.benchmarks import BENCHMARKS, VLLM_BENCH
from ledger.plan.plan import LIVE_FORMATS
from ledger.state.run import Run
from projections.judge.rules import Correction
from projections.judge.run_view import Check, RunView

_DIGITS_OF_A_CLOCK = 9  # no two measurements agree in so many
_CLOCKED = {
    **{format: ["mean_e2el_ms", "mean_ttft_ms", "duration"] for format in BENCHMARKS},
    VLLM_BENCH: ["duration"],
    "prometheus": ["ttft_ms.mean", "e2el_ms.mean"],
}


def different_results(views: Sequence[RunView], facts: Sequence[str]) -> int:
    """Where the facts come from several sources, the least varied one sets the count."""
    originals: dict[str | None, str] = {
        cleaned.body.fingerprint: view.run.evidence[role].body.fingerprint
        for view in views
        for role, cleaned in view.run.replacements.items()
        if role in view.run.evidence
    }

    def count(fact: str) -> int:
        """A launch is a start of its own, even where its log has no time in it."""
        launched = [view for view in views if view.run.mode == "launched" and view.entry.plan.role_of(fact) == "log"]
        held = {evidence.body.fingerprint for view in launched for evidence in view.run.evidence.values()}
        results: dict[str | None, Hashable] = {}
        for view in views:
            fingerprint = originals.get(own := view.fingerprint(fact), own)
            results[fingerprint] = _measurement(view, fact) or fingerprint
            held.update(_abridgements(view, fact))
        return len(launched) + len({result for fingerprint, result in results.items() if fingerprint not in held})

    return min(map(count, facts))


def without_copies(views: Sequence[RunView], facts: Sequence[str]) -> list[RunView]:
    """Leaves out each run that repeats earlier ones in all of these facts' sources."""
    if different_results(views, facts) == len(views):
        return [*views]
    kept: list[RunView] = []
    for view in views:
        if any(different_results([*kept, view], [fact]) > different_results(kept, [fact]) for fact in facts):
            kept.append(view)
    return kept


def are_of_one_server(one: RunView, other: RunView) -> bool:
    """Both were attached at one address, to a server that shows no restart between them."""
    seen = {
        (view.run.mode, view.run.entry.candidate.url, record.body.fingerprint if record else view.run.id)
        for view in (one, other)
        for record in [view.run.evidence.get("server")]
    }
    return one.run.mode == "attached" and len(seen) == 1


def starts_that_broke(broken: Sequence[tuple[RunView, Sequence[Check]]]) -> Callable[[RunView], Run | None]:
    """Finds the run in which a run's own start broke a gate, by a source that grows as long as the server runs.

    Two benchmarks of one start are two tries, and the failure of one takes nothing from the other.
    """
    by_start: dict[str, list[Run]] = {}
    for view, checks in broken:
        roles = {seen.evidence.body.role for check in checks if check.holds is False for seen in check.observed}
        if (log := view.run.evidence.get("log")) and any(_grows(view, role) for role in roles):
            by_start.setdefault(log.body.fingerprint, []).append(view.run)

    def find(view: RunView) -> Run | None:
        log = view.run.evidence.get("log")
        alike = by_start.get(log.body.fingerprint, []) if log else []
        same = (run for run in alike if not _are_two_starts(run, view.run))
        return next(same, None) if view.rules.has(Correction.ONE_RESULT_COUNTS_ONCE) else None

    return find


def _grows(view: RunView, role: str) -> bool:
    source = view.entry.plan.sources.get(role)
    return role in ("log", "gpu", *LIVE_FORMATS) or (source is not None and source.format == "prometheus")


def _are_two_starts(one: Run, other: Run) -> bool:
    """Though their logs read alike, as those without times do."""
    first, second = (run.evidence["log"].body for run in (one, other))
    in_one_file = first.file.object == second.file.object and first.first_line != second.first_line
    return in_one_file or one.mode == other.mode == "launched"


def _abridgements(view: RunView, fact: str) -> list[str]:
    if (observed := view.fact(fact)) and view.rules.has(Correction.ONE_RESULT_COUNTS_ONCE):
        return without_details(observed.evidence.body.role, observed.evidence.body.facts)
    return []


def _measurement(view: RunView, fact: str) -> Hashable:
    """The fact with a time as the clock gave it, which every copy keeps, whichever parser read it."""
    role = view.entry.plan.role_of(fact)
    source = view.entry.plan.sources.get(role)
    if not source or not view.rules.has(Correction.ONE_RESULT_COUNTS_ONCE):
        return None
    # A mean of whole numbers has many digits by division alone.
    speeds = [(key, each) for key, each in sorted(source.facts.items()) if figures.is_speed(key, each)]
    times = [key for key, each in speeds if each.take != "mean" and figures.names_time(key, each.path)]
    for name in _CLOCKED.get(source.format, times):
        time = view.number(f"{role}.{view.level_of(fact)}{name}")
        if isinstance(time, float) and len(f"{time:.12g}".replace(".", "").strip("0")) >= _DIGITS_OF_A_CLOCK:
            return name, time, view.number(fact)
    return None
