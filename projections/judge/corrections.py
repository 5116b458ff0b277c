"""What corrected rules have changed: a candidate's verdict, and which promotions still hold."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from ledger.state.history import History
from projections.judge.rules import INTRODUCED_IN, Correction, Rules
from projections.judge.verdicts import Assessment, Promotion, Verdict, assess

_EARLIER_VERSIONS = sorted({version - 1 for version in INTRODUCED_IN.values()}, reverse=True)


class CorrectedVerdict(NamedTuple):
    rules_version: int
    verdict: Verdict
    """What that version made of the same events."""
    corrections: Sequence[Correction]


def corrected_verdicts(history: History, present: Assessment) -> list[CorrectedVerdict]:
    """Each other verdict that earlier rules gave, with the latest version that gave it."""
    found: dict[Verdict, CorrectedVerdict] = {}
    plan = present.entry.plan
    for version in () if plan.load_probes or plan.baselines else _EARLIER_VERSIONS:  # they never judged such a plan
        earlier = _under(history, present, Rules.of_version(version)).verdict
        if earlier != present.verdict and earlier not in found:
            causes = _causes(history, present, version, lambda assessment: assessment.verdict)
            found[earlier] = CorrectedVerdict(version, earlier, causes)
    return list(found.values())


def made_stale_by(history: History, present: Assessment, promotion: Promotion) -> list[Correction]:
    """Empty unless the promotion would hold but for corrections: no evidence has come since, and no amendment."""
    signed = promotion.promoted.body.gate_state
    for version in _EARLIER_VERSIONS if signed != present.digest else ():
        if _under(history, present, Rules.of_version(version)).digest == signed:
            return _causes(history, present, version, lambda assessment: assessment.digest)
    return []


def _causes(
    history: History, present: Assessment, version: int, outcome: Callable[[Assessment], str]
) -> list[Correction]:
    """The later corrections of which each alone changes that version's outcome, or all if it takes several."""
    earlier = Rules.of_version(version)
    before = outcome(_under(history, present, earlier))
    later = sorted(earlier.lacking)
    alone = [each for each in later if outcome(_under(history, present, Rules(earlier.lacking - {each}))) != before]
    return alone or later


def _under(history: History, present: Assessment, rules: Rules) -> Assessment:
    return assess(history, present.entry, present.unreadable, rules)
