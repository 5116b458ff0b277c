import io
import json

import pytest

from collectors.parsers.records.probe_failures import failure_in, first_failures


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        ({"passed": True, "exit_code": 0}, None),
        ({"line": "request", "cause": "cancelled"}, None),
        ({"line": "request", "cause": "refused"}, "refused"),
        ({"passed": False}, "failed"),
        ({"passed": False, "exit_code": None}, "timeout"),
        ({"passed": False, "exit_code": -9, "oracle": False}, "exit_code"),
        ({"passed": False, "exit_code": 0, "oracle": False}, "oracle"),
        ({"passed": False, "exit_code": 0, "output_written": False}, "no_output"),
    ],
)
def test_the_cause_of_a_line(record, cause):
    assert getattr(failure_in(record), "cause", None) == cause


def test_only_the_first_of_each_cause_is_given_and_other_lines_are_passed_over():
    lines = ["false", '{"cause"', *(json.dumps({"cause": cause}) for cause in "aab")]
    found = first_failures(io.BytesIO("\n".join([*lines, ""]).encode()))
    assert [(line, failure.cause) for line, failure in found] == [(3, "a"), (5, "b")]
