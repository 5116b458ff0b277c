"""What a target is: its hardware, its engine and its whole recipe."""

from ledger.plan.hub_names import hub_identity
from ledger.plan.plan import Candidate
from ledger.state.history import History
from projections import privacy
from projections.documents.capsule.field_resolver import FieldResolver, SourcedValue
from projections.documents.capsule.hardware import hardware, ran_on_the_cpu
from projections.documents.capsule.setup import Setup
from projections.documents.recipe import recipe_settings, recipe_text
from projections.judge.trace import Traced
from projections.judge.verdicts import Assessment


def described(history: History, assessment: Assessment) -> dict[str, object]:
    candidate, setup = assessment.entry.candidate, Setup(history, assessment.entry)
    details, sampled = _hardware_in_a_profile(setup), None
    if not ran_on_the_cpu(setup):
        details, sampled = details | _gpu_memory(setup), _observed(assessment, "gpu.model")
    declared = " ".join(filter(None, [candidate.engine, candidate.engine_version, "(declared)"]))
    return {
        "hardware": sampled or _accelerator(candidate, details.get("accelerator")),
        "hardware_details": {
            name: Traced({"value": each.value, "basis": each.basis}, each.events, each.facts)
            for name, each in sorted(details.items())
        },
        "runtime": _observed(assessment, "engine.version", f"{candidate.engine} ") or declared,
        "configuration": f"{model_of(candidate)}, {recipe_text(candidate)}",
        "settings": recipe_settings(candidate),
    }


def model_of(candidate: Candidate) -> str:
    """A local path is not published."""
    name, cached = hub_identity(candidate.model)
    return "@".join(filter(None, [name, cached or candidate.revision])) if name else privacy.WITHHELD


def _hardware_in_a_profile(setup: Setup) -> dict[str, SourcedValue]:
    sheet = FieldResolver(setup.plan, f"candidates.{setup.entry.name}")
    hardware(setup, sheet)
    return sheet.filled["observed"] | sheet.filled["declared"]


def _gpu_memory(setup: Setup) -> dict[str, SourcedValue]:
    sizes = {"accelerator_memory_mib": "gpu.total_mib.min", "accelerator_memory_gib": "engine.gpu_memory_gib"}
    return {name: size for name, fact in sizes.items() if (size := setup.observed(fact)) and size.basis == "observed"}


def _accelerator(candidate: Candidate, known: SourcedValue | None) -> Traced | str | None:
    if known and known.basis == "observed":
        return known
    name = candidate.hardware.gpu or (known and known.value)
    return f"{name} (declared)" if name else None


def _observed(assessment: Assessment, name: str, prefix: str = "") -> Traced | None:
    """Every value that the runs which count give. Where there are two, the identity gate has failed."""
    facts = [seen for view in assessment.views if not view.run.retracted and (seen := view.fact(name))]
    values = dict.fromkeys(str(privacy.published(seen)) for seen in facts)
    return Traced(prefix + " and ".join(values), [assessment.entry.revision.event], facts) if facts else None
