"""`project --check` on the documents that the first release wrote for the recorded ledgers."""

import json
import shutil

import pytest

from ledger.pointers import keys_of
from tests.support.releases import COMMITS, EarlierRelease
from tests.support.shared_data import FIXTURES
from tests.support.workspace import CANDIDATE, Workspace, good_log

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


QUOTED = {
    "ttft_ms": (2169.1196215, "<= 5000"),
    "noisy": (0.7000000000000001, ">= 0.7"),
    "nearly": (0.9999999999999999, ">= 0.5"),
    "tie_ms": (12.450000000000001, "<= 50"),
    "text": ("a  b; " * 40, f"== '{'a  b; ' * 40}'"),
    **{f"accuracy_on_subject_{at}": (round(0.81 + at / 100, 2), ">= 0.8") for at in range(9)},
}


@pytest.fixture(scope="module")
def quoting(tmp_path_factory):
    """The first release's documents, with reasons that this one rounds, clips and cuts short."""
    first = EarlierRelease(tmp_path_factory.mktemp("quoting"), COMMITS[0])
    required = {name: f"e.{name} {limit}" for name, (_, limit) in QUOTED.items()}
    gates = {name: [each] for name, each in required.items() if not name.startswith("accuracy")}
    gates |= {"nine": [*required.values()][-9:], "close": ["e.noisy <= 0.7"]}
    plan = f'name = "t"\n[candidates.a]\n{CANDIDATE}[sources.e]\nformat = "json"\n'
    plan += "".join(f'facts.{name} = {{ path = "$.{name}" }}\n' for name in QUOTED)
    plan += "".join(f"[gates.{name}]\nrequire = {json.dumps(each)}\n" for name, each in gates.items())
    first.run("init")
    first.run("plan", first.write(plan, "plan.toml"))
    values = {name: value for name, (value, _) in QUOTED.items()}
    for at, result in enumerate((values | {"ttft_ms": 2169.25}, values)):
        first.run("collect", "a", f"log={first.write(good_log(at))}", f"e={first.write(result)}")
    first.run("project", "--out", "out")
    return Workspace(first.folder.parent)


def test_reasons_that_are_now_rounded_clipped_or_cut_short_are_no_drift(quoting):
    checked = quoting.run("project", "--out", "out", "--check", "--json").json
    changed = {place.split("/")[4] for place in checked["outdated"]["t/gates.json"] if place.endswith("/reason")}
    assert {"ttft_ms", "noisy", "nearly", "tie_ms", "text", "nine"} <= changed


@pytest.mark.parametrize(
    ("name", "written", "edited"),
    [
        ("gates.json", "subject_8 is 0.89,", "subject_8 is 0.99,"),
        ("packet.json", "subject_8 is 0.89,", "subject_8 is 0.891,"),
        ("gates.json", "is 2,169.1196215,", "is 2,169.25,"),
        ("packet.json", "text is '" + "a  b; " * 20, "text is '" + "a  b; " * 19 + "a  c; "),
        ("a/evaluation.json", "is 0.7000000000000001,", "is 0.6,"),
    ],
)
def test_a_quoted_value_is_held_to_the_fact_though_the_reason_no_longer_shows_it(
    quoting, tmp_path, name, written, edited
):
    file = shutil.copytree(quoting.folder / "out", tmp_path / "out") / "t" / name
    assert written in file.read_text()
    file.write_text(file.read_text().replace(written, edited))
    assert [*quoting.run("project", "--out", tmp_path / "out", "--check", "--json", code=1).json["drift"]] == [
        f"t/{name}"
    ]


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
