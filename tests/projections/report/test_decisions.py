"""What the page says of a choice, held to what the commands say and to figures worked out here."""

import html
import re
from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.live.probes import registry
from collectors.live.probes.kinds import load
from projections.report.axes import Axis
from tests.projections.report.campaigns import CACHES, LONG, SEQS, Campaign
from tests.projections.report.pages import Page
from tests.support.baselines import NO_SLOWER, candidate, freeze, measure
from tests.support.live import live_plan
from tests.support.load_records import level, lines_of, steady
from tests.support.shared_data import FIXTURES
from tests.support.workspace import CANDIDATE, STARTED

pytestmark = pytest.mark.xdist_group("report")

TUNING = ("--ledger", FIXTURES / "tuning")


def words(markup):
    return " ".join(html.unescape(re.sub(r"<title>.*?</title>|<[^>]*>", " ", markup)).split())


def ranked(page):
    return re.findall(r'<article class="verdict (\w+)">\s*<div>\s*<h3><a [^>]*>([^<]+)', page.html)


def rows_of(part):
    """Of strips: by title and candidate, the row's markup."""
    return {
        (re.search(r"<h4>(\S+)", strips)[1], re.search(r'class="name"[^>]*>([^<]+)', row)[1]): row
        for strips in part.split('<div class="strips">')[1:]
        for row in strips.split('<div class="row">')[1:]
    }


def place(row, kind, attribute="x1"):
    return float(re.search(rf'class="{kind}[^>]* {attribute}="([\d.]+)%', row)[1])


def test_the_ranking_is_that_of_status(workspace, tuning):
    told = workspace.run("status", *TUNING, "--json").json["plans"]["tuning"]
    assert ranked(tuning) == [(each["verdict"], each["name"]) for each in told["candidates"]]
    assert f"Recommended {told['best']} " in words(tuning.part("verdicts"))


def test_a_rejected_or_blocked_candidate_is_not_recommended_however_fast(crowded):
    said = words(crowded.part("verdicts"))
    assert "Recommended grid-512-fp8_e4m3 1,411 tok/s" in said
    assert "Blocked by a review: grid-512-fp8_e5m2." in said
    assert "grid-512-fp8_e5m2 ✓ qualified 1,424 tok/s (cannot be chosen)" in said
    assert "grid-512-i ✕ rejected 1,437 tok/s (cannot be chosen)" in said


def test_a_report_of_some_candidates_recommends_none_over_the_others(workspace):
    campaign = Campaign(workspace, [16], CACHES[:2])
    for name, throughput in zip([LONG, *campaign.cells], (100.25, 100.4, 200), strict=True):
        campaign.measure(name, throughput)
    page = Page(workspace, LONG, campaign.cells[0])
    said = words(page.part("verdicts"))
    assert "Recommended" not in said
    assert "Best of those in this report grid-16-auto 100.4 tok/s" in said
    assert "leaves out 1 other candidate" in said
    workspace.run("bundle", LONG, campaign.cells[0], "--out", "some.zip")
    workspace.run("verify", page.path, "--ledger", "some.zip", "--trust", workspace.owner)


def test_a_matrix_has_each_cell_in_its_place(crowded):
    grid = crowded.part("matrix")
    assert re.findall(r'<th scope="col">([^<]*)', grid) == ["auto", "fp8", "fp8_e4m3", "fp8_e5m2", "i"]
    rows = {label: re.findall(r'title="([^"]*)"', row) for label, row in re.findall(r'(?s)"row">(\d+)(.*?)</tr>', grid)}
    assert rows == {str(each): [f"grid-{each}-{cache.strip('<>')}" for cache in CACHES] for each in SEQS}
    assert re.findall(r'first" title="([^"]*)"', grid) == ["grid-512-fp8_e4m3"]


def test_two_matrices_stay_apart_and_a_wide_one_is_cut_into_parts(workspace):
    tables = {
        "a": {"n": [16, 32]},
        "a-16": {"n": [*range(10, 17)]},
        "b": {"n": ["/srv/quentin/x", "X" * 120, "x" * 120]},
    }
    text = "".join(
        f'[candidates.{name}]\n{CANDIDATE}env = {{ OF = "{name}", N = "{{n}}" }}\nmatrix.n = {axes["n"]}\n'
        for name, axes in tables.items()
    )
    workspace.run("plan", workspace.write(f'name = "trial"\n{text}{STARTED}', "plan.toml"))
    grids = Page(workspace).part("matrix").split("<h4>")[1:]
    assert [
        (grid.partition("<")[0], grid.count('<div class="cell')) for grid in (g.partition("</table>")[0] for g in grids)
    ] == [
        ("a", 2),
        ("a-16", 5),
        ("a-16", 2),
        ("b", 3),
    ]


def test_every_level_is_a_point_that_opens_its_runs_and_the_capacity_is_ringed(workspace, tuning):
    told = workspace.run("gates", *TUNING, "--json", code=None).json["candidates"]
    chart = tuning.part("load").split("<figure>")[1]
    slo = float(re.search(r'class="limit" d="M0,([\d.]+)', chart)[1])
    drawn = re.findall(
        r'y="([\d.]+)%" class="line-\d"><a href="#(\w+)"><title>(\S+) at (\d+):.*?class="(\w+)".*?point (\w+)', chart
    )
    expected = {}
    for name, each in told.items():
        curves = [run["load"]["load"] for run in each["runs"]]
        for at, step in enumerate(curves[0]["levels"]):
            outcomes = {curve["levels"][at]["facts"]["slo"] for curve in curves}
            state = "missed" if "missed" in outcomes else "undecided" if "undecided" in outcomes else "met"
            capacities = [curve["capacity"] for curve in curves]
            is_capacity = None not in capacities and step["level"] == min(capacities)
            expected[name, step["level"]] = (state, is_capacity)
    assert {(name, int(step)): (state, ring == "ring") for _, _, name, step, ring, state in drawn} == expected
    assert {"met", "missed"} <= {state for state, _ in expected.values()}
    for height, chain, name, step, _, state in drawn:
        assert state != "met" or float(height) >= slo
        throughputs = [each for each in tuning.opened(chain) if each.startswith(f"load.c{step}.output_tokens_per_s")]
        assert len(throughputs) == len(told[name]["runs"])


def test_a_load_tools_results_at_several_levels_make_a_curve_without_a_retracted_one(workspace):
    campaign = Campaign(workspace, [16], CACHES[:1])
    for streams, throughput in ((16, 300), (1, 50), (4, 150)):
        campaign.measure(LONG, throughput, ttft_ms=100.0 * streams, streams=streams)
    workspace.retract(campaign.measure(LONG, 900, streams=64))
    chart = Page(workspace).part("load").split("<figure>")[1]
    assert re.findall(r"<title>\w+ at ([^<]*)", chart) == [
        "1: TTFT p99 100 ms, 50 tok/s",
        "4: TTFT p99 400 ms, 150 tok/s",
        "16: TTFT p99 1,600 ms, 300 tok/s, missed",
    ]
    assert "limit 900 ms" in chart


def points_of(page):
    chart = page.part("load").split("<figure>")[1]
    return re.findall(r'<title>\w+ at ([^:]*):.*?class="(ring|reach)".*?point (\w+)', chart)


def run_load(workspace, monkeypatch, probe, *levels):
    recorded = registry.Kind(load.inputs, lambda probe, target: (line for line in lines_of(probe, *levels)))
    monkeypatch.setitem(registry.KINDS, "load", recorded)
    table = f'[probes.load]\nkind = "load"\nrequests = 100\ninput_tokens = 64\noutput_tokens = 11\n{probe}\n'
    gate = '[gates.holds]\nrequire = ["load.capacity.concurrency >= 2"]\n'
    workspace.run("run", live_plan(workspace, STARTED + table + gate), code=1)


def test_the_run_that_rejected_a_candidate_stays_on_the_chart_when_the_slo_is_relaxed(workspace, monkeypatch):
    for ms, slow in ((100, 30), (110, 0)):
        probe = f"concurrency = [1, 2]\nslo.ttft_ms = {ms}"
        run_load(workspace, monkeypatch, probe, level(1, steady(ttft_ms=ms // 2)), level(2, steady(slow)))
    page = Page(workspace)
    assert points_of(page) == [("1", "reach", "undecided"), ("2", "reach", "missed")]
    assert "capacity 1 to 2 over 2 runs, 1 of them under an earlier probe" in words(page.part("load"))


def test_a_level_above_another_searchs_miss_is_not_drawn_as_met(workspace, monkeypatch):
    probe, good = "concurrency.search = [1, 4]\nslo.ttft_ms = 100", steady()
    run_load(
        workspace,
        monkeypatch,
        probe,
        level(1, good, "search"),
        level(2, steady(30), "search"),
        level(1, good, "confirm"),
    )
    run_load(workspace, monkeypatch, probe, *(level(at, good, "search") for at in (1, 2, 4)), level(4, good, "confirm"))
    assert points_of(Page(workspace)) == [("1", "ring", "met"), ("2", "reach", "missed"), ("4", "reach", "missed")]


def test_one_run_over_a_gates_limit_shows_though_the_median_is_under_it(workspace):
    campaign = Campaign(workspace, [16], CACHES[:1])
    for at, ms in enumerate((50.0, 60.0, 5000.0)):
        campaign.measure(LONG, 100 + at, ttft_ms=ms, request_rate=10.0)
    campaign.measure(LONG, 200, streams=8, request_rate=10.0)
    page = Page(workspace)
    assert points_of(page) == [("10/s, 4", "reach", "missed"), ("10/s, 8", "reach", "measured")]
    limit, top = (
        float(re.search(rf'class="{each}([\d.]+)', page.part("load"))[1]) for each in ('limit" d="M0,', "spread[^V]*V")
    )
    assert top < limit


def test_a_comparison_that_holds_in_a_failed_gate_has_not_passed(workspace):
    freeze(
        workspace,
        runs=1,
        require=f'{NO_SLOWER}", "perf.latency_ms <= 100',
        top='objective.minimize = "perf.latency_ms"',
    )
    measure(workspace, "old", 99)
    measure(workspace, "new", 100.04)
    page = Page(workspace)
    [row] = rows_of(page.part("baselines")).values()
    assert re.search(r'class="state (\w+)', row)[1] == "met"
    assert re.search(r"new +rejected +100.04 ms", workspace.run("status").out)
    assert "rejected 100.04 ms (cannot be chosen)" in words(page.part("verdicts"))


def test_bounds_lie_on_the_side_of_the_limit_that_the_outcome_says(few):
    rows = {name: row for (_, name), row in rows_of(few.part("baselines")).items()}
    sides = {
        name: (
            re.search(r'class="state (\w+)', row)[1],
            *(place(row, "bounds", end) > place(row, "limit") for end in ("x1", "x2")),
        )
        for name, row in rows.items()
    }
    assert sides == {
        "grid-16-auto": ("passed", True, True),
        "grid-16-i": ("undecided", False, True),
        "grid-16-fp8": ("failed", False, False),
    }
    assert f"bounds {118.5 / 101.5:.4g} to {121.5 / 98.5:.4g}" in rows["grid-16-auto"]
    assert len(few.opened(re.search(r'<a href="#(\w+)"><title>', rows["grid-16-auto"])[1])) == 6


@pytest.mark.parametrize(
    ("require", "limit"),
    [
        ("perf.latency_ms <= 1.25 * baseline.perf.latency_ms", 1.25),
        ("perf.latency_ms / baseline.perf.latency_ms <= 1.25", 1.25),
        ("baseline.perf.latency_ms >= 0.8 * perf.latency_ms", 1.25),
        ("perf.latency_ms <= baseline.perf.latency_ms + 50", None),
    ],
)
def test_a_limit_is_drawn_only_where_it_is_one_on_the_ratio(workspace, require, limit):
    freeze(workspace, runs=1, require=require, candidates=candidate("old") + candidate("new", "old"))
    measure(workspace, "old", 100)
    measure(workspace, "new", 125)
    [row] = rows_of(Page(workspace).part("baselines")).values()
    assert "1.25x" in row
    assert "noise is unknown" in row
    assert place(row, "limit") == place(row, "dot", "cx") if limit else 'class="limit' not in row


def test_drift_has_a_dot_for_each_run_and_the_baselines_own_noise(workspace, tuning):
    told = workspace.run("gates", *TUNING, "--json", code=None).json["candidates"]
    rows = {name: row for (fact, name), row in rows_of(tuning.part("drift")).items() if fact.endswith("delta.mean")}
    assert {name: row.count('class="dot"') for name, row in rows.items()} == {
        name: len(each["runs"]) - (name == "current") for name, each in told.items()
    }
    assert [name for name, row in rows.items() if "this is the noise" in row] == ["current"]


@pytest.mark.parametrize("page", ["few", "crowded", "tuning"])
def test_every_point_leads_to_cited_bytes_and_every_link_somewhere(request, page):
    page = request.getfixturevalue(page)
    points = re.findall(r'<a href="#(\w+)">(?:<title>[^<]*</title>)?<circle', page.html)
    assert len(points) == page.html.count("<circle") - page.html.count("<g><circle") > 20
    assert [key for key in points if not page.opened(key)] == []
    targets = {*page.data["chains"], *re.findall(r' id="([\w-]+)"', page.html)}
    assert set(re.findall(r'href="#([^"]*)"', page.html)) <= targets


def test_a_retraction_names_who_signed_it_in_the_record_and_beside_the_run(few):
    assert re.search(r"retraction \w+ run \w+: .*?\) ?</script> the owner \(log-", words(few.part("record")))
    assert "retracted by the owner (log-" in words(few.part("runs"))


FIGURES = st.floats(allow_nan=False, allow_infinity=False) | st.integers() | st.just(Fraction(10**400, 3))


@given(st.lists(FIGURES, min_size=1, max_size=4), st.lists(FIGURES, max_size=2))
def test_an_axis_takes_any_figures_and_keeps_their_order(values, telling):
    for axis in (Axis.around(values), Axis.showing(values, telling)):
        places = [axis.at(each) for each in sorted(values)]
        assert places == sorted(places)
        assert 0 <= places[0] <= places[-1] <= 100
        assert 2 <= len(axis.ticks) <= 7
