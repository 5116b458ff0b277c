"""evaluation.json: an attestation of what the plan's gates made of the candidate's runs."""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Any

from ledger.plan.probes import Chat, Needle
from ledger.schemas.kingdom.attestation import Attestation
from ledger.schemas.kingdom.parts import MOST_TEXTS
from ledger.schemas.kingdom.profile import Profile
from ledger.state.run import Run
from projections.documents.capsule import findings
from projections.documents.capsule.evidence_list import EvidenceList, file_descriptor, plan_descriptor
from projections.documents.capsule.field_resolver import FieldResolver
from projections.documents.capsule.setup import Setup
from projections.documents.capsule.wording import line, sentences, timestamp
from projections.judge import verdicts
from projections.judge.trace import Traced, constant

_NO_CURRENCY = "XXX"  # ISO 4217
_LIMITS = (
    "Cost, refusals, fallbacks and safety interventions were not measured, so zero and empty mean unknown. "
    "latency_ms is the time that the finished live runs took in all.",
    "Every digest of the harness, the benchmark and the judge is that of the plan, which defines the probes and gates.",
)
_ASSERTED = (
    "A collected run is a set of files that someone brought. Nobody here saw it happen, "
    "and its times are those at which the files were recorded."
)


def evaluation(setup: Setup, sheet: FieldResolver, digests: Sequence[Traced]) -> Traced:
    runs = [view.run for view in setup.assessment.views if not view.run.retracted]
    if not runs:
        sheet.lacking.append("every run is retracted" if setup.assessment.views else "the candidate has no run")
        return Traced({})
    release_digest, profile_digest = digests
    verdict, evidence = verdicts.traced(setup.assessment), EvidenceList()
    section = _section(setup, runs, evidence)
    latest = max((*verdict.events, *profile_digest.events), key=timestamp)
    record = {
        "schema": constant(Attestation.SCHEMA),
        "kind": constant(Attestation.KIND),
        "subject": {"name": line(setup.entry.label), "kind": constant(Profile.KIND), "digest": profile_digest},
        "predicate_type": constant("evaluation"),
        "evidence_class": Traced("curator-observed", [run.started.event for run in runs]),
        "assertor": {"name": setup.plan.log, "identity": f"urn:evidence-ledger:log:{setup.plan.log}"},
        "issued_at": Traced(timestamp(latest), [latest]),
        "evaluation": {"release_digest": release_digest, "execution_profile_digest": profile_digest, **section},
        "evidence": evidence.items,
        "non_claims": constant(list(Attestation.NON_CLAIMS)),
    }
    return Traced(record, [setup.plan])


def _section(setup: Setup, runs: Sequence[Run], evidence: EvidenceList) -> dict[str, Any]:
    plan, verdict = plan_descriptor(setup.entry.revision), verdicts.traced(setup.assessment)
    starts, events = [run.started.event for run in runs], [event for run in runs for event in run.events()]
    first, last = min(events, key=timestamp), max(events, key=timestamp)
    tools = sorted({run.started.body.tool for run in runs if run.started.body.tool})
    results, unlisted_results = findings.results(setup)
    artifacts, unlisted_files = _artifacts(setup, runs, evidence)
    asserted = [run.started.event for run in runs if run.mode == "asserted"]
    limits = [*([Traced(_ASSERTED, asserted)] if asserted else []), *(Traced(text, [setup.plan]) for text in _LIMITS)]
    return {
        "started_at": Traced(timestamp(first), [first]),
        "finished_at": Traced(timestamp(last), [last]),
        "harness": {
            "name": "evidence-ledger",
            "revision": Traced(line(", ".join(tools)), starts) if tools else plan["digest"],
            **dict.fromkeys(("digest", "system_prompt", "tool_set", "context_policy"), plan["digest"]),
        },
        "benchmark": {
            "name": line(f"The gates of the plan {setup.entry.plan.name}"),
            "revision": plan["digest"],
            "subset": line(f"the candidate {setup.entry.name}"),
            **dict.fromkeys(("dataset", "preprocessing", "scoring"), plan),
        },
        "judge": {"kind": "rules", "model": "none", "revision": plan["digest"], "configuration": plan["digest"]},
        "sampling": Traced(_sampling(runs), [setup.plan, *starts]),
        "aggregation": Traced(
            f"{verdict.value}: each gate is judged in each run that was not retracted, and a failure always counts",
            verdict.events,
        ),
        "results": results,
        "artifacts": artifacts,
        "exclusions": Traced(
            sentences([*limits, *unlisted_results, *unlisted_files, *findings.exclusions(setup)]), verdict.events
        ),
        "refusals": [],
        "fallbacks": [],
        "safety_interventions": [],
        "failures": Traced(sentences(list(findings.failures(setup))), verdict.events),
        "cost": {"currency": _NO_CURRENCY, "amount_micros": 0, "latency_ms": Traced(sum(map(_ms, runs)), events)},
        "evidence_refs": [artifact.value["evidence_ref"] for artifact in artifacts],
    }


def _artifacts(setup: Setup, runs: Sequence[Run], evidence: EvidenceList) -> tuple[list[Traced], list[Traced]]:
    """The plan and the files of the newest runs, and a sentence about any that there is no room for."""
    revision = setup.entry.revision
    files = [each for run in runs for _, each in sorted(run.evidence.items())]
    unlisted, listed = files[: 1 - MOST_TEXTS], files[1 - MOST_TEXTS :]
    described = [
        (evidence.plan(revision), "plan", plan_descriptor(revision)),
        *((evidence.file(each), "evaluation-results", file_descriptor(each)) for each in listed),
    ]
    artifacts = [
        Traced({"name": ref, "role": role, "descriptor": content, "evidence_ref": ref}, ref.events)
        for ref, role, content in described
    ]
    more = Traced(f"{len(unlisted)} older files are listed in gates.json alone.", [each.event for each in unlisted])
    return artifacts, [more] if unlisted else []


def _sampling(runs: Sequence[Run]) -> dict[str, Any]:
    """Only a live run's requests are known, and only as far as the probes of its own plan set them."""
    is_live = all(run.mode != "asserted" for run in runs)
    asking = [each for run in runs for each in run.entry.plan.probes.values() if isinstance(each, Chat | Needle)]

    def setting(key: str) -> str:
        values = {str(probe.request.get(key, "left to the server")) for probe in asking}
        return line("; ".join(sorted(values))) if is_live and values else "unknown"

    return {
        "strategy": "as the chat and needle probes request it" if is_live and asking else "unknown",
        **{key: setting(key) for key in ("temperature", "top_p", "seed", "reasoning_effort")},
        "runs": len(runs),
    }


def _ms(run: Run) -> int:
    if run.mode == "asserted" or not run.finished:
        return 0
    start, end = (datetime.fromisoformat(each.event.time) for each in (run.started, run.finished))
    return max(0, (end - start) // timedelta(milliseconds=1))
