"""A model on a small card first asks for more memory than is free, and then starts with weights offloaded."""

from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.campaigns import OWN, PUBLIC, capsule_results, check_campaign, document, own_and_public, values
from tests.support.shared_data import SHARED

PUBLIC_LOGS = SHARED / "data/engine-logs/vllm"


@dataclass
class Case:
    folder: Path
    greedy: str
    greedy_log: Path
    offloading: str
    offloading_log: Path
    samples: Path
    headroom: str
    backend: str
    contradiction: str


SMALL_CARD = Case(
    folder=OWN / "small-card",
    greedy="resident",
    greedy_log=OWN / "small-card/resident.log",
    offloading="spilled",
    offloading_log=OWN / "small-card/spilled.log",
    samples=OWN / "small-card/spilled-gpu.csv",
    headroom="gpu.free_mib.min is 1,093 MiB in 1 sample",
    backend="FLASHINFER",
    contradiction="requested.gpu_memory_utilization is 0.88, needs 0.97",
)
THINKINGCAP = Case(
    folder=PUBLIC / "thinkingcap",
    greedy="gpu-only",
    greedy_log=PUBLIC_LOGS / "v0.29.0-thinkingcap-device-fraction.log",
    offloading="vision-offload",
    offloading_log=PUBLIC_LOGS / "v0.29.0-thinkingcap-gdn-uva-offload-ready.log",
    samples=SHARED / "data/telemetry/thinkingcap-startup-gpu-crlf.csv",
    headroom="gpu.free_mib.min is 1,876 MiB in 1 sample",
    backend="TRITON_ATTN",
    contradiction="requested.gpu_memory_utilization is 0.93, needs 0.95",
)
each_case = pytest.mark.parametrize("case", own_and_public(SMALL_CARD, THINKINGCAP))


def collect_offloading(workspace, case, *more):
    workspace.run("collect", case.offloading, f"log={case.offloading_log}", f"gpu={case.samples}", *more)


@each_case
def test_the_verdicts_and_documents(workspace, case):
    workspace.run("plan", case.folder / "plan.toml")
    workspace.run("collect", case.greedy, f"log={case.greedy_log}")
    collect_offloading(workspace, case)
    check_campaign(workspace, case.folder)
    assert values(workspace, case.greedy, "engine.failure") == ["device_fraction"]
    assert case.headroom in workspace.run("gates", case.offloading, code=3).out
    assert case.headroom in str(document(workspace, "gates"))
    assert document(workspace, f"{case.offloading}/profile")["resolved"]["attention_backend"] == case.backend
    assert capsule_results(workspace, case.offloading)["verdict"] == "incomplete"


@each_case
def test_the_offloading_log_is_not_the_other_candidates(workspace, case):
    workspace.run("plan", case.folder / "plan.toml")
    workspace.run("collect", case.greedy, f"log={case.offloading_log}")
    identity = workspace.candidate(case.greedy)["gates"]["identity"]
    assert (identity["state"], identity["reason"]) == ("failed", case.contradiction)


def test_the_missing_result_completes_the_campaign(workspace):
    workspace.run("plan", SMALL_CARD.folder / "plan.toml")
    collect_offloading(workspace, SMALL_CARD, f"exam={SMALL_CARD.folder}/spilled-exam.json")
    assert (values(workspace, "spilled", "exam.solved"), workspace.verdict("spilled")) == ([4], "qualified")


@pytest.mark.parametrize(("edge", "least"), [("since", 212), ("until", 305)])
def test_without_an_edge_of_the_window_the_other_job_counts(workspace, edge, least):
    plan = (SMALL_CARD.folder / "plan.toml").read_text().replace(f"\n{edge} =", f"\n# {edge} =")
    workspace.run("plan", workspace.write(plan))
    collect_offloading(workspace, SMALL_CARD)
    assert values(workspace, "spilled", "gpu.free_mib.min") == [least]
    assert workspace.states("spilled")["spare"] == "failed"
