"""Whether each drift record is of the plan's probe, and repeats its reference truly."""

from collections.abc import Iterator
from functools import lru_cache, partial

from collectors.parsers.records import drift_record
from collectors.parsers.records.drift_record import Recording
from ledger.disk.folder import LedgerFolder
from ledger.disk.spread import spread
from ledger.errors import InputError
from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.runs import FactsReplaced
from ledger.plan.comparison import same
from ledger.state.history import History
from ledger.state.run import FactsEvent, PlannedCandidate


def rederive(folder: LedgerFolder, history: History) -> tuple[list[str], list[str]]:
    erased, read = history.state.erased_objects, lru_cache(maxsize=2)(partial(_read, folder))
    stored: dict[str, list[ObjectRef]] = {}
    for ref in history.objects():
        stored.setdefault(ref.sha256, []).append(ref)

    def check(recorded: tuple[FactsEvent, PlannedCandidate]) -> tuple[list[str], list[str]]:
        (evidence, entry), problems, remarks = recorded, list[str](), list[str]()
        body, place, ref = evidence.body, evidence.event.place, evidence.body.file.object
        if ref in erased or not (record := read(ref)):  # the check of its facts answers for those
            return problems, remarks
        probe = entry.plan.drift_probes[body.role]
        cases = entry.revision.body.inputs.get(body.role, {}).get(probe.cases_file or "")
        has_its_cases = record.head.cases == (cases and cases.object.sha256) or (cases and cases.masked_lines)
        if not same(record.head.probe.terms(), probe.terms()) or not has_its_cases:
            problems.append(f"{place}: {ref} is the record of another probe than the plan's {body.role}")
        if digest := record.head.reference:
            held = set(stored.get(digest, ())) - erased
            if not (held := held - folder.unreadable(held)):
                remarks.append(f"{place}: could not be checked: its reference was redacted, or is not in this ledger")
            elif not all(_repeats(record, read(each), isinstance(body, FactsReplaced)) for each in held):
                problems.append(f"{place}: what {ref} repeats of its reference is not what {min(held, key=str)} holds")
        return problems, remarks

    found = spread(check, list(_records(history)), lambda recorded: recorded[0].body.file.object.size)
    return [line for problems, _ in found for line in problems], [line for _, remarks in found for line in remarks]


def _records(history: History) -> Iterator[tuple[FactsEvent, PlannedCandidate]]:
    for run in history.runs.values():
        for evidence in (*run.evidence.values(), *run.replacements.values()):
            entry = history.entry_in(evidence.body.plan, evidence.body.candidate) or run.entry
            if evidence.body.role in entry.plan.drift_probes:
                yield evidence, entry


def _read(folder: LedgerFolder, ref: ObjectRef) -> Recording | None:
    with folder.open_object(ref) as stream:
        try:
            return drift_record.read(stream)
        except InputError:
            return None


def _repeats(record: Recording, reference: Recording | None, is_cleaned: bool) -> bool:
    """No figure rests on a prompt's ids, so a cleaned copy may have others."""
    if not record.setups:
        return True
    if not (reference and reference.setups and reference.is_whole and reference.head.probe == record.head.probe):
        return False
    return (record.head.cases, record.setups.reference) == (reference.head.cases, reference.setups.own) and all(
        (ours.answer, ours.reference) == (theirs.answer, theirs.own) and (is_cleaned or ours.prompt == theirs.prompt)
        for ours, theirs in zip(record.prompts, reference.prompts, strict=False)
    )
