"""The order in which to take up a plan's candidates.

First comes what to promote, then what to measure or mend, and last what needs nothing. Among those to measure, one that
has started or is forecast to fit comes first, then the better by the objective so far, then the one nearer to
qualifying. A tie goes by the plan's order. A baseline that is incomplete comes before all that wait for it.
"""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from ledger.rounding import figure
from ledger.wording import first_few
from projections.documents.models.packet import Action
from projections.documents.packet.campaign import Campaign
from projections.documents.packet.next_steps import Outlook
from projections.fit.feasibility import fits
from projections.judge.trace import Traced

_URGENCY: dict[Action, int] = {
    "promote": 0,
    "run": 1,
    "collect": 1,
    "settle": 1,
    "wait": 1,
    "review": 2,
    "amend": 3,
    "prune": 4,
    "none": 5,
}
_STANDING = ("qualified", "incomplete", "pruned", "rejected")
_NAMES_SHOWN = 5


class BranchOrder:
    def __init__(self, campaign: Campaign, outlooks: Sequence[Outlook]) -> None:
        self._ranking = campaign.ranking
        self._ranked = campaign.ranking.by_name if campaign.ranking else {}
        self._outlooks = {each.target.assessment.entry.label: each for each in outlooks}
        self._waiting: dict[str, list[str]] = {}
        for each in outlooks:
            if baseline := self._awaited_by(each):
                self._waiting.setdefault(baseline.target.name, []).append(each.target.name)

    def entries(self) -> list[Traced]:
        """A sentence or two for each candidate, starting with its name."""
        ordered: dict[str, Outlook] = {}
        for outlook in sorted(self._outlooks.values(), key=self._place):
            chain = [outlook]  # a gate reads no baseline that leads in a circle
            while baseline := self._awaited_by(chain[-1]):
                chain.append(baseline)
            ordered |= {each.target.name: each for each in reversed(chain)}
        return [*map(self._entry, ordered.values())]

    def _awaited_by(self, outlook: Outlook) -> Outlook | None:
        assessment = outlook.target.assessment
        baseline = assessment.baseline if assessment.verdict == "incomplete" else None
        return self._outlooks.get(baseline.entry.label) if baseline and baseline.verdict == "incomplete" else None

    def _place(self, outlook: Outlook) -> tuple[int | Fraction, ...]:
        action, verdict = outlook.step.action, outlook.target.assessment.verdict
        fit = outlook.has_started or (fits(outlook.forecast.feasibility) if outlook.forecast else None)
        value = self._ranked[outlook.target.name].value if self._ranking else None
        sign = -1 if self._ranking and self._ranking.objective.maximize else 1
        return (
            _URGENCY[action],
            _STANDING.index(verdict) if action == "none" else (True, None, False).index(fit),
            value is None,
            sign * (value or 0),
            len(outlook.open_gates),
            outlook.runs_short,
        )

    def _entry(self, outlook: Outlook) -> Traced:
        target, step = outlook.target, outlook.step
        why = "; ".join([step.why, *self._why_here(outlook)])
        return Traced(f"{target.name}: {why}. Next: {step.do}.", outlook.events)

    def _why_here(self, outlook: Outlook) -> Iterator[str]:
        name = outlook.target.name
        if name in self._waiting:
            yield f"it is the baseline of {first_few(self._waiting[name], _NAMES_SHOWN)}"
        if outlook.forecast and outlook.step.action != "prune":
            yield f"its last forecast is {outlook.forecast.feasibility}"
        if self._ranking and outlook.step.action != "none" and (value := self._ranked[name].value) is not None:
            objective = self._ranking.objective.expression.text
            yield f"{objective} is {figure(value, objective, self._ranking.values_besides(value))} so far"
