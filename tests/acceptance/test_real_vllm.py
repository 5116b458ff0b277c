"""A live campaign against vLLM itself on a CPU. One candidate qualifies, and the other's cache is too small."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import jsonschema
import pytest

from tests.support.campaigns import (
    OWN,
    PUBLIC,
    audit,
    capsule_results,
    document,
    expected_states,
    own_and_public,
    own_live_plan,
    values,
)
from tests.support.capsules import unexplained_gaps
from tests.support.live import servers_of
from tests.support.shared_data import SHARED


@dataclass
class Case:
    folder: Path
    plan: Callable[[], bytes]
    tokens: int
    advisory: str
    """A probe whose answers are wrong, and the gate on it."""
    wrong_answers: int


# A block of 128 tokens takes 128 x 30 layers x 2 x 3 heads x 64 x 4 = 5,898,240 bytes, so 128 MiB hold 22.
EXAMPLE = Case(OWN / "live", own_live_plan, tokens=22 * 128, advisory="structured", wrong_answers=2)
LIVE_CPU = Case(
    PUBLIC / "live-cpu", (PUBLIC / "live-cpu/plan.toml").read_bytes, tokens=5760, advisory="arithmetic", wrong_answers=1
)


@pytest.mark.service
@pytest.mark.xdist_group("vllm")
@pytest.mark.parametrize("case", own_and_public(EXAMPLE, LIVE_CPU))
def test_the_live_cpu_campaign(workspace, vllm, case):
    expected = expected_states(case.folder)
    working, starved = expected
    plan = workspace.write(case.plan(), "plan.toml")

    workspace.run("plan", plan)
    forecasts = workspace.start("fit", "--prune", "--json")  # the hub's client reads its variables once, on import
    out, err = forecasts.communicate()
    assert forecasts.returncode == 1, err
    assert (workspace.verdict(starved), json.loads(out)["candidates"][working]["tokens"][0]) == ("pruned", case.tokens)

    candidates = workspace.run("run", plan, "--pruned", "--json", code=1).json["candidates"]
    for name, held in expected.items():
        states = {gate: candidates[name]["gates"][gate]["state"] for gate in held["gates"]}
        assert {"verdict": candidates[name]["verdict"], "gates": states} == held, workspace.run("gates", code=1).out
    assert servers_of(workspace) == []

    assert values(workspace, working, "engine.kv_cache_tokens") == [case.tokens] * 2  # the log's, and that of /metrics
    assert values(workspace, working, f"{case.advisory}.wrong_answers") == [case.wrong_answers]
    assert 1 < values(workspace, working, "host.peak_ram_gib")[0] < 4
    assert values(workspace, starved, "engine.failure")[0] == "kv_capacity"
    assert workspace.events("source.pinned")

    audit(workspace)
    release, profile, evaluation = (
        document(workspace, f"{working}/{name}") for name in ("release", "profile", "evaluation")
    )
    if SHARED.is_dir():
        schema = json.loads((SHARED / "data/documents/kingdom/schema.json").read_bytes())
        for record in (release, profile, evaluation):
            jsonschema.validate(record, schema)
    assert profile["hardware"]["visibility"] == "observed"
    assert f"Advisory gate {case.advisory}, failed" in " ".join(evaluation["evaluation"]["failures"])
    assert capsule_results(workspace, working)["runs.launched"] == "1"
    assert capsule_results(workspace, starved)["gate.started"] == "failed"
    assert document(workspace, "packet")["promoted"] is False
    [row] = document(workspace, "qualification")["qualifications"]
    assert row["result"] == "pass"
    assert [each["kind"] for each in row["measured"]["repetitions"]] == ["cold", "warm", "warm"]
    assert unexplained_gaps(profile, row) == []
    assert (profile["determinism"]["seed"], profile["resolved"]["load_format"]) == ("0", "safetensors")
    assert 269_060_552 < row["pins"]["model"]["downloadBytes"] < 275_000_000  # model.safetensors, and the tokenizer
