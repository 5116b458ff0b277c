"""Drift figures count only against a recording that the baseline still has."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ledger.plan.figures import REFERENCE, REFUSED
from ledger.state.run import Observed, PlannedCandidate
from projections.judge.copies import are_of_one_server
from projections.judge.identity.gate import identify
from projections.judge.reason_codes import Code, Reason
from projections.judge.run_view import Check, RunView
from projections.judge.versus import Baseline

TAKES_ANOTHER_RUN = (Code.IS_A_RECORDING, Code.OTHER_RECORDING, Code.SAME_SERVER)
"""The run was asked something else, so it holds nothing up."""


def recordings(entry: PlannedCandidate, role: str, views: Sequence[RunView]) -> Iterator[RunView]:
    """Those of these runs whose record of the probe is whole, and asked what `entry` asks. The oldest come first, and
    those that wrote their own text before those that scored another's."""
    for view in sorted(views, key=lambda view: view.fact(f"{role}.{REFERENCE}") is not None):
        record, fact = view.run.evidence.get(role), f"{role}.failed"
        if not record or view.run.retracted or record.body.definition != entry.definition(role, view.run.mode):
            continue
        if entry.plan.run_mode not in (None, view.run.mode):
            continue
        is_stored = record.body.file.object not in (*view.run.erased, *view.unreadable)
        if is_stored and view.value(fact) == 0 and not identify(view).discount([fact]):
            yield view


@dataclass(frozen=True)
class References:
    """A baseline's records of one probe, by their SHA-256."""

    role: str
    can_pass: Mapping[str, RunView]
    can_fail: set[str]
    """Also those that were redacted since."""
    second_starts: Sequence[RunView]
    """The baseline's runs that were compared with the baseline."""

    @classmethod
    def of(cls, entry: PlannedCandidate, role: str, baseline: Baseline | None) -> "References":
        views = [view for view in baseline.views if not view.run.retracted] if baseline else []
        can_pass = {_digest(view, role): view for view in recordings(entry, role, views)}
        held = {_digest(view, role) for view in views if role in view.run.evidence}
        firsts = ((view, can_pass.get(str(view.value(f"{role}.{REFERENCE}")))) for view in can_pass.values())
        again = [view for view, first in firsts if first and not are_of_one_server(view, first)]
        return cls(role, can_pass, held if baseline and baseline.verdict != "rejected" else set(), again)

    def hold(self, view: RunView, check: Check) -> Check:
        """The check, without an answer if the run was compared with anything else."""
        if self.role not in view.run.evidence:
            return check
        reference, why = view.value(f"{self.role}.{REFERENCE}"), None
        if reference is None:
            is_whole = view.value(f"{self.role}.failed") == 0
            why = Reason(Code.IS_A_RECORDING, role=self.role) if is_whole else None
        elif reference not in (self.can_fail if check.holds is False else self.can_pass):
            why = Reason(Code.OTHER_RECORDING, role=self.role)
        elif (first := self.can_pass.get(str(reference))) and are_of_one_server(view, first):
            why = Reason(Code.SAME_SERVER)
        elif refused := view.value(f"{self.role}.{REFUSED}"):
            why = Reason(
                Code.DRIFT_REFUSED, (f"{self.role}.{REFUSED}",), self.role, found=str(refused).replace("_", " ")
            )
        if why or reference is None:
            return replace(check, holds=None, because=why)
        return replace(check, between_starts=self._between_starts(view, check.fact))

    def _between_starts(self, view: RunView, fact: str) -> list[Observed]:
        others = (other for other in self.second_starts if other.run.id != view.run.id)
        return [seen for other in others if (seen := other.fact(fact))] if view.entry.plan.is_drift(fact) else []


def without_their_recording(
    entry: PlannedCandidate, fact: str, views: Sequence[RunView], baseline: Baseline | None
) -> set[str]:
    """The runs whose figure is against a recording that no longer counts. A baseline's are against its own."""
    if not entry.plan.is_drift(fact):
        return set()
    role = entry.plan.role_of(fact)
    held = {None, *(_digest(view, role) for view in recordings(entry, role, baseline.views if baseline else views))}
    return {view.run.id for view in views if view.value(f"{role}.{REFERENCE}") not in held}


def why_no_recording(entry: PlannedCandidate, role: str, baseline: Baseline | None) -> Reason:
    is_alike = not baseline or baseline.entry.definition(role, "launched") == entry.definition(role, "launched")
    return Reason(Code.NO_RECORDING if is_alike else Code.OTHER_DEFINITION, role=role)


def _digest(view: RunView, role: str) -> str:
    return view.run.evidence[role].body.file.object.sha256
