"""All that must stand beside a verdict, in words, from the gate document. The report and `gates` share it."""

from collections.abc import Iterator, Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple, TypeVar

from ledger.pointers import pointer_to
from ledger.state import siblings
from ledger.state.history import NO_PLAN, NO_READABLE_PLAN
from ledger.wording import and_more, count, first_few, short
from projections import reasons
from projections.documents import change_words, timing
from projections.documents.models.gates import (
    Baseline,
    Candidate,
    CorrectedVerdict,
    Gate,
    Gates,
    OtherCandidate,
    Plan,
    Promotion,
    Pruning,
    Remark,
    Run,
    Signature,
    Source,
)
from projections.documents.signers import signer_in_words
from projections.judge.verdicts import Verdict

LEFT_OUT = "left out"
ALSO_RETRACTED = "also in a retracted run"
SAME_RECIPE = "same recipe"
MOST_APART = 5
"""Of notices that would be repeated beside each of many candidates. More are summed up."""
_NAMES_SHOWN = 6
_PLANS_NAMED = 3
_GRAVEST_FIRST = ("rejected", "pruned", "incomplete", "qualified")

_Item = TypeVar("_Item")


class Notice(NamedTuple):
    kind: str
    text: str
    pointer: str
    """The branch of the document that it rests on."""
    time: str = ""
    by: str = ""
    """Who signed it, with which role. Empty where it is no one's act."""


def of_candidate(document: Gates, label: str, in_full: bool = False) -> Iterator[Notice]:
    """`in_full` sums nothing up."""
    candidate, root = document.candidates[label], pointer_to("/candidates", label)
    for promotion, at in _placed(candidate.promotions, f"{root}/promotions"):
        text = f"approved on the evidence as it then stood (gate state {short(promotion.gate_state)})"
        if promotion.stale:
            text += f"; {staleness_in_words(promotion)}"
        if promotion.reason:
            text += f": {promotion.reason}"
        yield _signed("stale promotion" if promotion.stale else "promotion", text, at, promotion)
    for retraction, at in _placed(candidate.retracted, f"{root}/retracted"):
        yield _signed("retraction", f"run {short(retraction.run)}: {retraction.reason}", at, retraction)
    for pruning, at in _placed(candidate.pruned, f"{root}/pruned"):
        yield _signed("retracted pruning" if pruning.retracted else "pruning", pruning_in_words(pruning), at, pruning)
    for redaction, at in _placed(candidate.redactions, f"{root}/redactions"):
        yield _signed("redaction", redaction.reason, at, redaction)
    apart = blockers_apart(candidate)
    for blocker, at in _placed(candidate.doubts, f"{root}/doubts"):
        if blocker in apart:
            yield Notice("blocker", blocker_in_words(blocker), at)
    for remark, at in _placed(candidate.disregarded, f"{root}/disregarded"):
        yield Notice("ignored", ignored_in_words(remark), at)
    for verdict, place in earlier_verdicts(candidate).items():
        yield Notice("earlier plan", earlier_verdict_in_words(verdict), f"{root}/before_amendments/{place}")
    for corrected, at in _placed(candidate.earlier_rules, f"{root}/earlier_rules"):
        yield Notice("corrected rule", correction_in_words(corrected), at)
    if candidate.baseline:
        yield Notice("has a baseline", baseline_in_words(candidate.plan, candidate.baseline), f"{root}/baseline")
    for other, at in _placed(candidate.earlier_recipes, f"{root}/earlier_recipes"):
        yield Notice("earlier recipe", _other(other), at)
    if not in_full and (summed := other_plans_summed_up(document, label)):
        yield Notice(SAME_RECIPE, summed, f"{root}/other_plans")
    else:
        for other, at in _placed(candidate.other_plans, f"{root}/other_plans"):
            yield Notice(SAME_RECIPE, _other(other), at)
    for text, place in warnings(candidate).items():
        yield Notice("warning", text, f"{root}/runs/{place}/warnings")
    for run, at in _placed(candidate.runs, f"{root}/runs"):
        if not run.retracted:
            yield from _of_run(candidate, run, at)
            yield from of_timing(run, at)


def earlier_verdicts(candidate: Candidate) -> dict[Verdict, int]:
    """Each other verdict that it had before an amendment, with the place of the last revision that gave it."""
    earlier = enumerate(candidate.before_amendments)
    return {each.verdict: place for place, each in earlier if each.verdict != candidate.verdict}


def other_plans_summed_up(document: Gates, label: str) -> str:
    """Empty where each is to be listed: where they are few, or the candidate is the only one shown."""
    candidate, by_verdict = document.candidates[label], attrgetter("verdict")
    others = candidate.other_plans
    if len(others) <= MOST_APART or len(document.candidates) == 1:
        return ""
    alike = {verdict: [*each] for verdict, each in groupby(sorted(others, key=by_verdict), by_verdict)}
    groups = {verdict: alike.get(verdict, []) for verdict in _GRAVEST_FIRST}
    for what, key in (("a retracted run", "retracted"), ("a pruning", "pruned"), ("a promotion", "promotions")):
        groups[what] = [*filter(attrgetter(key), others)]
    parts = (f"{what} in {len(each):,} ({_first_labels(each)})" for what, each in groups.items() if each)
    command = f"evidence gates {candidate.plan}/{label.rpartition('/')[2]}"
    return f"in {count(len(others), 'other plan')}: {'; '.join(parts)}. `{command}` lists them all"


def _first_labels(others: Sequence[OtherCandidate]) -> str:
    named = ", ".join(f"{each.plan}/{each.name}" for each in others[:_PLANS_NAMED])
    return named + and_more(len(others) - _PLANS_NAMED)


def of_timing(run: Run, at: str = "") -> Iterator[Notice]:
    """Which came first, the run or the plan."""
    if stamp := run.stamp:
        plan = f"revision {short(stamp.revision)} of the plan, amended since," if stamp.amended_since else "the plan"
        text = (
            f"run {short(run.id)} drew its prompts from stamp {short(stamp.event)}, which says that {plan} existed by "
            f"{stamp.time}. That is not checked here: `evidence verify --tsa-root FILE` tells whether it came first"
        )
        yield Notice("unchecked stamp", text, f"{at}/stamp")
    if older := run.older_than_plan:
        files = ", and ".join(timing.age_in_words(**each.as_json()) for each in older)
        text = f"run {short(run.id)}: {files} the plan was frozen"
        yield Notice("older than the plan", text, f"{at}/older_than_plan")


def of_plan(document: Gates, name: str) -> Iterator[Notice]:
    plan, root = document.plans[name], pointer_to("/plans", name)
    for amendment, at in _placed(plan.amendments, f"{root}/amendments"):
        for line in change_words.lines(amendment.changes) or [""]:
            yield _signed("amendment", line, at, amendment)
    for other, at in _placed(plan.withdrawn, f"{root}/withdrawn"):
        yield Notice("withdrawal", _other(other), at)
    if plan.left_out:
        yield Notice(LEFT_OUT, left_out_in_words(name, plan), f"{root}/left_out")


def left_out_in_words(name: str, plan: Plan) -> str:
    others = (siblings.Sibling(name, each.name, frozenset(), each.runs) for each in plan.left_out)
    return f"this bundle leaves out {siblings.in_words(others)}"


def of_ledger(document: Gates) -> Iterator[Notice]:
    for redaction, at in _placed(document.other_redactions, "/other_redactions"):
        yield _signed("redaction", redaction.reason, at, redaction)


def no_plan_in_words(document: Gates) -> str:
    """For a document without one. Any redaction may have been of a plan."""
    return NO_READABLE_PLAN if document.other_redactions else NO_PLAN


def causes(document: Gates, label: str) -> list[tuple[str | None, str]]:
    """Why a candidate is not qualified: each cause with its gate, if it has one. Empty for one that is."""
    candidate = document.candidates[label]
    required = {name: gate for name, gate in candidate.gates.items() if not gate.advisory}
    kinds = {"qualified": (), "pruned": ("pruning",)}.get(candidate.verdict, ("blocker", "unfinished run"))
    state = {"rejected": "failed", "incomplete": "missing"}.get(candidate.verdict)
    if state == "missing" and not candidate.runs and not candidate.doubts:
        return [(None, "no run has been recorded")]
    return [
        *((name, gate.reason) for name, gate in required.items() if gate.state == state),
        *((None, notice.text) for notice in of_candidate(document, label) if notice.kind in kinds),
    ]


def warnings(candidate: Candidate) -> dict[str, int]:
    """Each warning of the runs that count, with the place in `runs` of the last one that has it."""
    return {text: place for place, run in enumerate(candidate.runs) if not run.retracted for text in run.warnings}


def not_seen_in_words(names: Sequence[str]) -> str:
    return f"declared but never seen: {first_few(names, _NAMES_SHOWN)}" if names else ""


def gate_title(name: str, gate: Gate) -> str:
    return f"{name} (advisory)" if gate.advisory and gate.applies else name


def signer(signature: Signature) -> str:
    return signer_in_words(signature.writer, signature.role, signature.log)


def pruning_in_words(pruning: Pruning, retracted: str = "retracted") -> str:
    if not pruning.retraction:
        return pruning.reason
    return f"{pruning.reason}; {retracted} by {signer(pruning.retraction)}: {pruning.retracted}"


def blocker_in_words(blocker: Remark) -> str:
    return f"{blocker.reason}; that keeps the candidate from qualifying"


def blockers_apart(candidate: Candidate) -> list[Remark]:
    """One that is about an unfinished run, as of a job, is told with that run instead."""
    unfinished = {run.id for run in candidate.runs if run.status not in ("completed", "running") and not run.retracted}
    return [each for each in candidate.doubts if each.event not in unfinished]


def until_retracted(candidate: Candidate, run: Run) -> str:
    """What follows the status of a run that was not completed."""
    causes = [each.reason for each in candidate.doubts if each.event == run.id and run.status != "running"]
    return "; ".join(["which keeps the candidate from qualifying until it is retracted", *causes])


def ignored_in_words(remark: Remark) -> str:
    return f"this {remark.kind} event is ignored: {remark.reason}"


def earlier_verdict_in_words(verdict: Verdict) -> str:
    return f"it would be {verdict} on these runs under the plan as it was before an amendment"


def staleness_in_words(promotion: Promotion) -> str:
    if promotion.corrections:
        corrected = reasons.corrections_in_words(promotion.corrections)
        return f"the evidence is the same, but a rule was corrected: {corrected}"
    return "the evidence or the plan has changed since"


def correction_in_words(corrected: CorrectedVerdict) -> str:
    return f"version {corrected.rules} of the rules called it {corrected.verdict}; since then, {corrected.reason}"


def standing_in_words(other: OtherCandidate, stale: str = "a stale promotion") -> str:
    parts = [f"{other.verdict} on {count(len(other.runs), 'run')}"]
    parts += [f"run {short(each.run)} retracted by {signer(each)}: {each.reason}" for each in other.retracted]
    parts += [f"pruned by {signer(each)}: {pruning_in_words(each, 'that was retracted')}" for each in other.pruned]
    parts += [f"{stale if each.stale else 'promoted'} by {signer(each)}" for each in other.promotions]
    return "; ".join(parts)


def baseline_in_words(plan: str, baseline: Baseline) -> str:
    if not baseline.amended or baseline.plan == plan:
        return _other(baseline)
    return f"{_other(baseline)}; its plan was amended by {', '.join(dict.fromkeys(map(signer, baseline.amended_by)))}"


def _signed(kind: str, text: str, pointer: str, signature: Signature) -> Notice:
    return Notice(kind, text, pointer, signature.time, signer(signature))


def _placed(items: Sequence[_Item], pointer: str) -> Iterator[tuple[_Item, str]]:
    """Each item of a list with its own pointer."""
    return ((item, pointer_to(pointer, place)) for place, item in enumerate(items))


def _of_run(candidate: Candidate, run: Run, at: str) -> Iterator[Notice]:
    if run.status != "completed":
        text = f"run {short(run.id)} is {run.status}, {until_retracted(candidate, run)}"
        yield Notice("unfinished run", text, f"{at}/status")
    for role, source in run.sources.items():
        if marks := " and ".join(_marks(role, source)):
            yield Notice("source", f"the {role} of run {short(run.id)} {marks}", f"{at}/sources/{role}")
        if source.also_in_retracted:
            yield Notice(ALSO_RETRACTED, f"the {role} of run {short(run.id)}", f"{at}/sources/{role}")


def _marks(role: str, source: Source) -> Iterator[str]:
    if source.discrepancies:
        yield "contradicts itself"
    if source.reparsed:
        yield "was read again"
    if source.shared and role not in ("log", "gpu"):
        yield "is shared with another candidate"


def _other(other: OtherCandidate) -> str:
    return f"{other.plan}/{other.name} ({short(other.id)}) is {standing_in_words(other)}"
