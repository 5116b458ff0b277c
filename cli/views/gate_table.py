"""The gate document as a table for a person."""

from collections.abc import Iterator

import click

from cli.views import load_view
from cli.views.terminal import coloured, say, table
from ledger.wording import count, mode_in_words, short
from projections.documents import change_words
from projections.documents.models.gates import Candidate, Gates, OtherCandidate, Redaction, Retraction, Run, Source
from projections.report import notices


def show(document: Gates) -> None:
    for at, (label, candidate) in enumerate(document.candidates.items()):
        if at:
            say()
        click.echo(f"{click.style(label, bold=True)}: {coloured(candidate.verdict)}  ({_summary(candidate)})")
        gates = candidate.gates.items()
        table([(notices.gate_title(name, gate), gate.state, gate.reason) for name, gate in gates], indent=2)
        load_view.show_latest(label, candidate)
        if footnotes := list(_footnotes(document, label)):
            say("  --")
            table(footnotes, indent=2)
    for name, plan in document.plans.items():
        if plan.amendments:
            say()
            say(f"The plan {name} was amended after evidence arrived:", bold=True)
            for amendment in plan.amendments:
                say(f"  on {amendment.time[:10]} by {notices.signer(amendment)}")
                table(change_words.rows(amendment.changes), indent=4)
        if plan.withdrawn:
            say()
            say(f"Taken out of the plan {name}:", bold=True)
            table([(other.name, _other(other)) for other in plan.withdrawn], indent=2)
        if plan.left_out:
            say()
            say(f"Of the plan {name}, {notices.left_out_in_words(name, plan)}", bold=True)
    if document.other_redactions:
        if document.candidates:
            say()
        say("Redacted elsewhere in the ledger:", bold=True)
        table([*map(_redaction, document.other_redactions)], indent=2)


def _summary(candidate: Candidate) -> str:
    parts = [count(len(candidate.runs), "run")]
    if candidate.promoted:
        parts.append("PROMOTED")
    if candidate.amended:
        parts.append("plan amended")
    if candidate.retracted:
        parts.append(f"{len(candidate.retracted)} retracted")
    return "; ".join(filter(None, [", ".join(parts), notices.not_seen_in_words(candidate.not_seen)]))


def _footnotes(document: Gates, label: str) -> Iterator[tuple[str, str]]:
    candidate = document.candidates[label]
    retractions = {retraction.run: retraction for retraction in candidate.retracted}
    for run in candidate.runs:
        yield f"run {short(run.id)}", _run(candidate, run, retractions)
    for run in (run for run in candidate.runs if not run.retracted):
        yield from ((notice.kind, notice.text) for notice in notices.of_timing(run))
    for warning in notices.warnings(candidate):
        yield "warning", warning
    for pruning in candidate.pruned:
        said = notices.pruning_in_words(pruning, retracted="RETRACTED")
        yield f"pruning {short(pruning.event)}", f"by {notices.signer(pruning)}: {said}"
    for promotion in candidate.promotions:
        stale = f"; STALE: {notices.staleness_in_words(promotion)}" if promotion.stale else ""
        yield f"promotion {short(promotion.event)}", f"on {promotion.time[:10]} by {notices.signer(promotion)}{stale}"
    for blocker in notices.blockers_apart(candidate):
        yield f"event {short(blocker.event)}", notices.blocker_in_words(blocker)
    for remark in candidate.disregarded:
        yield f"event {short(remark.event)}", notices.ignored_in_words(remark)
    yield from map(_redaction, candidate.redactions)
    for verdict in notices.earlier_verdicts(candidate):
        yield "earlier plan", notices.earlier_verdict_in_words(verdict)
    for corrected in candidate.earlier_rules:
        yield "corrected rule", notices.correction_in_words(corrected)
    if candidate.baseline:
        yield "baseline", notices.baseline_in_words(candidate.plan, candidate.baseline)
    for other in candidate.earlier_recipes:
        yield "earlier recipe", f"{short(other.id)} {_other(other)}"
    if summed := notices.other_plans_summed_up(document, label):
        yield notices.SAME_RECIPE, summed
    else:
        for other in candidate.other_plans:
            yield notices.SAME_RECIPE, f"{other.plan}/{other.name} {_other(other)}"


def _redaction(redaction: Redaction) -> tuple[str, str]:
    return f"redaction {short(redaction.event)}", f"by {notices.signer(redaction)}: {redaction.reason}"


def _run(candidate: Candidate, run: Run, retractions: dict[str, Retraction]) -> str:
    text = mode_in_words(run.mode)
    if files := ", ".join(_source(role, source) for role, source in run.sources.items()):
        text = f"from files you collected: {files}" if run.mode == "asserted" else f"{text}, and recorded: {files}"
    if run.retracted:
        text += f"; RETRACTED by {notices.signer(retractions[run.id])}: {retractions[run.id].reason}"
    elif run.status == "running":
        text += "; RUNNING"
    elif run.status != "completed":
        text += f"; {run.status.upper()}, {notices.until_retracted(candidate, run)}"
    return text


def _source(role: str, source: Source) -> str:
    marks = []
    if source.shared:
        marks.append("shared")
    if source.discrepancies:
        marks.append("contradicts itself")
    if source.reparsed:
        marks.append("reparsed")
    marks += [f"also in retracted run {short(run)}" for run in source.also_in_retracted]
    if role != "gpu.workload":
        marks += [f"{key} {value}" for key, value in source.scope.stored().items()]
    return f"{role} ({', '.join(marks)})" if marks else role


def _other(other: OtherCandidate) -> str:
    return notices.standing_in_words(other, stale="a promotion that is STALE")
