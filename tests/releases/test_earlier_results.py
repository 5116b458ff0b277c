"""Results that an earlier release qualified and should not have."""

import json

import pytest

from tests.support.live import live_plan
from tests.support.releases import COMMITS, EarlierRelease
from tests.support.shared_data import FIXTURES
from tests.support.workspace import REVISION, STARTED, Workspace, good_log

pytestmark = pytest.mark.service

SUMMARY = {
    key: value
    for key, value in json.loads((FIXTURES / "bench.json").read_bytes()).items()
    if not isinstance(value, list)
}
GATE = STARTED + '[gates.fast]\nrequire = ["result.p99_ttft_ms <= 5000"]\n[sources.result]\n'
ROWS = 'format = "json"\nfacts.p99_ttft_ms = { path = "$[*].ms", take = "p99" }'


def qualified_earlier(folder, source, result):
    earlier = EarlierRelease(folder, COMMITS[0])
    earlier.run("init")
    earlier.plan(GATE + source)
    earlier.collect(log=good_log(), result=result)
    assert earlier.verdict() == "qualified"
    return Workspace(folder)


@pytest.mark.parametrize(
    ("source", "result"),
    [
        ('format = "vllm-bench"', SUMMARY | {"num_prompts": 1000, "failed": 992}),
        (ROWS, [{"ms": 5}, {"error": "reset"}]),
    ],
)
def test_stored_facts_that_show_failures_pass_nothing_and_the_rule_is_named(tmp_path, source, result):
    workspace = qualified_earlier(tmp_path, source, result)
    assert workspace.verdict() == "incomplete"
    assert "unless a gate limits failed requests" in workspace.run("gates", code=3).out
    workspace.run("verify", "--deep")


def test_failures_that_only_the_present_parser_sees_ask_for_a_reparse(tmp_path):
    workspace = qualified_earlier(tmp_path, ROWS, [{"ms": 5}, {"ms": 1, "status": 503}])
    assert "reparse" in workspace.run("verify", "--deep", code=3).out
    workspace.run("reparse")
    assert workspace.verdict() == "incomplete"


def test_a_profile_that_called_a_model_unquantized_on_a_servers_word_is_no_drift(tmp_path):
    earlier = EarlierRelease(tmp_path, COMMITS[0])
    earlier.run("init")
    silent = earlier.write("INFO:     Application startup complete.\n", "silent.log")
    earlier.run("run", live_plan(earlier, STARTED, ["--log", silent], f'revision = "{REVISION}"'))
    earlier.run("project", "--out", "out")
    profile = json.loads((earlier.folder / "out/trial/a/profile.json").read_bytes())
    assert profile["resolved"]["weight_quantization"] == "none"
    outdated = Workspace(tmp_path).run("project", "--out", "out", "--check", "--json").json["outdated"]
    assert "/resolved/weight_quantization" in outdated["trial/a/profile.json"]
