"""What an evaluation reports: its results, its failures, and all that was set aside."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ledger.plan.plan import IDENTITY
from ledger.schemas.kingdom.parts import MOST_ITEMS
from ledger.state.run import Observed
from ledger.wording import mode_in_words, short
from projections import privacy, reasons
from projections.documents import change_words
from projections.documents.amendments import Change, amendments
from projections.documents.capsule import figures
from projections.documents.capsule.release import differing_files
from projections.documents.capsule.setup import Setup
from projections.documents.capsule.wording import identifier, line
from projections.judge import verdicts
from projections.judge.gates import GateState
from projections.judge.trace import Traced

_UNITS = {"gib": "GiB", "mib": "MiB", "ms": "ms", "s": "s", "w": "W", "tokens": "tokens"}
_RATES = {
    **dict.fromkeys(("tokens_per_s", "output_throughput", "token_throughput"), "tokens/s"),
    **dict.fromkeys(("requests_per_s", "goodput_per_s", "request_throughput", "request_goodput"), "requests/s"),
}


def results(setup: Setup) -> tuple[list[Traced], list[Traced]]:
    """The metrics, and a sentence about any that there is no room for. What did not pass is the last to go."""
    metrics: dict[str, Traced] = {}
    for name, said, unit in _metrics(setup):
        key = identifier(name, metrics)
        metrics[key] = Traced({"name": key, "value": line(said.value), "unit": unit}, said.events, said.facts)
    every = list(metrics.values())
    more = [Traced(f"{len(every) - MOST_ITEMS} more results are in gates.json and `evidence export`.", [setup.plan])]
    return every[:MOST_ITEMS], more if every[MOST_ITEMS:] else []


def _metrics(setup: Setup) -> Iterator[tuple[str, Traced, str]]:
    assessment, verdict = setup.assessment, verdicts.traced(setup.assessment)
    yield "verdict", verdict, "verdict"
    for mode in ("launched", "attached", "asserted"):
        if runs := [view.run for view in assessment.views if view.run.mode == mode and not view.run.retracted]:
            yield f"runs.{mode}", Traced(str(len(runs)), [run.started.event for run in runs]), "runs"
    yield "runs.retracted", Traced(str(len(assessment.retracted)), verdict.events), "runs"
    amended = amendments(setup.history, setup.entry.plan.name)
    yield "amendments", Traced(str(len(amended)), [setup.plan, *(each.earlier.event for each in amended)]), "amendments"
    for name, gate in sorted(assessment.gates.items(), key=lambda item: item[1].state == "passed"):
        yield f"gate.{name}", _about(setup, gate, gate.state), "advisory gate" if gate.advisory else "binding gate"
    compared = _seen(setup, (fact for gate in setup.entry.plan.gates.values() for fact in gate.facts))
    yield from _by_run(compared)
    yield from figures.against_baseline(setup)
    yield from _by_run(figures.of_the_baseline(setup))
    yield from _by_run(_seen(setup, (name for name in figures.leading_facts(setup) if name not in compared)))


def _seen(setup: Setup, names: Iterable[str]) -> dict[str, list[Observed]]:
    """In the runs that are known to be of this candidate."""
    return {name: facts for name in names if (facts := setup.facts(name))}


def _by_run(seen_by_name: Mapping[str, list[Observed]]) -> Iterator[tuple[str, Traced, str]]:
    for name, facts in seen_by_name.items():
        values = ", ".join(_spell(privacy.published(seen)) for seen in facts)
        yield name, Traced(values, facts=facts), f"{_unit(name)}, by run" if facts[1:] else _unit(name)


def _unit(name: str) -> str:
    if rate := next((unit for end, unit in _RATES.items() if name.endswith(end)), None):
        return rate
    words = [] if "_per_" in name else name.replace(".", "_").split("_")
    return next((_UNITS[word] for word in reversed(words) if word in _UNITS), "value")


def _spell(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _about(setup: Setup, gate: GateState, text: str) -> Traced:
    return Traced(text, [setup.plan, *gate.events], gate.facts)


def _gate_in_words(setup: Setup, name: str, gate: GateState) -> Traced:
    kind, state = "Advisory gate" if gate.advisory else "Gate", gate.state.replace("_", " ")
    return _about(setup, gate, f"{kind} {name}, {state}: {reasons.reason(name, gate, privacy.published)}")


def failures(setup: Setup) -> Iterator[Traced]:
    """Never empty unless the candidate is qualified."""
    assessment, verdict = setup.assessment, verdicts.traced(setup.assessment)
    if assessment.verdict != "qualified":
        yield Traced(f"The candidate is not qualified: it is {assessment.verdict}.", verdict.events, verdict.facts)
    for name, gate in sorted(assessment.gates.items(), key=lambda item: item[1].advisory):
        broke = any(judgement.broke for judgement in gate.judgements)
        if broke or gate.state == "failed" or (gate.state != "passed" and not gate.advisory):
            yield _gate_in_words(setup, name, gate)
    for pruned, retracted in assessment.prunings:
        undone = f" That was retracted: {retracted.body.reason}" if retracted else ""
        yield Traced(f"Pruned: {pruned.body.reason}{undone}", [each.event for each in (pruned, retracted) if each])
    for view in assessment.views:
        if not view.run.retracted and (status := verdicts.run_status(view)) != "completed":
            yield Traced(f"Run {short(view.run.id)} is {status}.", view.run.events())
    for doubt in assessment.doubts:
        yield Traced(f"Event {short(doubt.event.id)} cannot be taken into account: {doubt.reason}.", [doubt.event])


def exclusions(setup: Setup) -> Iterator[Traced]:
    assessment, history, entry = setup.assessment, setup.history, setup.entry
    for run in assessment.retracted:
        if retraction := run.retracted:
            yield Traced(
                f"Run {short(run.id)} ({mode_in_words(run.mode)}) was retracted: {retraction.body.reason}", run.events()
            )
    for amendment in amendments(history, entry.plan.name):
        changes = "; ".join(map(_change, amendment.changes))
        events = [amendment.earlier.event, amendment.revision.event]
        yield Traced(f"Amendment {short(amendment.revision.id)} came after evidence had arrived: {changes}", events)
    for other in (*verdicts.earlier_recipes(history, entry), *verdicts.in_other_plans(history, entry)):
        if (beside := verdicts.assess(history, other)).views or beside.prunings:
            text = f"Not counted here: {other.label}, recipe {short(other.candidate.id)}, which is {beside.verdict}."
            yield Traced(text, verdicts.traced(beside).events)
    yield from differing_files(setup)
    for judgement in assessment.gates[IDENTITY].judgements:
        if not judgement.counts:
            run = judgement.view.run
            yield Traced(
                f"No value is from run {short(run.id)}: its identity did not pass.", [setup.plan, *run.events()]
            )
    for name, gate in assessment.gates.items():
        if gate.advisory and gate.state in ("missing", "not_run"):
            yield _gate_in_words(setup, name, gate)


def _change(change: Change) -> str:
    """Outside the gates, a value may be a command, an address or a prompt."""
    return "; ".join(change_words.lines([change])) if change.key[0] == "gates" else change.name
