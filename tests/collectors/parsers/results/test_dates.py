"""The date that a result bears."""

import io
import json

import pytest

from collectors.parsers import formats
from ledger.plan.sources import Source
from tests.support import load_tools

NINE_O_CLOCK = 1_772_355_600


@pytest.mark.parametrize(
    ("format", "result", "expected"),
    [
        ("aiperf", load_tools.aiperf() | {"end_time": "2026-03-01T09:00:00.730640"}, "2026-03-01T09:00:00"),
        ("aiperf", load_tools.aiperf() | {"end_time": "2026-03-01"}, None),
        ("aiperf", load_tools.aiperf() | {"end_time": "0001-01-01T00:00:00+14:00"}, None),
        (
            "guidellm",
            load_tools.report(
                load_tools.guidellm_level(concurrency=4) | {"end_time": NINE_O_CLOCK + 0.5},
                load_tools.guidellm_level(concurrency=8) | {"end_time": NINE_O_CLOCK - 60},
            ),
            "2026-03-01T09:00:00Z",
        ),
    ],
)
def test_it_is_the_latest_that_can_be_read_to_the_second(format, result, expected):
    [reading] = formats.read(io.BytesIO(json.dumps(result).encode()), Source(format=format), None, "bench")
    dates = [fact.value for fact in reading.facts if fact.name.endswith("last_time")]
    assert dates == ([expected] if expected else [])
