"""All that the report shows of one plan's candidates together."""

from collections.abc import Sequence
from dataclasses import dataclass

from ledger.state.history import History
from projections.report.candidates import CandidateSection
from projections.report.chains import Chains
from projections.report.decisions.baselines import comparisons
from projections.report.decisions.choice import Choice, choice
from projections.report.decisions.drift import drift
from projections.report.decisions.grid import Grid, grids
from projections.report.decisions.load import LoadCharts, load_charts
from projections.report.decisions.strips import Strips


@dataclass(frozen=True)
class Decisions:
    sections: Sequence[CandidateSection]
    """In the objective's order, or else the plan's."""
    left_out: int
    """The plan's other candidates, of which one may be better than any here."""
    choice: Choice | None
    grids: Sequence[Grid]
    load: Sequence[LoadCharts]
    baselines: Sequence[Strips]
    drift: Sequence[Strips]


def decisions(history: History, sections: Sequence[CandidateSection], chains: Chains) -> Decisions:
    if chosen := choice(history, sections, chains):
        labelled = {each.label: each for each in sections}
        sections = [labelled[label] for label in chosen.places]
    return Decisions(
        sections,
        len(sections[0].assessment.entry.plan.candidates) - len(sections),
        chosen,
        [*grids(sections)],
        [*load_charts(sections, chains)],
        [*comparisons(sections, chains)],
        [*drift(sections, chains)],
    )
