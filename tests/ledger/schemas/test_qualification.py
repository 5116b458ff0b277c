import pytest

from ledger.schemas import qualification
from tests.support.documents import ABSENT, QUALIFICATION, changed
from tests.support.traces import leaves

ROW = "/qualifications/0"
WARM = "/measured/repetitions/1"
NO_VRAM = {f"/measured{place}/peakVramGb": None for place in ("", *(f"/repetitions/{at}" for at in range(3)))}


def with_row(changes):
    return changed(QUALIFICATION, {ROW + pointer: value for pointer, value in changes.items()})


@pytest.mark.parametrize(
    ("changes", "found"),
    [
        ({}, []),
        ({"/measured/peakRamGb": 3}, ["/measured/peakRamGb"]),
        ({"/measured/peakVramGb": None}, ["/measured/peakVramGb"]),
        ({"/measured/coldMs": 801}, ["/measured/coldMs"]),
        ({"/measured/warmMs": 9}, ["/measured/warmMs"]),
        ({f"{WARM}/peakRamGb": 3.2512}, []),
        ({f"{WARM}/peakRamGb": None, "/measured/peakRamGb": None}, []),
        ({**NO_VRAM, "/measured/peakVramGb": 1}, ["/measured/peakVramGb"]),
        ({f"{WARM}/ms": 301}, ["/measured/warmMs", "/result"]),
        ({f"{WARM}/ms": 301, "/measured/warmMs": 301}, ["/result"]),
        ({f"{WARM}/ms": 301, "/measured/warmMs": 301, "/result": "fail"}, []),
        ({f"{WARM}/ok": False}, ["/result"]),
        ({f"{WARM}/ok": False, "/result": "ok"}, ["/result"]),
        ({f"{WARM}/contentAsserted": False}, ["/result"]),
        ({f"{WARM}/exitCode": 1}, [f"{WARM}/ok"]),
        ({f"{WARM}/firstAttemptFailed": True}, ["/measured/firstAttemptFailures", "/result"]),
        ({f"{WARM}/firstAttemptFailed": True, "/measured/firstAttemptFailures": 1, "/measured/allowedFailures": 1}, []),
        ({"/result": "fail"}, ["/result"]),
        ({"/result": "fail", "/detail/protocol/coverageNote": "a is rejected by the gates context"}, []),
        ({f"{WARM}/ms": "300"}, [f"{WARM}/ms"]),
        ({"/measured": ABSENT}, ["/measured"]),
        ({"/detail/thresholds/coldMs": 901}, ["/detail/thresholds"]),
        ({"/detail/cleanup": "y"}, ["/detail/cleanup"]),
        ({"/detail/setup/id": "large"}, ["/detail/setup/id"]),
        ({"/test/protocolVersion": 2}, ["/detail/protocol/version"]),
        ({"/test/frozenAt": "2026-02-01"}, ["/detail/protocol/frozenAt"]),
        ({"/test/fixture": "g"}, ["/detail/task/fixture"]),
        ({"/test/oracle/target": "true"}, ["/detail/task/oracle"]),
        ({"/detail/logs": ["b"]}, ["/logs"]),
    ],
)
def test_every_summary_is_recomputed_and_every_duplicate_compared(changes, found):
    assert [each.pointer.removeprefix(ROW) for each in qualification.check(with_row(changes))] == found


def test_no_repetition_is_no_pass():
    nothing = {f"/measured/{figure}": None for figure in QUALIFICATION["thresholds"]}
    [found] = qualification.check(with_row({**nothing, "/measured/repetitions": []}))
    assert str(found) == f'{ROW}/result: it is "pass", and it has no repetition'


def test_a_threshold_on_a_figure_that_was_not_measured_is_pointed_out():
    assert list(qualification.unchecked(QUALIFICATION)) == []
    assert qualification.check(with_row(NO_VRAM)) == []
    [note] = qualification.unchecked(with_row(NO_VRAM))
    assert note.startswith(f"{ROW}/measured/peakVramGb")


@pytest.mark.parametrize("value", [None, [], {}, [[]], -1.5, 10**400, "", True, ABSENT], ids=range(9))
def test_any_value_anywhere_gives_pointers_and_no_error(value):
    places = {"/".join(pointer.split("/")[:end]) for pointer, _ in leaves(QUALIFICATION) for end in range(2, 9)}
    for pointer in sorted(places):
        document = changed(QUALIFICATION, {pointer: value})
        said = [str(each) for each in qualification.check(document)] or qualification.unchecked(document)
        assert all(line.startswith("/") for line in said)
