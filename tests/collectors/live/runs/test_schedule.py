import pytest

from collectors.live.runs import schedule
from ledger.plan.plan import Plan

CHAT = {"kind": "chat", "cases": [{"prompt": "p", "equals": "e"}]}
PLAN = Plan.model_validate(
    {
        "name": "p",
        "candidates": {"a": {"model": "m"}},
        "probes": {"unread": CHAT, "theirs": CHAT, "last": CHAT, "outputs": {"kind": "drift"}},
        "gates": {
            "lean": {"require": ["host.peak_ram_gib < 8"]},
            "versus": {"require": ["engine.max_model_len >= baseline.theirs.prompt_tokens.max"], "after": ["lean"]},
            "same": {"require": ["outputs.top1_agreement >= 0.9"], "after": ["versus"]},
            "last": {"require": ["last.failed == 0"], "after": ["same"]},
        },
    }
)


@pytest.mark.parametrize("probe", ["theirs", "outputs", "last"])
@pytest.mark.parametrize(
    ("lean", "due", "ruled_out"), [(True, True, False), (None, False, False), (False, False, True)]
)
def test_what_follows_a_baseline_gate_waits_for_what_that_waits_for(probe, lean, due, ruled_out):
    settled = {"identity": True, "lean": lean, "versus": None, "same": None, "last": None}
    assert (schedule.is_due(PLAN, probe, settled), schedule.is_ruled_out(PLAN, probe, settled)) == (due, ruled_out)


def test_a_probe_is_read_where_only_the_baselines_fact_names_it():
    assert schedule.in_order(PLAN) == ["theirs", "last", "outputs", "unread"]


def test_one_run_settles_no_baseline_gate():
    settled = {"identity": True, "lean": False, "versus": True, "same": False}
    assert schedule.within_a_run(PLAN, settled) == {"identity": True, "lean": False, "versus": None, "same": None}
