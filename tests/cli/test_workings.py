"""What `explain` and the report show a load figure to rest on, in the recorded tuning campaign."""

import json
import re

import pytest

from evidence_ledger.verified_objects import VerifiedObjects
from ledger.disk.folder import LedgerFolder
from ledger.verify.verification import verified_history
from projections.judge.verdicts import assess
from projections.report.chains import Chains
from tests.support.shared_data import FIXTURES

TUNING = FIXTURES / "tuning"
CANDIDATE, THROUGHPUT = "seqs-16-float32", "load.capacity.output_tokens_per_s"


@pytest.fixture(scope="module")
def history():
    return verified_history(LedgerFolder(TUNING))


def test_explain_begins_with_the_figure_that_is_ranked_and_shows_requests(workspace):
    said = workspace.run("explain", CANDIDATE, THROUGHPUT, "--ledger", TUNING).out
    assert said.startswith(f"{THROUGHPUT} = 74.2 tok/s, the median of 3 runs\n")
    assert re.findall(r"^  run \w{8}  (\S+) tok/s$", said, re.MULTILINE) == ["63.4", "76.9", "74.2"]
    assert "335.1 output tokens / 5.281 s" in said
    assert said.count('| {"phase": "measured"') == 9 and '"sample"' not in said


def test_the_reports_panel_has_the_working_and_requests(history):
    chains = Chains(history, VerifiedObjects(LedgerFolder(TUNING)))
    key = chains.fact(assess(history, history.entry(CANDIDATE)).views[0].fact(THROUGHPUT)).chain
    chain, rows = chains.data()["chains"][key], chains.data()["rows"]
    assert chain["summary"].startswith("335.1 output tokens / 5.281 s") and chain["more"] == 27
    assert [rows[at].place for at in chain["rows"]] == ["148", "149", "179"]
    assert '"end_us": 7683992' in rows[chain["rows"][-1]].text


def test_runs_that_agree_need_no_median(workspace):
    said = workspace.run("explain", CANDIDATE, "load.capacity.concurrency", "--ledger", TUNING).out
    assert said.startswith("load.capacity.concurrency = 16\n")


def test_every_throughput_and_percentile_has_a_working_that_comes_to_it(history):
    stored = VerifiedObjects(LedgerFolder(TUNING))
    for reading in (run.evidence["load"].body for run in history.runs_of(history.entry(CANDIDATE))):
        found, lines = stored.workings(reading), stored.lines(reading.file.object, set(range(1, 1000)), False)
        figures = re.compile(r"load\.\w+\.(\w+_per_s|\w+_ms\.p\d+)")
        assert set(found) == set(filter(figures.fullmatch, reading.by_name)) != set()
        for name, working in found.items():
            fact = reading.by_name[name]
            if name.endswith(("tokens_per_s", "requests_per_s")):
                amount, seconds = map(float, re.match(r"([\d.]+) [a-z ]+ / ([\d.]+) s", working.summary).groups())
                assert amount / seconds == pytest.approx(fact.value, rel=0.001)
            elif ".ttft_ms." in name:
                level = reading.by_name[name.partition("ttft")[0] + "requests_per_s"].citations[0]
                records = (json.loads(lines[n].text) for n in range(level.line, level.last_line + 1))
                times = sorted(each["first_us"] - each["due_us"] for each in records if each.get("phase") == "measured")
                rank, total = map(int, re.search(r"number (\d+) of (\d+)", working.summary).groups())
                assert (times[rank - 1] / 1000, len(times)) == (fact.value, total)
