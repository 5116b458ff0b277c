"""What a record keeps of a random prompt is what the server was sent."""

import json

import pytest

from collectors.live.probes import registry
from ledger.plan.draws import Drawn, Draws
from tests.collectors.live.probes.probing import probe, target
from tests.support.timed import timed_server, truth_of

LOAD = {"concurrency": [1, 2], "requests": 2, "output_tokens": 2}
DRAWS = Draws.of("0" * 64, "a run")


@pytest.mark.parametrize(
    "asked",
    [
        probe("needle", depths=[0, 1], output_reserve=32, margin=16),
        probe("boundary"),
        probe("load", **LOAD, input_tokens=40, shared_prefix=16),
        probe("load", **LOAD, input_tokens=60, api="chat"),
        probe("load", **LOAD, cases_file="own"),
    ],
    ids=["needle", "boundary", "load", "chat load", "own load"],
)
def test_the_server_gets_what_the_seed_gives_and_no_prompt_twice(asked):
    with timed_server("--keep-bodies") as url:
        records = list(registry.records(asked, target(url, draws=DRAWS, inputs={"own": b'{"prompt": "Hello"}\n'})))
        sent = [json.dumps(body) for body in truth_of(url)["bodies"]]
    kept = [Drawn.model_validate(each["drawn"]) for each in records if "drawn" in each and each.get("prompt_tokens")]
    assert len(kept) == 2
    assert len(set(sent)) == len(sent)
    for drawn in kept:
        assert drawn.is_telling and DRAWS.gives(drawn) and not DRAWS.under("another").gives(drawn)
        assert any(between.join(map(str, drawn.first)) in body for body in sent for between in ("", " ", ", "))


def test_a_draw_is_the_one_that_the_format_describes():
    """The values were worked out with `openssl dgst`."""
    assert DRAWS.under("needle").choices("0", range(1000), 3) == [94, 373, 187]
