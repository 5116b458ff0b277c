"""A task's repetitions, and the figures and the result that follow from them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ledger.plan.comparison import is_number
from ledger.plan.plan import Plan
from ledger.plan.probes import Task
from ledger.state.history import History
from ledger.state.run import Observed
from projections.judge import verdicts
from projections.judge.identity.gate import identify
from projections.judge.run_view import RunView
from projections.judge.trace import Traced
from projections.privacy import WITHHELD

_FIGURES = {"peakRamGb": "peak_ram_gib", "peakVramGb": "peak_vram_gib", "coldMs": "cold_ms", "warmMs": "warm_ms"}


@dataclass(frozen=True)
class TaskProtocol:
    """The task that a plan's rows are about, and the ceilings on it."""

    history: History
    name: str
    task: Task
    thresholds: dict[str, float | None]

    def repetitions(self, view: RunView) -> Observed | None:
        """Those of a run of this very task. A run that is not known to be the candidate's brings only failures."""
        fact = f"{self.name}.repetitions"
        observed = None if view.run.retracted or view.outdated([fact]) else view.fact(fact)
        if (
            observed
            and records_of(observed)
            and (identify(view).passed or not all(r["passed"] for r in records_of(observed)))
        ):
            return observed
        return None


def records_of(repetitions: Observed) -> list[Any]:
    return repetitions.value if isinstance(repetitions.value, list) else []


def thresholds_of(plan: Plan, task: str, assessments: Sequence[verdicts.Assessment]) -> dict[str, float | None]:
    """The tightest ceiling that a binding gate puts on each figure, or None where there is none."""
    ceilings: dict[str, list[float]] = {}
    for gate in plan.gates.values():
        for limit in gate.limits:
            if not gate.advisory and limit.operator in ("<", "<=") and is_number(limit.value):
                ceilings.setdefault(limit.fact, []).append(limit.value)
    # A ceiling for each GPU is one for their sum only where there is a single GPU.
    counts = [
        count.value for assessment in assessments for view in assessment.views if (count := view.fact("gpu.count"))
    ]
    per_gpu = [*ceilings.get("gpu.used_mib.max", []), *ceilings.get("gpu.workload.used_mib.max", [])]
    in_gib = [mib / 1024 for mib in per_gpu] if all(count == 1 for count in counts) else []
    others = {"peak_ram_gib": ceilings.get("host.peak_ram_gib", []), "peak_vram_gib": in_gib}
    return {
        key: min([*ceilings.get(f"{task}.{fact}", []), *others.get(fact, [])], default=None)
        for key, fact in _FIGURES.items()
    }


def figures_of(protocol: TaskProtocol, plan: Plan, sources: Sequence[Observed]) -> dict[str, Any]:
    attempts: Counter[str] = Counter()
    repetitions = []
    for source in sources:
        erased = source.file.object in protocol.history.state.erased_objects
        for record in records_of(source):
            attempts[record["kind"]] += 1
            repetition = {
                "kind": record["kind"],
                "attempt": attempts[record["kind"]],
                "ms": record["ms"],
                "exitCode": record["exit_code"],
                "ok": record["ok"],
                "contentAsserted": record["oracle"],
                "firstAttemptFailed": not record["passed"],
                "peakRamGb": _hundredths(record["peak_ram_gib"]),
                "peakVramGb": _hundredths(record["peak_vram_gib"]),
                "samples": record["samples"],
                "stderrTail": WITHHELD if erased else record["stderr_tail"],
            }
            repetitions.append(Traced(repetition, facts=[source]))

    def greatest(key: str, kind: str | None = None) -> Any:
        """Null unless every repetition has the figure, for the one without it may have been the greatest."""
        values = [each.value[key] for each in repetitions if kind in (None, each.value["kind"])]
        return None if None in values else max(values, default=None)

    gates = [
        gate for gate in plan.gates.values() if protocol.name in map(plan.role_of, gate.facts) and not gate.advisory
    ]
    return {
        "peakRamGb": greatest("peakRamGb"),
        "peakVramGb": greatest("peakVramGb"),
        "coldMs": greatest("ms", "cold"),
        "warmMs": greatest("ms", "warm"),
        "repetitions": repetitions,
        "firstAttemptFailures": sum(each.value["firstAttemptFailed"] for each in repetitions),
        "allowedFailures": min((gate.allowed_failures for gate in gates), default=0),
    }


def _hundredths(gib: float | None) -> float | None:
    return None if gib is None else round(gib, 2)


def result_of(
    protocol: TaskProtocol, assessment: verdicts.Assessment, here: verdicts.Assessment, measured: dict[str, Any]
) -> Literal["pass", "fail"] | None:
    """A pass takes the row's own figures, the gates on this class of machine, and the verdict over all runs."""
    limited = [(measured[key], most) for key, most in protocol.thresholds.items() if most is not None]
    exceeded = any(figure is not None and figure > most for figure, most in limited)
    if measured["firstAttemptFailures"] or exceeded or assessment.verdict == "rejected":
        return "fail"
    return "pass" if assessment.verdict == here.verdict == "qualified" else None
