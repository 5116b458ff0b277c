"""A file's facts, with no ledger."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from collectors.ingest import intake
from collectors.parsers import formats
from collectors.parsers.base import ParseResult
from evidence_ledger.base.output import Outcome, Output, failed_if
from evidence_ledger.base.parts import Place
from ledger import limits
from ledger.errors import InputError
from ledger.plan.benchmarks import BENCHMARKS
from ledger.plan.sources import Source


class ParsedFact(Place):
    """A value, and the first place that it was read from."""

    line: int | None
    value: JsonValue


class ParsedStart(Output):
    line: int
    facts: dict[str, ParsedFact]


class ParseOutput(Output):
    """`evidence parse --json`. Of several starts in a log, or results in a file, `facts` are those of the last."""

    format: str
    startups: int
    facts: dict[str, ParsedFact]
    starts: list[ParsedStart]
    results: list[ParsedStart]
    notes: list[str]
    discrepancies: list[str]

    @property
    def outcome(self) -> Outcome:
        return failed_if(self.discrepancies)


def parse(file: Path, named: str | None, columns: Sequence[str], **options: Any) -> ParseOutput:
    """The format is the `named` one, else that of a GPU file if there are `columns`, else what the file looks like."""
    if columns and not named:
        named = "nvidia-smi"
    format = formats.FORMATS[named] if named else intake.format_of(file)
    with intake.as_stored(file, format.most_bytes if format else limits.TEXT_BYTES) as stream:
        format = format or formats.recognise(stream)
        if format is None:
            advice = f"give --format, one of {', '.join(sorted(formats.FORMATS))}"
            raise InputError(formats.not_recognised(stream, intake.spoken(file), advice))
        source = Source(format=format.name, columns=list(columns), **options)
        formats.check_options(source)
        readings = formats.read(stream, source, None, intake.spoken(file))
    last, starts = readings[-1], readings if format.role == "log" else []
    results, notes = readings if format.name in BENCHMARKS else [], [*last.notes]
    if len(results) > 1:
        notes.insert(0, f"the file has {len(results):,} results, and this is the last; collect records each as a run")
    earlier = [f"line {each.first_line}: {said}" for each in results[:-1] for said in each.discrepancies]
    return ParseOutput(
        format=format.name,
        startups=len(starts),
        facts=_facts(last),
        starts=[ParsedStart(line=start.first_line, facts=_facts(start)) for start in starts],
        results=[ParsedStart(line=result.first_line, facts=_facts(result)) for result in results],
        notes=notes,
        discrepancies=[*earlier, *last.discrepancies],
    )


def _facts(reading: ParseResult) -> dict[str, ParsedFact]:
    return {
        fact.name: ParsedFact(value=fact.value, **{"line": None, **fact.citations[0].stored()})
        for fact in reading.facts
    }
