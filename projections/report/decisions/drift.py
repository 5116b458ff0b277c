"""How far each candidate's outputs lie from its baseline's, beside how far two starts of the baseline do."""

from collections.abc import Iterator, Sequence

from ledger.plan.comparison import is_number
from ledger.rounding import Number
from ledger.wording import count
from projections.judge.gates import GateState
from projections.judge.ranking import limits_on
from projections.report.candidates import CandidateSection
from projections.report.chains import Chains
from projections.report.decisions.strips import Dot, Strip, Strips

# A figure's value where the outputs are the same, and its meaning.
_FIGURES = {
    "top1_agreement": (1, "the share of positions with the same likeliest token"),
    "top1_agreement_low": (1, "a 95% bound on the share of positions with the same likeliest token"),
    "logprob_delta.mean": (0, "the mean change in a token's logprob, in nats"),
    "logprob_delta.p99": (0, "the 99th percentile of the change in a token's logprob, in nats"),
    "perplexity_ratio": (1, "the perplexity on the baseline's text, over the baseline's own"),
    "kl_lower_bound": (0, "a lower bound on the mean KL divergence"),
    "decode_agreement": (1, "the share of prompts whose answer is the same, or parts at a near tie"),
    "chats_differing": (0, "the fixed chats that become other prompt tokens"),
}
_USUAL = ("top1_agreement", "logprob_delta.mean")


def drift(sections: Sequence[CandidateSection], chains: Chains) -> Iterator[Strips]:
    """Of one plan's candidates: the figures that its gates read, and the usual two."""
    plan = sections[0].assessment.entry.plan
    gated = {fact for gate in plan.gates.values() for fact in gate.facts}
    for role in plan.drift_probes:
        for name, (same, meaning) in _FIGURES.items():
            if (fact := f"{role}.{name}") not in gated and name not in _USUAL:
                continue
            limits = [each for gate in plan.gates.values() for each in gate.limits if each.fact == fact]
            values = limits_on(plan, fact)
            if rows := [row for section in sections if (row := _row(section, fact, same, values, chains))]:
                needs = "".join(f"; needs {each.operator} {each.value}" for each in limits)
                yield Strips(fact, meaning + needs, rows, values, same)


def _row(section: CandidateSection, fact: str, same: int, limits: Sequence[Number], chains: Chains) -> Strip | None:
    assessment, baseline = section.assessment, section.assessment.entry.candidate.baseline
    observed = (view.fact(fact) for view in assessment.sample([fact]).counted)
    dots = [Dot(seen.value, chains.fact(seen, against=limits)) for seen in observed if seen and is_number(seen.value)]
    if not dots and not baseline:
        return None
    reading = [name for name, gate in assessment.entry.plan.gates.items() if fact in gate.facts]
    states = {_state(assessment.gates[name], fact): name for name in reading if assessment.gates[name].applies}
    state = next((each for each in ("failed", "undecided", "met", "passed") if each in states), None)
    chain, said = section.gates[states[state]].chain if state else section.chain, "no run has a figure that counts"
    if dots:
        said = f"the furthest of {count(len(dots), 'run')}" if dots[1:] else "1 run"
        said += f" against {baseline}" if baseline else " against another start of itself: this is the noise"
    furthest = max(dots, key=lambda dot: abs(float(dot.at) - same), default=None)
    return Strip(section.label, state, chain, furthest and furthest.value, said, dots)


def _state(gate: GateState, fact: str) -> str:
    """Where other figures failed the gate, this one may still have been within its limit in every run."""
    held = {check.holds for each in gate.judgements for check in each.checks if fact in check.facts}
    if gate.state == "failed":
        return "failed" if False in held else "met" if held == {True} else "undecided"
    return "passed" if gate.state == "passed" else "undecided"
