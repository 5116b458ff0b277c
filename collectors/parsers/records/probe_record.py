"""A probe's record, read back into facts: JSON Lines with a head and then one line for each attempt."""

import hashlib
from collections.abc import Iterator, Sequence
from typing import BinaryIO, TypeVar

from collectors import text
from collectors.parsers.base import Format, ParseResult
from collectors.parsers.records.probe_figures import BY_KIND, AbsentError, Attempt, RecordHead, RecordLine, Tally
from ledger import limits, strict_json
from ledger.errors import InputError
from ledger.events.facts import Citation, Fact
from ledger.plan.sources import Source

R = TypeVar("R", bound=RecordLine)


def parse(stream: BinaryIO, source: Source) -> list[ParseResult]:
    fingerprint, tally = fingerprint_of(stream), _tally(stream)
    facts, notes = [], list(_failures(tally))
    for name, figure_of in BY_KIND[tally.head.kind].items():
        try:
            figure = figure_of(tally)
        except AbsentError as reason:
            notes.append(f"{name} is absent: {reason}")
        else:
            facts.append(Fact(name=name, value=figure.value, citations=_cite(figure.grounds)))
    return [ParseResult(facts, fingerprint, notes=notes)]


def fingerprint_of(stream: BinaryIO) -> str:
    fingerprint = hashlib.sha256()
    while piece := stream.read(limits.MIB):
        fingerprint.update(piece)
    stream.seek(0)
    return fingerprint.hexdigest()


def whole_lines(stream: BinaryIO) -> Iterator[tuple[int, str]]:
    """A last line without its end was being written when the run stopped."""
    return ((number, line) for number, line in text.lines(stream) if line.endswith("\n"))


def _tally(stream: BinaryIO) -> Tally:
    lines = whole_lines(stream)
    head = _row(RecordHead, *next(lines, (1, "")))
    if head.kind not in BY_KIND:
        raise InputError("line 1: the probe is of an unknown kind")
    made: dict[int, Attempt] = {}
    for number, line in lines:
        if len(made) == head.planned:
            raise InputError(f"line {number}: there are more attempts than the {head.planned} planned")
        made[number] = _row(Attempt, number, line)
    return Tally(head, made)


def _row(shape: type[R], number: int, line: str) -> R:
    try:
        value = strict_json.loads(line)
        strict_json.dumps(value)  # it refuses what an event could not hold
        return shape.model_validate(value)
    except ValueError:
        raise InputError(f"line {number} is not a probe's {'head' if shape is RecordHead else 'attempt'}") from None


def _failures(tally: Tally) -> Iterator[str]:
    """The first failed attempt of each cause, so that the reason is at hand without opening the record."""
    first = {each.cause: (line, each) for line, each in reversed(list(tally.made.items())) if each.cause}
    for line, each in sorted(first.values(), key=lambda pair: pair[0])[:20]:
        yield f"line {line}: {each.cause}: {getattr(each, 'detail', 'no detail')}"[:300]


def _cite(grounds: Sequence[tuple[int, str]]) -> list[Citation]:
    if len(grounds) > limits.CITATIONS_PER_FACT:
        return [Citation(line=min(grounds)[0], last_line=max(grounds)[0])]
    return [Citation(line=line, pointer=pointer or None) for line, pointer in grounds]


FORMAT = Format("probe", 2, parse, recognises=lambda head: False, layout="json-lines")
