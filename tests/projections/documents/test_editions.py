"""`project --check` on the documents that the first release wrote for the recorded ledgers."""

import json
import shutil

import pytest

from ledger.pointers import keys_of
from projections.documents import editions
from tests.support.shared_data import FIXTURES
from tests.support.workspace import Workspace

GONE = object()


class Published(Workspace):
    def __init__(self, folder, name):
        super().__init__(folder)
        self.recorded = FIXTURES / name
        shutil.copytree(FIXTURES / f"{name}-documents", self.folder / "out")

    def check(self, code, *options):
        return self.run("project", "--ledger", self.recorded, "--out", "out", "--check", *options, code=code)

    def edit(self, name, pointer, value):
        document = node = json.loads((self.folder / "out" / name).read_bytes())
        *steps, last = (int(key) if key.isdigit() else key for key in keys_of(pointer))
        for step in steps:
            node = node[step]
        if value is GONE:
            del node[last]
        else:
            node[last] = value
        self.write(json.dumps(document, indent=2) + "\n", f"out/{name}")


@pytest.fixture
def live(tmp_path):
    return Published(tmp_path, "live-run")


def test_it_passes_and_names_what_would_now_be_written_differently(live):
    checked = live.check(0, "--json").json
    assert checked["drift"] == {}
    assert "/versions/documents" in checked["outdated"]["cpu/gates.json"]
    assert "cpu/gates.json: " in live.check(0).out


@pytest.mark.parametrize(
    ("earlier", "present", "agrees"),
    [
        ("2,169.1196215", "2,169 ms", True),
        ("500.0412", "500.04 ms", True),
        ("99.123", "99.1%", True),
        ("2,170.1196215", "2,169 ms", False),
        ("1.4", "1 ms", False),
        ("2,169", "2,169.1 ms", False),
        ("'2169'", "2,169 ms", False),
        ("1e999999999", "2,169 ms", False),
    ],
)
def test_a_reason_may_now_round_a_figure_that_it_gave_in_full(earlier, present, agrees):
    old, new = ({"reason": f"bench.ttft_ms is {each}, needs <= 500"} for each in (earlier, present))
    assert (editions.compare("gates.json", old, new, [None, None]).contradicted == []) == agrees


def test_it_says_that_verdicts_hold_only_where_none_has_drifted(live):
    assert "values hold" in live.check(0).out
    live.edit("cpu/gates.json", "/candidates/smollm/verdict", "rejected")
    assert "values hold" not in live.check(1).out


@pytest.mark.parametrize(
    ("name", "pointer", "value"),
    [
        ("cpu/gates.json", "/candidates/smollm/gates/context/reason", "in other words"),
        ("cpu/gates.json", "/candidates/smollm/gates/identity/runs/0/checks", []),
        ("cpu/packet.json", "/gate_state/smollm~1context", "passed: in other words"),
        ("cpu/packet.json", "/targets/0/configuration", "less than we now say"),
        ("cpu/packet.json", "/targets/0/hardware", "H100 (declared)"),
        ("cpu/qualification.json", "/qualifications/0/hardware/ramGb", None),
        ("cpu/qualification.json", "/qualifications/0/pins/harness", "another name"),
        ("cpu/smollm/profile.json", "/resolved/dtype", "left to the engine; not observed"),
        ("cpu/smollm/profile.json", "/resolved/load_format", "what another program's command line said"),
        ("cpu/smollm/evaluation.json", "/evaluation/execution_profile_digest", "sha256:0"),
        ("cpu/smollm/evaluation.json", "/evaluation/aggregation", "qualified: in other words"),
        ("cpu/gates.trace.json", "/~1schema", GONE),
    ],
)
def test_wording_and_what_it_left_out_may_differ(live, name, pointer, value):
    live.edit(name, pointer, value)
    assert name in live.check(0, "--json").json["outdated"]


@pytest.mark.parametrize(
    ("ledger", "name", "pointer", "value"),
    [
        ("live-run", "cpu/gates.json", "/candidates/smollm/verdict", "rejected"),
        ("live-run", "cpu/gates.json", "/candidates/smollm/promoted", True),
        ("live-run", "cpu/gates.json", "/candidates/smollm/gates/context/state", "failed"),
        ("live-run", "cpu/gates.json", "/candidates/smollm/gates/context", GONE),
        ("live-run", "cpu/gates.json", "/candidates/smollm/gates/context/runs/0/checks/0/value", 99999),
        ("live-run", "cpu/gates.json", "/candidates/invented", {"verdict": "qualified"}),
        ("live-run", "cpu/packet.json", "/gate_state/smollm~1context", "failed: in other words"),
        ("live-run", "cpu/packet.json", "/recommendation/disposition", "reject"),
        ("live-run", "cpu/packet.json", "/targets/0/runtime", "vllm 0.1.0"),
        ("live-run", "cpu/qualification.json", "/qualifications/0/result", "fail"),
        ("live-run", "cpu/qualification.json", "/qualifications/0/measured/coldMs", 1),
        ("live-run", "cpu/smollm/profile.json", "/resolved/context_tokens", 131072),
        ("live-run", "cpu/smollm/profile.json", "/engine/version", "0.1.0"),
        ("live-run", "cpu/smollm/release.json", "/release/version", "main"),
        ("live-run", "cpu/smollm/evaluation.json", "/evaluation/results/0", GONE),
        ("live-run", "cpu/smollm/evaluation.json", "/evaluation/results/1/value", "another"),
        ("live-run", "cpu/gates.json", "/candidates/smollm/gates/context/runs/0/checks", []),
        ("live-run", "cpu/gates.json", "/candidates/smollm/gates/context/reason", "engine.kv_cache_tokens is 99,999"),
        ("live-run", "cpu/packet.json", "/gate_state/smollm~1context", "passed: engine.kv_cache_tokens is 99,999"),
        ("live-run", "cpu/packet.json", "/targets/0/hardware", "8 x H100"),
        ("live-run", "cpu/packet.json", "/tools_used/0", {"name": "serves_promote", "target": "smollm"}),
        ("live-run", "cpu/smollm/evaluation.json", "/evaluation/aggregation", "rejected: in other words"),
        ("format-1", "sample/live/evaluation.json", "/evaluation/results/5", GONE),
        ("format-1", "sample/live/evaluation.json", "/evaluation/results/5/value", "passed; not observed"),
        ("format-1", "sample/gates.json", "/plans/sample/amendments/0/changes", []),
        ("format-1", "sample/gates.json", "/candidates/small", GONE),
        ("format-1", "sample/gates.json", "/candidates/small/retracted", []),
        ("format-1", "sample/gates.json", "/plans/sample/amendments", []),
        ("format-1", "sample/packet.json", "/artifacts/findings_summary", []),
        ("format-1", "earlier/qualification.json", "/cleanup", "an imported document never changes"),
    ],
)
def test_a_verdict_what_stands_beside_it_and_an_observed_value_may_not(tmp_path, ledger, name, pointer, value):
    published = Published(tmp_path, ledger)
    published.edit(name, pointer, value)
    assert list(published.check(1, "--json").json["drift"]) == [name]


@pytest.mark.parametrize("content", ["<<<<<<< HEAD\n", '{"engine": {"version": "0.1.0", "version": "0.32.0"}}'])
def test_a_file_that_is_not_plain_json_is_drift(live, content):
    live.write(content, "out/cpu/smollm/profile.json")
    live.check(1)


@pytest.mark.parametrize("name", ["gates.json", "packet.json", "qualification.json", "smollm/profile.json"])
def test_an_absent_file_is_drift(live, name):
    (live.folder / "out/cpu" / name).unlink()
    assert f"cpu/{name}" in live.check(1, "--json").json["drift"]


def test_this_releases_own_documents_are_held_to_the_byte(live):
    live.run("project", "--ledger", live.recorded, "--out", "out")
    assert live.check(0, "--json").json["outdated"] == {}
    live.edit("cpu/gates.json", "/candidates/smollm/gates/context/reason", "in other words")
    live.check(1)


def test_a_newer_releases_documents_ask_for_an_upgrade(live):
    live.edit("cpu/gates.json", "/versions", {"documents": 999, "rules": 1})
    assert "upgrade" in live.check(3).err
