"""What an evaluation reports beside the gates: the comparisons with a baseline, the load curves and the drift."""

from collections.abc import Iterator

from ledger.plan.benchmarks import BENCHMARKS
from ledger.plan.comparison import is_number
from ledger.plan.load import CAPACITY, level_name
from ledger.plan.probes import Drift
from ledger.state.run import Observed
from projections import versus_words
from projections.documents.capsule.setup import Setup
from projections.judge.trace import Traced

# The format has room for 64 results, so each table begins with what a reader must not miss.
_AT_CAPACITY = ("output_tokens_per_s", "goodput_per_s")
_OF_A_PROBE = ("slo", "caveat", "failed", "output_tokens_per_s", "ttft_ms.p95", "tpot_ms.p95", "passed")
_OF_A_TOOL = ("failed", "incomplete", "completed", "output_throughput", "p99_ttft_ms", "p99_tpot_ms", "median_ttft_ms")
_OF_DRIFT = ("refused", "top1_agreement", "logprob_delta.mean", "perplexity_ratio")
_OF_THE_CACHE = ("engine.kv_cache_tokens", "engine.max_concurrency")


def against_baseline(setup: Setup) -> Iterator[tuple[str, Traced, str]]:
    """The name, value and unit of each result."""
    if baseline := setup.assessment.baseline:
        yield (
            "baseline",
            Traced(f"{baseline.entry.label}: {baseline.verdict}", [setup.plan, *baseline.events]),
            "verdict",
        )
    for name, gate in setup.assessment.gates.items():
        for versus in gate.versus:
            said: dict[str, tuple[str, str]] = {"": (versus.outcome, "outcome")}
            if ratios := versus_words.ratios(versus):
                said[".ratio"] = ratios[0], f"ratio of {versus.own.facts[0]} to the baseline's"
            if versus.bounds:
                said[".bounds"] = " to ".join(ratios[1:]), "ratio"
            said[".runs"] = f"{len(versus.own.counted)} against {len(versus.theirs.counted)}", "runs"
            stem = f"versus.{name}" + (f".{gate.versus.index(versus) + 1}" if gate.versus[1:] else "")
            for end, (value, unit) in said.items():
                yield stem + end, Traced(value, [setup.plan, *gate.events], gate.facts), unit


def of_the_baseline(setup: Setup) -> dict[str, list[Observed]]:
    """The baseline's own values of the facts that gates compare with it."""
    samples = (versus.theirs for gate in setup.assessment.gates.values() for versus in gate.versus)
    return {
        f"baseline.{name}": facts
        for sample in samples
        for name in sample.facts
        if (facts := [seen for view in sample.counted if (seen := view.fact(name))])
    }


def leading_facts(setup: Setup) -> Iterator[str]:
    """The names of those that are reported although no gate compares them."""
    plan = setup.entry.plan
    yield from plan.objective.expression.facts if plan.objective else ()
    for role, probe in plan.load_probes.items():
        yield from (f"{role}.{CAPACITY}.{name}" for name in (probe.axis, *_AT_CAPACITY))
    for role in (role for role, probe in plan.probes.items() if isinstance(probe, Drift)):
        yield from (f"{role}.{name}" for name in _OF_DRIFT)
    yield from _OF_THE_CACHE
    for role, probe in plan.load_probes.items():
        tried = {level for seen in setup.facts(f"{role}.levels") for level in _numbers(seen)}
        yield from (f"{role}.{level_name(probe, level)}.{name}" for name in _OF_A_PROBE for level in sorted(tried))
    for role in (role for role, source in plan.sources.items() if source.format in BENCHMARKS):
        levels = dict.fromkeys(level for view in setup.witnesses for level in view.levels(role) or [""])
        yield from (f"{role}.{level}{name}" for name in _OF_A_TOOL for level in levels)


def _numbers(levels: Observed) -> list[float]:
    return list(filter(is_number, levels.value)) if isinstance(levels.value, list) else []
