from pathlib import Path

import pytest

from collectors.ingest.plan_file import PlanFile
from collectors.live.runs.environment import api_key, secrets
from ledger.plan.plan import Candidate, Gate, Plan


def script(text):
    return Candidate(model="m", image="i", entrypoint=["sh", "-c"], command=[text], env={"VLLM_API_KEY": "inherited"})


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ("client --api-key other & vllm serve --api-key own#1; true", "own#1"),
        ("vllm serve --api-key $FIRST second -tp 2", "second"),
        ("vllm serve & client --api-key other", "inherited"),
        ("vllm serve --api-key $VLLM_API_KEY --hf-token for-the-hub", "inherited"),
    ],
)
def test_the_server_is_sent_no_key_but_its_own(text, key):
    assert api_key(script(text)) == key


def test_every_programs_credentials_are_masked():
    candidate = script("client --api-key 'other key'& vllm serve --api-key own; upload --hf-token third")
    both = {"a": candidate, "b": script("vllm serve --api-key neighbours")}
    plan = Plan(name="p", candidates=both, gates={"g": Gate(require=["engine.outcome == 'ready'"])})
    loaded = PlanFile(Path("plan.toml"), plan, b"", [], plan, {}, {})
    from_a_file = candidate.changed(env={"HF_TOKEN": "in-an-env-file"})
    assert {"other key", "own", "third", "neighbours", "in-an-env-file"} <= set(secrets(loaded, from_a_file))
