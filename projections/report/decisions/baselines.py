"""Each comparison with a baseline: the ratio, its bounds, and the limit that the gate sets on it."""

from collections.abc import Iterator, Sequence
from fractions import Fraction

from ledger.wording import count
from projections import reasons, versus_words
from projections.judge.versus import Versus
from projections.report.candidates import CandidateSection
from projections.report.chains import Chains, Value
from projections.report.decisions.strips import Dot, Strip, Strips


def comparisons(sections: Sequence[CandidateSection], chains: Chains) -> Iterator[Strips]:
    """Of one plan's candidates."""
    compared: dict[tuple[str, str], list[tuple[CandidateSection, Versus]]] = {}
    for section in sections:
        for name, state in section.assessment.gates.items():
            for versus in state.versus:
                compared.setdefault((name, versus.comparison.text), []).append((section, versus))
    for (gate, text), found in compared.items():
        limits = _limit(found[0][1])
        title = f"{gate} (advisory)" if found[0][0].gates[gate].advisory else gate
        for baseline in dict.fromkeys(versus.entry.candidate.baseline for _, versus in found):
            its = [(section, versus) for section, versus in found if versus.entry.candidate.baseline == baseline]
            rows = [_row(section, gate, versus, chains) for section, versus in its]
            yield Strips(title, f"against {baseline}: {text}", rows, limits, same=1)


def _row(section: CandidateSection, gate: str, versus: Versus, chains: Chains) -> Strip:
    ratios = versus_words.ratios(versus)
    own, theirs = len(versus.own.counted), len(versus.theirs.counted)
    said = [f"bounds {ratios[1]} to {ratios[2]}"] if versus.bounds else []
    said.append(f"{count(own, 'run')} against {theirs}")
    if versus.has_more_than_planned:
        said.append("more runs than planned")
    if versus.outcome == "undecided" and versus.obstacle:
        said.append(reasons.in_words(versus.obstacle))
    elif not versus.is_bounded:
        said.append("noise is unknown")
    state, remark = str(versus.outcome), "; ".join(said)
    if state == "passed" and section.gates[gate].state != "passed":
        state, remark = "met", f"{remark}; the gate has not passed, for another reason"
    if not versus.ratio:
        return Strip(section.label, state, section.gates[gate].chain, None, remark)
    text = f"{ratios[0]}x"
    facts = [chains.fact(seen).chain for sample in (versus.own, versus.theirs) for seen in sample.observed]
    title, how = f"{section.label} against its baseline: {text}", f"The median ratio over all pairs of runs; {remark}."
    value = Value(text, "observed", chains.claim(title, [], facts, reason=how))
    dots = [Dot(versus.ratio.median, value)]
    return Strip(section.label, state, section.gates[gate].chain, value, remark, dots, versus.bounds)


def _limit(versus: Versus) -> list[Fraction]:
    """`x <= baseline.x + 50` sets none on the ratio, as it turns at another for each of the baseline's runs."""
    one, other = (versus_words.turning_ratio(versus, Fraction(figure)) for figure in (1, 7))
    return one if one == other and len(versus.comparison.facts) == 2 else []
