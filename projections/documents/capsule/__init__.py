"""A candidate's capsule: its model's release, its execution profile and its evaluation, as one KINGDOM set."""

from typing import Any

from ledger.schemas import kingdom
from ledger.state.history import History
from ledger.state.run import PlannedCandidate
from projections.documents.capsule.evaluation import evaluation
from projections.documents.capsule.field_resolver import FieldResolver
from projections.documents.capsule.profile import profile
from projections.documents.capsule.release import release
from projections.documents.capsule.setup import Setup
from projections.judge.trace import Traced, events_under, plain
from projections.projection import Projection

_RECORDS = {"release.json": release, "profile.json": profile, "evaluation.json": evaluation}


def capsule(history: History, entry: PlannedCandidate) -> Projection:
    """Each record names the digests of those before it, so it is left out with them, and still tells what it lacks."""
    setup, projection = Setup(history, entry), Projection()
    records: list[dict[str, Any]] = []
    digests: list[Traced] = []
    for path, write in _RECORDS.items():
        sheet = FieldResolver(setup.plan, f"candidates.{entry.name}")
        document = write(setup, sheet, digests)
        record = plain(document)
        absent = [earlier for earlier in projection.left_out if earlier not in projection.documents]
        reasons = sheet.lacking or [f"it names {earlier}, which is left out" for earlier in absent[:1]]
        if reasons := reasons or [f"it would not be valid: {problem}" for problem in _problems([*records, record])]:
            projection.left_out[path] = reasons
            digests.append(Traced(None))
            continue
        records.append(record)
        digests.append(Traced(kingdom.digest(record), events_under(document)))
        projection.documents[path] = document
        if gaps := sheet.gaps():
            projection.left_out[path] = gaps
    return projection


def _problems(records: list[dict[str, Any]]) -> list[kingdom.Problem]:
    """All but the last have been checked."""
    first, *later = records
    return kingdom.check(records[-1]) or ([*kingdom.set_problems(first, later[0], later[1:])] if later else [])
