"""The classes of feasibility. The first whose condition is met applies."""

from collections.abc import Sequence

from ledger.events.bodies.forecasts import Condition, Feasibility

INFEASIBLE: tuple[Feasibility, ...] = ("proven-infeasible", "modeled-infeasible", "policy-infeasible")
FEASIBLE: tuple[Feasibility, ...] = ("benchmark-survivor", "math-qualified")


def classify(
    conditions: Sequence[Condition],
    unresolved: Sequence[str],
    *,
    broke: bool = False,
    rejected: bool = False,
    qualified: bool = False,
) -> Feasibility:
    """The keywords say what real starts showed. Arithmetic alone reaches no class that needs one of them."""
    failed = [condition for condition in conditions if condition.holds is False]
    physical = [condition for condition in failed if condition.name != "headroom"]
    met: dict[Feasibility, object] = {
        "empirically-disqualified": broke,
        "proven-infeasible": any(condition.status in ("measured", "confirmed") for condition in physical),
        "modeled-infeasible": physical,
        "policy-infeasible": failed,
        "requirements-disqualified": rejected,
        "unresolved": unresolved or any(condition.holds is None for condition in conditions),
        "benchmark-survivor": not qualified,
        "math-qualified": True,
    }
    return next(feasibility for feasibility, applies in met.items() if applies)


def fits(feasibility: Feasibility) -> bool | None:
    return None if feasibility == "unresolved" else feasibility in FEASIBLE
