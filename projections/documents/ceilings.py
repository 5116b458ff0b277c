"""Thresholds that cannot fail on the machine where a run took place."""

from collections.abc import Iterator

from ledger.plan.comparison import is_number
from ledger.rounding import figure
from ledger.state.run import Observed
from projections.judge.run_view import RunView

# How a fact's name ends, and the fact that it can never exceed.
_CAPACITIES = {
    ".peak_ram_gib": "server.ram_gib",
    ".used_mib.max": "gpu.total_mib.max",
    ".peak_vram_gib": "gpu.total_mib.max",
}


def cannot_fail(view: RunView) -> Iterator[tuple[str, Observed]]:
    """A warning, with the fact that gives the machine's capacity."""
    for name, gate in view.entry.plan.gates.items():
        for limit in gate.limits:
            ending = next((ending for ending in _CAPACITIES if limit.fact.endswith(ending)), None)
            capacity = view.fact(_CAPACITIES[ending]) if ending else None
            if not capacity or not is_number(most := capacity.value) or limit.operator not in ("<", "<="):
                continue
            if ending == ".peak_vram_gib":  # summed over the run's GPUs
                gpus = view.fact("gpu.count")
                most = most * (gpus.value if gpus and is_number(gpus.value) else 1) / 1024
            if limit.holds(most):
                shown = figure(most, limit.fact, filter(is_number, [limit.value]))
                yield f"gate {name}: {limit.text} cannot fail on this machine, which has {shown}", capacity
