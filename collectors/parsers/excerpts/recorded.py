"""Of our own probes' records: the attempts that failed, and the prompts that drifted."""

import json
import re
from typing import BinaryIO

from collectors.parsers.excerpts.choosing import by_cause, exhibit_of, leading
from collectors.parsers.records import drift_record
from collectors.parsers.records.drift_lines import UNITS, positions_in
from collectors.parsers.records.probe_failures import failure_in
from collectors.parsers.records.probe_record import whole_lines
from ledger.events.exhibits import Exhibit, Item, Question
from ledger.events.facts import Citation
from ledger.plan.figures import DRIFT_COUNTS, PASS_RATES
from ledger.wording import count

_NAMED_CAUSES = {"out_of_tokens": "out_of_tokens", "wrong_answers": "wrong_answer"}
_OF_THE_SCORES = ("top1_agreement", "logprob_delta", "perplexity_ratio", "kl_lower_bound", "decode_agreement")
_FIRST_PROMPT_LINE = 3


def of_probe(stream: BinaryIO, question: Question) -> Exhibit | None:
    name = question.fact.name.removeprefix(f"{question.reading.role}.")
    if name not in ("passed", "failed", "errors", "repetitions", *PASS_RATES, *_NAMED_CAUSES):
        return None
    (_, head), *attempts = ((number, json.loads(line)) for number, line in whole_lines(stream))
    failed = [
        (_word(failure.cause), Item(Citation(line=number), leading(record)))
        for number, record in attempts
        if (failure := failure_in(record))
    ]
    if name in _NAMED_CAUSES:
        failed = [each for each in failed if each[0] == _NAMED_CAUSES[name]]
    elif name == "errors":
        failed = [each for each in failed if each[0] not in _NAMED_CAUSES.values()]
    causes, items = by_cause(failed)
    summary = f"{len(failed):,} of {count(head['planned'], 'attempt')} failed{causes and f' ({causes})'}"
    if unmade := head["planned"] - len(attempts):
        summary += f", and the record ends before {unmade:,} more"
    return exhibit_of(summary, items)


def of_drift(stream: BinaryIO, question: Question) -> Exhibit | None:
    """Its lines hold the prompts' token ids, so a prompt is shown by its figures alone."""
    name, recording = question.fact.name.removeprefix(f"{question.reading.role}."), drift_record.read(stream)
    if name in DRIFT_COUNTS:
        summary = f"it ended after {len(recording.prompts):,} of {count(recording.head.probe.prompts, 'prompt')}"
        stopped = [leading(each.model_dump()) for each in filter(None, [recording.stopped])]
        return exhibit_of(summary, [Item(Citation(line=recording.lines), each) for each in stopped])
    if not name.startswith(_OF_THE_SCORES):
        return None
    ranked, differing, positions = [], 0, 0
    for line, each in enumerate(recording.prompts, _FIRST_PROMPT_LINE):
        pairs = [*zip(positions_in(each.reference or ""), positions_in(each.own), strict=True)]
        others = sum(theirs.best != ours.best for theirs, ours in pairs)
        moved = max(abs(theirs.loss - ours.loss) for theirs, ours in pairs)
        differing, positions = differing + others, positions + len(pairs)
        note = (
            f"prompt {line - _FIRST_PROMPT_LINE + 1}: the top token differs at {others:,} of "
            f"{count(len(pairs), 'position')}, and a logprob moved by {moved / UNITS:g}"
        )
        if others or moved:
            ranked.append(((others, moved) if "agreement" in name else (moved, others), line, note))
    worst = sorted(ranked, key=lambda each: each[0], reverse=True)
    summary = f"the top token differs from the reference's at {differing:,} of {count(positions, 'position')}"
    return exhibit_of(summary, [Item(Citation(line=line), None, note) for _, line, note in worst])


def _word(cause: str) -> str:
    return cause if re.fullmatch("[a-z_]{1,20}", cause) else "other"
