"""Why a line of a probe's record is a failure, for a person. No fact and no document rests on this."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from collectors.parsers.records.probe_record import whole_lines

MOST_CAUSES = 20
_MOST_CHARACTERS = 1000


class Failure(NamedTuple):
    cause: str
    detail: str
    error: str
    """The end of a program's error output, or of the server's message where the probe keeps text."""


def failure_in(record: Mapping[str, object]) -> Failure | None:
    """A request that we cancelled ourselves is none."""
    if (record.get("passed") is not False and not record.get("cause")) or record.get("cause") == "cancelled":
        return None
    if record.get("cause") or "exit_code" not in record:
        cause, detail = record.get("cause") or "failed", record.get("detail", "no detail")
    elif record["exit_code"] is None:
        cause, detail = "timeout", "the command did not end within timeout_s"
    elif record["exit_code"]:
        cause, detail = "exit_code", f"the command exited with {record['exit_code']}"
    elif record.get("output_written") is False:
        cause, detail = "no_output", "the command left no one file that fits `output`"
    else:
        cause, detail = "oracle", "the oracle did not accept the work"
    error = str(record.get("stderr_tail") or record.get("error") or "")
    return Failure(str(cause)[:_MOST_CHARACTERS], str(detail)[:_MOST_CHARACTERS], error[-_MOST_CHARACTERS:])


def first_failures(stream: BinaryIO) -> Iterator[tuple[int, Failure]]:
    """The first of each cause, with its line."""
    causes: set[str] = set()
    for number, line in whole_lines(stream):
        with suppress(ValueError, RecursionError):
            record = json.loads(line) if '"cause"' in line or "false" in line else None
            if isinstance(record, dict) and (failure := failure_in(record)) and failure.cause not in causes:
                causes.add(failure.cause)
                yield number, failure
        if len(causes) == MOST_CAUSES:
            return
