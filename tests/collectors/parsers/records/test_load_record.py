from fnmatch import fnmatchcase

import pytest

from collectors.parsers.records.load_record import fact_names
from ledger.errors import InputError
from tests.support.load_records import facts, level, load_probe, read, record, request, steady

ONE, RATE = load_probe(concurrency=[1]), load_probe(rate=[5])


def of(found, prefix, *names):
    return [found.get(f"{prefix}.{name}") for name in names]


def test_percentiles_are_of_nearest_rank_and_cite_their_request():
    requests = [request(1000 * at, ttft_ms=at, tpot_ms=101 - at) for at in range(1, 101)]
    by_name = {fact.name: fact for fact in read(record(ONE, level(1, requests))).facts}
    assert [by_name[f"c1.ttft_ms.p{percent}"].value for percent in (50, 90, 95, 99)] == [50, 90, 95, 99]
    assert (by_name["c1.tpot_ms.p95"].value, by_name["c1.e2e_ms.p50"].value) == (95, 51 + 10 * 50)
    assert by_name["c1.ttft_ms.p95"].citations[0].line == 4 + 95


@pytest.mark.parametrize(
    "fault",
    [
        {"cause": "broke_off"},
        {"cause": "timeout", "first_us": None, "last_us": None},
        {"finish_reason": None},
        {"finish_reason": "abort"},
        {"completion_tokens": 10},
        {"completion_tokens": 12},
        {"completion_tokens": None},
        {"prompt_tokens": 32},
        {"end_us": 10**8},
    ],
    ids=str,
)
def test_a_failed_request_is_a_miss_and_counts_as_the_whole_timeout(fault):
    found = facts(ONE, level(1, steady(count=90) + steady(count=10, **fault)))
    assert of(found, "c1", "planned", "passed", "failed", "within_slo", "slo") == [100, 90, 10, 90, "missed"]
    assert of(found, "c1", "ttft_ms.p90", "ttft_ms.p95", "tpot_ms.p95", "e2e_ms.p95") == [50, 9000, 9000, 9000]


@pytest.mark.parametrize(("slow", "outcome"), [(1, "met"), (2, "undecided"), (9, "undecided"), (10, "missed")])
def test_the_slo_has_three_outcomes(slow, outcome):
    assert facts(ONE, level(1, steady(slow)))["c1.slo"] == outcome


@pytest.mark.parametrize(("name", "ms"), [("ttft_ms", 50), ("tpot_ms", 10), ("e2e_ms", 150)])
def test_each_limit_holds_to_the_microsecond(name, ms):
    found = [facts(load_probe(concurrency=[1], slo={name: at}), level(1, steady())) for at in (ms, ms - 0.001)]
    assert [each["c1.within_slo"] for each in found] == [100, 0]


def test_time_runs_from_the_planned_arrival():
    assert facts(RATE, level(5, steady(late_ms=4)))["r5.ttft_ms.p50"] == 50


@pytest.mark.parametrize("burst", [{"tpot_ms": 0}, {"tpot_ms": 1, "first_tokens": 6}], ids=str)
@pytest.mark.parametrize(("limit", "outcome"), [(20, "undecided"), (50, "met")])
def test_an_answer_that_came_in_a_burst_shows_no_pace_so_its_whole_time_stands_in(burst, limit, outcome):
    found = facts(load_probe(concurrency=[1], slo={"tpot_ms": limit}), level(1, steady(ttft_ms=400, **burst)))
    assert of(found, "c1", "tpot_ms.p50", "slo", "caveat") == [40 + burst["tpot_ms"], outcome, "not_streamed"]


def test_a_long_prefill_before_the_measurement_is_not_free():
    """100 streams with answers of 2.1 s serve 47.6 a second. Their starts are spread over 0.2 s."""
    phases = enumerate(("warmup", "measured", "cooldown"))
    requests = [request(2100 * turn + 2 * at, ttft_ms=2000, phase=phase) for turn, phase in phases for at in range(100)]
    assert 46 < facts(load_probe(concurrency=[100]), level(100, requests))["c100.requests_per_s"] < 47.7


@pytest.mark.parametrize("fate", [{}, {"cause": "refused"}], ids=["served last", "turned away"])
def test_streams_that_sat_out_the_measurement_keep_a_level_from_being_met(fate):
    stuck = [request(0, ttft_ms=15_000, phase="warmup", **fate)] * 3
    found = facts(load_probe(concurrency=[4], timeout_s=60), level(4, steady() + stuck))
    assert (found["c4.slo"], found["c4.caveat"], found.get("caveat")) == (
        "undecided",
        "starved",
        "starved" if fate else None,
    )


def test_throughput_counts_what_was_streamed_while_the_measured_requests_were_open():
    """They take 15 s. Half of one unmeasured answer falls inside that, and none of one that was still queued."""
    others = [request(15_900, phase="cooldown"), request(15_000, ttft_ms=2000, phase="cooldown")]
    measured = steady(count=80) + steady(cause="refused")[80:90] + steady(ttft_ms=120, tpot_ms=3)[90:]
    found = facts(ONE, level(1, measured + others))
    rates = of(found, "c1", "requests_per_s", "output_tokens_per_s", "goodput_per_s")
    assert rates == pytest.approx([90.5 / 15, 11 * 90.5 / 15, 90.5 / 15 * 80 / 90], rel=1e-4)


def test_a_straggler_does_not_turn_the_wait_for_it_into_lost_throughput():
    """Of two streams, one hangs for 100 s, and the other serves a request every 150 ms for 15 s."""
    hung = request(1000, cause="timeout", end_us=101 * 10**6)
    found = facts(load_probe(concurrency=[2]), level(2, [*steady(count=99), request(15_850, phase="cooldown"), hung]))
    assert found["c2.requests_per_s"] == pytest.approx(1 / 0.15, rel=1e-4)


def test_unmeasured_requests_change_no_latency_and_their_failures_are_told():
    others = [request(0, ttft_ms=5000, phase="warmup"), request(0, phase="cooldown", cause="refused", detail="429")]
    reading = read(record(ONE, level(1, steady() + others)))
    found = {fact.name: fact.value for fact in reading.facts}
    assert of(found, "c1", "ttft_ms.p99", "failed", "unmeasured_failed", "slo") == [50, 0, 1, "met"]
    assert reading.notes == ["c1, line 106: refused (1 in all): 429"]


@pytest.mark.parametrize(
    "lines",
    [
        level(1, steady(), cpu_percent=90),
        level(1, steady(late_ms=11)),
        level(1, steady(first_lag_us=11_000)),
        level(1, steady(count=99) + steady(count=1, cause="client")),
        level(1, steady(count=90) + steady(count=10, ttft_ms=120, late_ms=30)),
        level(1, steady(ttft_ms=900, late_ms=500)),
    ],
    ids=["cpu", "late", "lag", "no socket", "its delay makes the misses", "slow besides"],
)
def test_a_level_at_which_the_client_was_the_limit_is_undecided(lines):
    found = facts(ONE, lines)
    assert (found["c1.slo"], found["c1.caveat"], found.get("capacity.concurrency")) == (
        "undecided",
        "client_limit",
        None,
    )


def test_a_busy_client_excuses_no_refusals():
    found = facts(ONE, level(1, steady(cause="refused"), cpu_percent=95))
    assert (found["c1.slo"], found["capacity.concurrency"]) == ("missed", 0)


def test_a_small_delay_of_the_client_excuses_no_slow_server():
    found = facts(ONE, level(1, steady(ttft_ms=900, late_ms=30), cpu_percent=89))
    assert of(found, "c1", "slo", "caveat", "client.lateness_ms.p99") == ["missed", None, 30]


@pytest.mark.parametrize("slower", [lambda at: {"ttft_ms": 50 + 5 * at}, lambda at: {"tpot_ms": 10 + 3 * at}])
def test_a_rate_whose_backlog_grows_is_not_met_however_generous_the_limit(slower):
    growing = [request(1000 + 200 * at, **slower(at)) for at in range(100)]
    found = facts(load_probe(rate=[5], slo={"ttft_ms": 5000}), level(5, growing))
    assert of(found, "r5", "within_slo", "slo", "caveat") == [100, "undecided", "backlog"]


def test_a_rate_that_was_measured_before_any_answer_had_ended_is_not_met():
    found = facts(RATE, level(5, [request(300), *steady(count=99)]))
    assert of(found, "r5", "slo", "caveat") == ["undecided", "too_short"]


@pytest.mark.parametrize(
    ("lines", "outcome"),
    [
        (level(1, steady(count=99)), "undecided"),
        (level(1, steady(count=99) + steady(count=1, cause="cancelled")), "undecided"),
        (level(1, steady(), cpu_percent=None), "undecided"),
        (level(1, steady(slow=10, count=20), cpu_percent=None), "missed"),
    ],
)
def test_a_level_that_was_cut_off_has_no_figures_and_keeps_a_miss(lines, outcome):
    found = facts(ONE, lines)
    assert of(found, "c1", "slo", "caveat", "passed", "ttft_ms.p50") == [outcome, "cut_off", None, None]
    assert (found["caveat"], found.get("passed")) == ("cut_off", None)


def test_noise_and_energy_come_from_the_samples():
    counters = ("preemptions", "cache_queries", "cache_hits", "host_cpu_s", "other_cpu_s")
    samples = [
        {"at_us": 0, "waiting": 9, "power_w": 60, **dict(zip(counters, (5, 1000, 900, 100, -7), strict=True))},
        {"at_us": 2 * 10**6, "waiting": 3, "power_w": 200},
        {"at_us": 9 * 10**6, "waiting": 1, "power_w": 240},
        {"at_us": 17 * 10**6, "power_w": 60, **dict(zip(counters, (7, 2000, 1000, 134, 10), strict=True))},
    ]
    found = facts(ONE, level(1, steady(), samples=samples))
    assert of(found, "c1.server", "queue.max", "preemptions", "prefix_cache_hit_rate") == [3, 2, 0.1]
    assert of(found, "c1", "host.other_cpu_percent", "power_w", "joules_per_token") == [50, 220, 220 * 15 / 1100]
    assert all(any(fnmatchcase(name, each) for each in fact_names(ONE)) for name in found)


def test_what_was_not_sampled_is_absent_and_not_zero():
    found = facts(ONE, level(1, steady(), samples=[{"at_us": 0, "preemptions": 0}, {"at_us": 2 * 10**6}]))
    assert of(found, "c1", "server.preemptions", "server.queue.max", "host.other_cpu_percent", "power_w") == [None] * 4


SEARCH = load_probe(concurrency={"search": [1, 4]})
FOUND_2 = [
    level(1, steady(), "search"),
    level(2, steady(), "search"),
    level(4, steady(slow=10, count=12), "search"),
    level(3, steady(slow=5), "search"),
]


def test_a_search_gives_the_figures_of_its_confirmation_and_keeps_every_level():
    found = facts(SEARCH, *FOUND_2, level(2, steady(ttft_ms=60), "confirm"))
    assert of(found, "capacity", "concurrency", "ttft_ms.p50", "at_most") == [2, 60, 3]
    assert of(found, "c4", "slo", "caveat", "planned", "passed") == ["missed", "stopped_early", 100, 12]
    assert (found["levels"], found["planned"], found["failed"]) == ([1, 2, 3, 4], 412, 0)


def test_a_search_that_is_not_confirmed_has_no_capacity():
    assert "capacity.concurrency" not in facts(SEARCH, *FOUND_2)
    reading = read(record(SEARCH, *FOUND_2, level(2, steady(slow=3), "confirm")))
    assert "capacity.concurrency" not in {fact.name for fact in reading.facts}
    assert reading.notes == ["c2 was met in the search, and not confirmed"]


def test_a_server_that_misses_the_lowest_level_has_the_capacity_zero():
    found = facts(SEARCH, level(1, steady(slow=10, count=10), "search"))
    assert of(found, "capacity", "concurrency", "output_tokens_per_s", "ttft_ms.p50") == [0, 0, None]


def test_listed_levels_that_were_never_run_may_yet_be_the_capacity():
    found = facts(load_probe(concurrency=[1, 2, 4]), level(1, steady()))
    assert of(found, "capacity", "concurrency", "at_most") == [1, 4]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "line 1 is not a load probe's head"),
        (b'{"kind": "load", "probe": {"kind": "load"}}\n', "line 1 is not a load probe's head"),
        (record(ONE, [request(0)]), "line 2: it belongs to no level"),
        (record(ONE, level(2, steady())), "line 2: it is not the level that was due"),
        (record(ONE, level(1, steady(slow=50)), level(1, steady())), "line 106: it is not the level that was due"),
        (record(SEARCH, level(1, steady(), "confirm")), "line 2: it is not the level that was due"),
        (record(ONE, level(1, steady(count=101))), "line 105: there are more requests than planned"),
        (record(ONE, level(1, steady(due_us=-1))), "line 5: it is no line of a load probe"),
        (record(ONE, level(1, [])) + b"{\n", "line 6: it is no line of a load probe"),
    ],
)
def test_a_record_that_does_not_follow_its_probe_is_refused(data, message):
    with pytest.raises(InputError, match=message):
        read(data)
