"""Whether the server at a URL, or in a log, is the one that qualified. Nothing is recorded."""

import io
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal

from pydantic import JsonValue

from collectors import text
from collectors.ingest import intake
from collectors.ingest.observation import Observation, observe
from collectors.parsers import formats
from collectors.parsers.logs.arguments import settings
from collectors.parsers.logs.lines import records
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.output import Outcome, Output
from evidence_ledger.judge.gates import look_up
from ledger.errors import InputError
from ledger.events.bodies.base import File, ObjectRef
from ledger.events.bodies.runs import FactsObserved
from ledger.events.unread_arguments import UNREAD_ARGUMENTS
from ledger.plan.sources import Scope
from ledger.state.run import PlannedCandidate, Run
from ledger.wording import count, first_few
from projections.check.comparison import Comparison, compare
from projections.check.sides import NO_ID, Row, State
from projections.check.twins import twins
from projections.judge.verdicts import Verdict, assess

_NOT_STORED = File(name="", object=ObjectRef(blake3=NO_ID, sha256=NO_ID, size=0))
_NAMES_IN_A_HEADLINE, _TWINS_IN_A_HEADLINE = 6, 3
_ARGUMENTS = re.compile(r"args: (?:\{|Namespace\()")

Result = Literal["same", "different", "inconclusive"]


class ComparedFact(Output):
    """A value is null where that side does not show it, or was not given it."""

    qualified: JsonValue
    present: JsonValue
    note: str | None


class CheckOutput(Output):
    """`evidence check --json`. The result is `same` only for a qualified candidate, with no difference and no doubt."""

    candidate: str
    verdict: Verdict
    result: Result
    headline: str
    same: dict[str, ComparedFact]
    different: dict[str, ComparedFact]
    not_seen: dict[str, ComparedFact]
    doubts: list[str]
    runs: list[str]
    notes: list[str]

    @property
    def outcome(self) -> Outcome:
        if self.result == "different" or self.verdict == "rejected":
            return "failed"
        return "holds" if self.result == "same" else "inconclusive"


@dataclass
class _Seen:
    observations: list[Observation] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    other_engine: str | None = None
    printed: dict[str, Mapping[str, str]] = field(default_factory=dict)
    """By run, the arguments in its log."""
    twins: list[str] = field(default_factory=list)


def check(ledger: Handle, label: str, url: str | None, log: Path | None, api_key_env: str | None) -> CheckOutput:
    """With neither `url` nor `log`, the candidate's own URL is asked."""
    history, _, known = look_up(ledger, [label], whole_if=lambda _: True)
    entry = history.entry(label)
    assessment = assess(history, entry, ledger.folder.unreadable(history.objects()))
    variable = api_key_env or entry.candidate.api_key_env
    if url is None and log is None:
        if not (url := entry.candidate.url):
            raise InputError(f"{entry.name} has no url of its own: give --url, --log or both")
        if ledger.path.is_file():  # whoever made a bundle must not choose both the variable and where it is sent
            variable = api_key_env
    key = _key_in(variable, is_required=api_key_env is not None)

    seen = _Seen(notes=[*history.state.notes, *known.warnings])
    if log is not None:
        _read_log(seen, entry, log, key)
    if url is not None:
        _ask(seen, entry, url, key, variable)
    readings = [each.body(NO_ID) for each in seen.observations]
    compared = partial(compare, readings=readings, printed=partial(_printed, ledger, seen))
    if seen.other_engine:
        found = Comparison({"engine": Row("different", entry.candidate.engine, seen.other_engine)}, [], [])
    else:
        found = compared(assessment)
    output = _output(entry, assessment.verdict, found, seen, has_log=log is not None)
    if output.result != "same":
        return output
    alike = [*twins(history, assessment, compared, has_log=log is not None)]
    seen.twins = [twin.words for twin in alike]
    if doubtful := [twin.words for twin in alike if twin.is_a_doubt]:
        seen.doubts.append(
            f"nothing that the server shows tells it apart from {first_few(doubtful, _TWINS_IN_A_HEADLINE)}"
        )
    return _output(entry, assessment.verdict, found, seen, has_log=log is not None)


def _printed(ledger: Handle, seen: _Seen, run: Run) -> Mapping[str, str]:
    if run.id not in seen.printed:
        log = run.evidence["log"].body
        with ledger.folder.open_object(log.file.object) as stream:
            seen.printed[run.id] = _printed_in(stream, log)
    return seen.printed[run.id]


def _printed_in(stream: BinaryIO, log: FactsObserved) -> dict[str, str]:
    """Of vLLM's list, if some of it has no plain value."""
    fact = log.by_name.get(UNREAD_ARGUMENTS)
    if not (fact and fact.value):
        return {}
    stream.seek(0)
    line = next((line for number, line in records(text.lines(stream)) if number == fact.citations[0].line), "")
    opening = _ARGUMENTS.search(line)
    return {name: value for name, value in settings(line[opening.end() :]) if value} if opening else {}


def _key_in(variable: str | None, *, is_required: bool) -> str | None:
    """No message repeats the option's value, which may be the key itself."""
    key = os.environ.get(variable or "", "").strip()
    if is_required and not key:
        raise InputError("--api-key-env: no environment variable of that name is set; give a name, and not the key")
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"the key in {variable} has a line break or a character that is not ASCII")
    return key or None


def _observed(entry: PlannedCandidate, role: str, stream: BinaryIO, name: str) -> list[Observation]:
    return observe(entry, "attached", role, _NOT_STORED, Scope(), stream, name)


def _read_log(seen: _Seen, entry: PlannedCandidate, log: Path, key: str | None) -> None:
    with tempfile.TemporaryFile() as stream:
        stream.writelines(intake.masked(log, [], known=[key] if key else []))
        if not stream.tell():
            raise InputError(f"{log} is empty: save both the server's standard output and its standard error")
        try:
            starts = _observed(entry, "log", stream, str(log))
        except InputError:
            other = formats.recognise(stream)
            if not other or other.role != "log" or other.name == entry.candidate.engine:
                raise
            seen.other_engine = other.name
            return
        seen.printed[NO_ID] = _printed_in(stream, starts[-1].body(NO_ID))
    last = starts[-1].reading
    seen.observations.append(starts[-1])
    if len(starts) > 1:
        seen.notes.append(f"the log has {len(starts):,} starts, and the last counts, from line {last.first_line:,}")
    seen.notes += last.notes


def _ask(seen: _Seen, entry: PlannedCandidate, url: str, key: str | None, variable: str | None) -> None:
    from collectors.live.runs.inspection import KeyRefusedError, inspect

    try:
        record, doubts, notes = inspect(url, key, entry.candidate.model)
    except KeyRefusedError as error:
        if key:
            raise InputError(f"{error} to the key in {variable}: check that key") from None
        advice = f"set {variable} to its key" if variable else "give --api-key-env NAME, the variable that has its key"
        raise InputError(f"{error}: {advice}") from None
    seen.observations += _observed(entry, "server", io.BytesIO(record.model_dump_json().encode()), "the answers")
    seen.doubts += doubts
    seen.notes += notes


def _output(entry: PlannedCandidate, verdict: Verdict, found: Comparison, seen: _Seen, has_log: bool) -> CheckOutput:
    def facts(state: State) -> dict[str, ComparedFact]:
        rows = ((name, row) for name, row in found.rows.items() if row.state == state)
        return {name: ComparedFact(qualified=row.qualified, present=row.present, note=row.note) for name, row in rows}

    doubts = [f"it is {verdict}, so no server is the one that qualified"] * (verdict != "qualified")
    doubts += [*seen.doubts, *found.doubts]
    different = facts("different")
    result: Result = "different" if different else "inconclusive" if doubts else "same"
    if different:
        headline = f"not the same, with {count(len(different), 'difference')}: {_names([*different])}"
        headline += f"; the candidate is {verdict}" * (verdict != "qualified")
    elif doubts:
        headline = f"not known to be the same: {doubts[0]}"
    else:
        headline = f"the same as what qualified, in the {len(facts('same'))} facts that were compared"
    declared = [name for name, row in found.rows.items() if row.state == "not_seen" and row.declared]
    if declared and result == "same":
        headline += f"; of its recipe, not seen: {_names(declared)}"
    if seen.twins and result == "same":
        headline += f"; it could also be {first_few(seen.twins, _TWINS_IN_A_HEADLINE)}"
    if not (has_log or different) and verdict == "qualified" and (declared or doubts):
        headline += "; add --log FILE to compare more"
    return CheckOutput(
        candidate=entry.label,
        verdict=verdict,
        result=result,
        headline=headline,
        same=facts("same"),
        different=different,
        not_seen=facts("not_seen"),
        doubts=doubts,
        runs=[*found.runs],
        notes=seen.notes,
    )


def _names(facts: Sequence[str]) -> str:
    return first_few(facts, _NAMES_IN_A_HEADLINE)
