"""The setup qualification, schema 2: whether each row's summary follows from its repetitions and thresholds."""

import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from ledger.events.bodies.documents import Discrepancy
from ledger.plan.comparison import same
from ledger.schemas.shapes import Open, misshapen

SCHEMA = 2

_Amount = Annotated[float, Field(ge=0)] | None
_Count = Annotated[int, Field(ge=0)]

# Each figure is the greatest of one key, over the repetitions of one kind or over all.
_FIGURES = {
    "peakRamGb": ("peakRamGb", None),
    "peakVramGb": ("peakVramGb", None),
    "coldMs": ("ms", "cold"),
    "warmMs": ("ms", "warm"),
}
# What a row's detail repeats, of the document and of the row.
_SAME_AS_THE_DOCUMENT = {"thresholds": "thresholds", "cleanup": "cleanup", "setup/id": "setup/id"}
_SAME_AS_THE_ROW = {
    "protocol/version": "test/protocolVersion",
    "protocol/frozenAt": "test/frozenAt",
    "task/fixture": "test/fixture",
    "task/oracle": "test/oracle",
}
_REJECTED_BY_A_GATE = re.compile(r"\S+ is rejected by the gates ")
_ABSENT: Any = object()


class _Figures(Open):
    peakRamGb: _Amount = None
    peakVramGb: _Amount = None
    coldMs: _Amount = None
    warmMs: _Amount = None


class _Repetition(Open):
    kind: Literal["cold", "warm"]
    ms: _Amount
    exitCode: int | None = None
    ok: bool
    contentAsserted: bool
    firstAttemptFailed: bool
    peakRamGb: _Amount = None
    peakVramGb: _Amount = None


class _Measured(_Figures):
    repetitions: list[_Repetition]
    firstAttemptFailures: _Count
    allowedFailures: _Count


class _Detail(Open):
    thresholds: _Figures | None = None
    logs: list[str] | None = None


class _Row(Open):
    result: str
    measured: _Measured
    detail: _Detail | None = None


class _Document(Open):
    qualifications: list[_Row]
    thresholds: _Figures
    logs: list[str] | None = None


def is_qualification(document: dict[str, Any]) -> bool:
    return same(document.get("schema"), SCHEMA) and "qualifications" in document


def check(document: dict[str, Any]) -> list[Discrepancy]:
    try:
        _Document.model_validate(document)
    except ValidationError as error:
        return misshapen(error)
    found = []
    for at, row in enumerate(document["qualifications"]):
        problems = (*_summary(row["measured"]), *_result(row, _thresholds(document, row)), *_repeats(document, row))
        found += [Discrepancy(pointer=f"/qualifications/{at}/{path}", message=message) for path, message in problems]
    return [*found, *_logs(document)]


def unchecked(document: dict[str, Any]) -> Iterator[str]:
    """What the figures can neither bear out nor contradict, in a document in which `check` finds nothing."""
    for at, row in enumerate(document["qualifications"]):
        place, thresholds, result = f"/qualifications/{at}", _thresholds(document, row), row["result"]
        if result not in ("pass", "fail"):
            yield f"{place}/result: {json.dumps(result)} is neither pass nor fail"
        elif result == "fail" and not any(_failures(row["measured"], thresholds)):
            yield f"{place}/result: it fails for a gate outside its own figures, as its coverageNote says"
        for figure in _FIGURES:
            if result == "pass" and thresholds.get(figure) is not None and row["measured"].get(figure) is None:
                yield f"{place}/measured/{figure}: it has a threshold, and was not measured"


def _at(node: Any, path: str) -> Any:
    for key in path.split("/"):
        node = node.get(key, _ABSENT) if isinstance(node, dict) else _ABSENT
    return node


def _thresholds(document: dict[str, Any], row: dict[str, Any]) -> dict[str, Any]:
    own = _at(row, "detail/thresholds")
    return {**document["thresholds"], **(own if isinstance(own, dict) else {})}


def _values(measured: dict[str, Any], figure: str) -> list[Any]:
    key, kind = _FIGURES[figure]
    return [each.get(key) for each in measured["repetitions"] if kind in (None, each["kind"])]


def _greatest(values: list[Any]) -> Any:
    return max((value for value in values if value is not None), default=None)


def _summary(measured: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for figure in _FIGURES:
        stated, values = measured.get(figure), _values(measured, figure)
        greatest = _greatest(values)
        # Where a repetition lacks the figure, the greatest is unknown, and null says so.
        agreeing = [greatest, greatest and round(greatest, 2), *([None] if None in values else [])]
        if stated not in agreeing:
            given = "do not have it" if greatest is None else f"give {greatest}"
            yield f"measured/{figure}", f"it is {json.dumps(stated)}, and the repetitions {given}"
    stated, failures = measured["firstAttemptFailures"], _first_attempt_failures(measured)
    if stated != failures:
        yield "measured/firstAttemptFailures", f"it is {stated}, and the repetitions give {failures}"
    for at, repetition in enumerate(measured["repetitions"]):
        if repetition["ok"] and repetition.get("exitCode"):
            yield f"measured/repetitions/{at}/ok", f"it is true, and the exit code is {repetition['exitCode']}"


def _first_attempt_failures(measured: dict[str, Any]) -> int:
    return sum(each["firstAttemptFailed"] for each in measured["repetitions"])


def _failures(measured: dict[str, Any], thresholds: dict[str, Any]) -> Iterator[str]:
    """Why the row cannot pass. The repetitions decide, whatever the summary says."""
    if not measured["repetitions"]:
        yield "it has no repetition"
    for at, repetition in enumerate(measured["repetitions"]):
        yield from (f"repetitions/{at}/{key} is false" for key in ("ok", "contentAsserted") if not repetition[key])
    if (failures := _first_attempt_failures(measured)) > measured["allowedFailures"]:
        yield f"the first attempt failed in {failures}, where {measured['allowedFailures']} may"
    for figure in _FIGURES:
        greatest, most = _greatest(_values(measured, figure)), thresholds.get(figure)
        if greatest is not None and most is not None and greatest > most:
            yield f"{figure} is {greatest}, above the threshold of {most}"


def _result(row: dict[str, Any], thresholds: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Any word but `fail` may be read as a pass, so a row that failed must say `fail`."""
    failure, stated = next(_failures(row["measured"], thresholds), None), row["result"]
    if failure and not stated.lower().startswith("fail"):
        yield "result", f"it is {json.dumps(stated)}, and {failure}"
    if (
        not failure
        and stated == "fail"
        and not _REJECTED_BY_A_GATE.match(str(_at(row, "detail/protocol/coverageNote")))
    ):
        yield "result", 'it is "fail", and every repetition passed within the thresholds'


def _repeats(document: dict[str, Any], row: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for whole, whose, pairs in ((document, "document", _SAME_AS_THE_DOCUMENT), (row, "row", _SAME_AS_THE_ROW)):
        for path, original in pairs.items():
            here, there = _at(row, f"detail/{path}"), _at(whole, original)
            if _ABSENT not in (here, there) and not same(here, there):
                yield f"detail/{path}", f"it differs from the {whose}'s {original}"


def _logs(document: dict[str, Any]) -> Iterator[Discrepancy]:
    of_rows = [_at(row, "detail/logs") for row in document["qualifications"]]
    listed = document.get("logs")
    comparable = of_rows and all(isinstance(logs, list) for logs in (listed, *of_rows))
    if comparable and set(document["logs"]) != {log for logs in of_rows for log in logs}:
        yield Discrepancy(pointer="/logs", message="they are not the logs that the rows' details list")
