"""Evidence that is older than its plan is remarked on, where that holds in every zone and year."""

import json
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from tests.support import team
from tests.support.shared_data import FIXTURES
from tests.support.workspace import CANDIDATE, GOOD_SCORE, STARTED, good_log

FROZEN = datetime(2027, 1, 1, 6, tzinfo=UTC)
SOURCES = '[sources.bench]\nformat = "vllm-bench"\n[sources.quality]\nformat = "lm-eval"\n'


@pytest.fixture(autouse=True)
def planned(workspace):
    with mock.patch("ledger.write.commit.datetime", **{"now.return_value": FROZEN}) as clock:
        workspace.plan(STARTED + SOURCES, CANDIDATE)
        clock.now.return_value += timedelta(hours=1)
        yield


def log_of(day):
    """It ends at 11:30:51."""
    return good_log().replace(" 11-01 ", f" {day} ")


def bench_of(date):
    return json.loads((FIXTURES / "bench.json").read_bytes()) | {"date": date}


def samples_at(time):
    return f"timestamp, index, memory.used [MiB]\n{time}, 0, 100 MiB\n"


def scores_of(date):
    return {"results": {"gsm8k": {"acc,none": 0.5}}, "versions": {}, "date": date}


@pytest.mark.parametrize(
    ("role", "content", "by_at_least"),
    [
        ("log", log_of("12-31"), "6:29:09"),
        ("log", log_of("01-01"), None),
        ("log", log_of("01-02"), None),
        ("log", log_of("02-29"), "1036 days, 6:29:09"),
        ("bench", bench_of("20261231-170000"), "1:00:00"),
        ("bench", bench_of("20261231-190000"), None),
        ("bench", bench_of("2027-01-01T07:00:00+02:00"), "1:00:00"),
        ("bench", bench_of("20261399-000000"), None),
        ("bench", bench_of("99991231-235959"), None),
        ("bench", bench_of(None), None),
        ("quality", scores_of(FROZEN.timestamp() - 300), "0:05:00"),
        ("quality", scores_of(FROZEN.timestamp() - 30), None),
        ("quality", scores_of(7357.3), None),
        ("gpu", samples_at("2026/12/30 06:00:00.000"), "1 day, 12:00:00"),
        ("gpu", samples_at("2027/01/01 05:00:00.000"), None),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_file_is_older_only_if_it_is_so_wherever_its_clock_was(workspace, role, content, by_at_least):
    workspace.collect(**{role: content})
    [run] = workspace.candidate()["runs"]
    found = [(each["role"], str(timedelta(seconds=each["by_at_least_s"]))) for each in run.get("older_than_plan", ())]
    assert found == ([(role, by_at_least)] if by_at_least else [])


def test_samples_that_are_known_to_be_in_utc_need_no_allowance(workspace):
    workspace.collect("--zone", "UTC", gpu=samples_at("2027/01/01 05:00:00.000"))
    assert workspace.candidate()["runs"][0]["older_than_plan"][0]["by_at_least_s"] == 3600


def test_every_output_says_it_and_the_verdict_stands(workspace):
    run = workspace.collect(log=log_of("12-25"), bench=bench_of("20261225-113039"))
    said = (
        f"run {run[:8]}: its bench is dated 2026-12-25 11:30:39, at least 6 days before, and its log is dated "
        "12-25 11:30:51, at least 6 days before the plan was frozen"
    )
    for format in ("table", "markdown", "junit"):
        assert said in workspace.run("gates", "--format", format).out
    workspace.run("report", "--out", "report.html")
    assert said in (workspace.folder / "report.html").read_text()
    assert b'"older_than_plan"' in team.projected(workspace)["trial/gates.json"]
    assert "its log is dated 12-25 11:30:51, at least 6 days" in workspace.run("explain", "a", "started").out
    workspace.retract(run)
    assert "is dated" not in workspace.run("gates", code=None).out


@pytest.mark.parametrize(
    ("amendment", "is_older"), [(f"[candidates.b]\n{CANDIDATE}settings.seed = 1\n", False), (GOOD_SCORE, True)]
)
def test_an_amendment_counts_only_if_it_bears_on_the_candidate(workspace, amendment, is_older):
    with mock.patch("ledger.write.commit.datetime", **{"now.return_value": FROZEN + timedelta(days=9)}):
        workspace.plan(STARTED + SOURCES + amendment, CANDIDATE)
        workspace.collect(log=log_of("01-05"))
    assert bool(workspace.candidate()["runs"][0].get("older_than_plan")) == is_older
