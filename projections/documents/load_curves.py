"""A run's load curves for the gate document: the leading facts of each level, and the capacity."""

from collections.abc import Iterator
from typing import Any

from ledger.plan.comparison import is_number
from ledger.plan.load import CAPACITY, level_name
from ledger.plan.probes import Load
from projections import privacy
from projections.judge.run_view import RunView
from projections.judge.trace import Traced

_LEADING = (
    *("planned", "passed", "failed", "unmeasured_failed", "within_slo", "slo", "cause", "caveat"),
    *(f"{name}.{percent}" for name in ("ttft_ms", "tpot_ms", "e2e_ms") for percent in ("p50", "p95")),
    *("requests_per_s", "output_tokens_per_s", "goodput_per_s", "joules_per_token"),
    *("client.lateness_ms.p99", "client.lag_ms.p99", "client.cpu_percent", "host.other_cpu_percent"),
    *("server.queue.max", "server.preemptions", "server.prefix_cache_hit_rate"),
)


def curves(view: RunView) -> dict[str, Traced]:
    """By probe, as the plan had it when the run began."""
    return dict(found for role, probe in view.run.entry.plan.load_probes.items() for found in _curve(view, role, probe))


def _curve(view: RunView, role: str, probe: Load) -> Iterator[tuple[str, Traced]]:
    def facts(prefix: str, *names: str) -> dict[str, Traced]:
        observed = {name: view.run.observed(role, f"{role}.{prefix}.{name}") for name in names}
        return {name: Traced(privacy.published(seen), facts=[seen]) for name, seen in observed.items() if seen}

    if (tried := view.run.observed(role, f"{role}.levels")) and isinstance(tried.value, list):
        curve: dict[str, Any] = {
            "axis": probe.axis,
            "slo": Traced(
                probe.slo.model_dump(exclude_none=True) if probe.slo else None, [view.run.entry.revision.event]
            ),
            "levels": [
                {"name": (name := level_name(probe, level)), "level": level, "facts": facts(name, *_LEADING)}
                for level in filter(is_number, tried.value)
            ],
            "capacity": facts(CAPACITY, probe.axis).get(probe.axis),
        }
        yield role, Traced(curve, facts=[tried])
