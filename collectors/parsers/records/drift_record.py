"""A drift probe's record, read back into facts. Only a whole one gives a figure."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from pydantic import JsonValue, TypeAdapter

from collectors.parsers.base import Format, ParseResult
from collectors.parsers.records import drift_figures
from collectors.parsers.records.drift_lines import Head, Line, Rendering, Scored, Setup, Setups, Stopped
from collectors.parsers.records.probe_record import fingerprint_of, whole_lines
from ledger import strict_json
from ledger.errors import InputError
from ledger.events.facts import Citation, Fact
from ledger.plan.figures import CHATS_DIFFERING, DRIFT_COUNTS, REFERENCE, REFUSED
from ledger.wording import count

FACTS = (*DRIFT_COUNTS, REFERENCE, REFUSED, CHATS_DIFFERING, *drift_figures.NAMES)

_REFUSALS = {
    "tokenizer": "this server gives the same texts other token ids than the reference's did; compare task scores",
    "prompts": "the reference was asked other texts; retract the run that recorded it, and run that candidate again",
    "logprobs_mode": "this server gives logits, and the reference has logprobs; leave --logprobs-mode out",
}


@dataclass
class Recording:
    head: Head
    setups: Setups | None = None
    prompts: list[Scored] = field(default_factory=list)
    stopped: Stopped | None = None
    lines: int = 1

    @property
    def is_whole(self) -> bool:
        return len(self.prompts) == self.head.probe.prompts

    @property
    def refusal(self) -> str | None:
        if not self.setups or not self.setups.reference:
            return None
        gives_logits = self.stopped and self.stopped.cause == "logits"
        return "logprobs_mode" if gives_logits else self.setups.own.unlike(self.setups.reference)

    def add(self, line: Line) -> None:
        """Raises ValueError."""
        if self.stopped or self.is_whole or self.refusal:
            raise ValueError("the probe had ended")
        if isinstance(line, Stopped):
            self.stopped = line
        elif (line.reference is None) != (self.head.reference is None):
            raise ValueError("it and the head disagree on whether there is a reference")
        elif isinstance(line, Setups) and not self.setups:
            self.setups = line
        elif isinstance(line, Scored) and self.setups and line.length <= self.head.probe.tokens:
            self.prompts.append(line)
        else:
            raise ValueError("it is not the line that was due")
        self.lines += 1


def read(stream: BinaryIO) -> Recording:
    lines, shape = whole_lines(stream), TypeAdapter[Line](Line)
    try:
        recording = Recording(Head.model_validate(strict_json.loads(next(lines, (1, ""))[1])))
    except ValueError:
        raise InputError("line 1 is not a drift probe's head") from None
    for number, line in lines:
        try:
            recording.add(shape.validate_python(strict_json.loads(line)))
        except ValueError as error:
            why = error if type(error) is ValueError else "it is no line of a drift probe"
            raise InputError(f"line {number}: {why}") from None
    return recording


def parse(stream: BinaryIO) -> ParseResult:
    fingerprint, recording = fingerprint_of(stream), read(stream)
    planned, passed = recording.head.probe.prompts, len(recording.prompts)
    values: dict[str, JsonValue] = {"planned": planned, "passed": passed, "failed": planned - passed}
    notes, setups = [], recording.setups
    if recording.head.reference:
        values[REFERENCE] = recording.head.reference
    if refusal := recording.refusal:
        values[REFUSED] = refusal
        notes.append(f"not compared: {_REFUSALS[refusal]}")
    elif not recording.is_whole:
        why = f"{each.cause}: {each.detail}" if (each := recording.stopped) else "it was cut short"
        notes.append(f"no figure, as it ended after {passed:,} of {count(planned, 'prompt')}: {why}"[:400])
    elif setups and setups.reference:
        figures, ties = drift_figures.figures(recording.prompts)
        chats = list(_differing_chats(setups.own, setups.reference))
        values |= {**figures, CHATS_DIFFERING: len(chats)}
        notes += chats
        if ties:
            notes.append(f"a tie for the top token that the other side lacks counts as disagreement: {ties:,} of them")
    cited = {REFERENCE: Citation(line=1, pointer="/reference"), CHATS_DIFFERING: Citation(line=2)}
    whole = Citation(line=1, last_line=recording.lines)
    facts = [Fact(name=name, value=value, citations=[cited.get(name, whole)]) for name, value in values.items()]
    return ParseResult(facts, fingerprint, notes=notes)


def _differing_chats(own: Setup, reference: Setup) -> Iterator[str]:
    for name, ours in own.chats.items():
        if how := _difference(ours, reference.chats[name]):
            yield f"the fixed chat '{name}' {how}"


def _difference(ours: Rendering | None, theirs: Rendering | None) -> str | None:
    if ours == theirs:
        return None
    if not ours or not theirs:
        return f"is accepted only by {'this server' if ours else 'the reference'}"
    if ours.undated and ours.undated == theirs.undated:
        return None
    if ours.tokens == theirs.tokens:
        return "has as many prompt tokens as in the reference, but other ones"
    return f"has {count(ours.tokens, 'prompt token')}, and {theirs.tokens:,} in the reference"


FORMAT = Format("drift", 1, lambda stream, source: [parse(stream)], recognises=lambda head: False, layout="json-lines")
