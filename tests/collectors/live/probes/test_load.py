"""The load probe against a server whose timings are known. A test bounds a time only from below, or by far."""

import json
import os
import signal
import threading
from itertools import pairwise

import psutil
import pytest
from scipy import stats

from collectors.live.probes import registry
from ledger.plan.load import most_requests
from tests.collectors.live.probes.probing import probe, stored, target
from tests.support.live import wait_for
from tests.support.load_records import read
from tests.support.services.stand_in_server import render, tokens_of
from tests.support.timed import timed_server, truth_of

CASES = [{"prompt": "What is a ledger?", "system": "Be brief."}, {"prompt": "Und warum?", "contains": "weil"}]
FILES = {"c": "".join(json.dumps(case) + "\n" for case in CASES).encode()}


class Ran:
    def __init__(self, *options, aim=None, meanwhile=None, **keys):
        usual = {"requests": 12, "output_tokens": 8, "timeout_s": 30} | ({} if "rate" in keys else {"concurrency": [3]})
        self.probe = probe("load", **usual | ({} if "cases_file" in keys else {"input_tokens": 48}) | keys)
        registry.inputs(self.probe, FILES.__getitem__)
        with timed_server("--keep-bodies", *options) as url:
            if meanwhile:
                threading.Thread(target=meanwhile, args=[url], daemon=True).start()
            self.lines = list(registry.records(self.probe, target(url, inputs=FILES, **aim or {})))
            self.truth = None if "die" in options else truth_of(url)
        self.requests = [line for line in self.lines if line.get("line") == "request"]
        self.measured = [line for line in self.requests if line["phase"] == "measured"]
        reading = read(stored(self.lines))
        self.facts, self.notes = {fact.name: fact.value for fact in reading.facts}, reading.notes
        assert len(self.requests) <= most_requests(self.probe)


def test_every_request_is_a_line_and_no_text_is_kept():
    ran = Ran("--api-key", "k3y", concurrency=[1, 3], aim={"api_key": "k3y"})
    assert len(ran.requests) == len(ran.truth["arrivals"])
    assert [ran.facts[name] for name in ("c1.passed", "c3.passed", "passed", "failed")] == [12, 12, 24, 0]
    assert b"xyzzy" not in stored(ran.lines)
    assert b"k3y" not in stored(ran.lines)


def test_the_load_is_on_from_before_the_first_measured_request_until_after_the_last():
    ran = Ran("--ttft-ms", 400, concurrency=[8], requests=3, warmup=10)
    phases = [line["phase"] for line in sorted(ran.requests, key=lambda line: line["due_us"])]
    assert phases[:13] == ["warmup"] * 10 + ["measured"] * 3
    assert len(phases) >= 16
    assert max(ran.truth["in_flight"]) == 8
    assert ran.truth["now_in_flight"] == 0


@pytest.mark.parametrize("keys", [{}, {"api": "chat"}, {"options": ["--no-tokenize"]}], ids=str)
def test_prompts_have_the_exact_length_and_are_fresh_in_every_level_and_run(keys):
    runs = [Ran(*keys.get("options", ()), api=keys.get("api"), concurrency=[2, 3]) for _ in range(2)]
    bodies = [body for ran in runs for body in ran.truth["bodies"]]
    prompts = [body.get("prompt") or tokens_of(render(body["messages"])) for body in bodies]
    assert {len(prompt) for prompt in prompts} == {48}
    assert len({tuple(prompt[:16]) for prompt in prompts}) == len(prompts) > 48
    assert {(body["max_tokens"], body["ignore_eos"]) for body in bodies} == {(8, True)}


@pytest.mark.parametrize("api", ["completions", "chat"])
def test_a_shared_prefix_is_shared_within_a_level(api):
    bodies = Ran(api=api, input_tokens=64, shared_prefix=32).truth["bodies"]
    prompts = [body.get("prompt") or tokens_of(render(body["messages"])) for body in bodies]
    assert (len({tuple(each[:32]) for each in prompts}), len({tuple(each) for each in prompts})) == (1, len(prompts))


def test_own_prompts_get_a_number_in_front():
    chats = [body["messages"] for body in Ran(cases_file="c", request={"temperature": 0}).truth["bodies"]]
    assert len({chat[0]["content"][:12] for chat in chats}) == len(chats)
    said = {(chat[0]["content"].partition("\n")[2], *(each["content"] for each in chat[1:])) for chat in chats}
    assert said == {("Be brief.", "What is a ledger?"), ("Und warum?",)}


def test_own_prompts_may_share_their_system_prompt():
    prompts = [
        body["prompt"] for body in Ran(cases_file="c", api="completions", shared_prefix="system").truth["bodies"]
    ]
    assert len(set(prompts)) == len(prompts)
    assert {each.startswith("Be brief.\n\n") for each in prompts if "ledger" in each} == {True}


@pytest.mark.parametrize("api", ["completions", "chat"])
@pytest.mark.parametrize("option", [["--tokens-per-chunk", 10], ["--silent-tokens"]], ids=str)
def test_tokens_are_the_servers_count_and_an_empty_opening_is_none(api, option):
    """By chunks, the TPOT would be 200 ms; by text, there would be no first token before the end."""
    found = Ran("--ttft-ms", 100, "--tpot-ms", 20, *option, api=api, output_tokens=41, requests=3).facts
    assert 100 <= found["c3.ttft_ms.p50"] < 800
    assert 10 < found["c3.tpot_ms.p50"] < 100
    assert found["c3.output_tokens_per_s"] == pytest.approx(41 * found["c3.requests_per_s"], rel=1e-3)


def test_an_answer_that_was_held_back_does_not_meet_a_limit_on_tpot():
    found = Ran("--tpot-ms", 30, "--tokens-per-chunk", 8, slo={"tpot_ms": 5, "share": 0.5}).facts
    assert (found["c3.tpot_ms.p50"] > 30, found["c3.slo"]) == (True, "undecided")


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("stream-error", "broke_off"),
        ("late-error", "broke_off"),
        ("break-off", "broke_off"),
        ("abort", "broke_off"),
        ("short", "short_count"),
        ("truncate", "short_count"),
        ("no-usage", "bad_response"),
        ("busy", "refused"),
        ("hang", "timeout"),
        ("stall", "timeout"),
    ],
)
def test_a_request_that_goes_wrong_is_a_failure_and_a_miss(fault, cause):
    ran = Ran("--fault", fault, requests=3, timeout_s=1 if cause == "timeout" else 30, slo={"e2e_ms": 60_000})
    assert [ran.facts[f"c3.{name}"] for name in ("passed", "failed", "within_slo", "goodput_per_s")] == [0, 3, 0, 0]
    assert ran.facts["c3.ttft_ms.p50"] == 1000 * ran.probe.timeout_s
    assert [note.split(": ")[1].split()[0] for note in ran.notes] == [cause]


def test_a_workload_that_the_context_cannot_hold_says_so():
    assert "no_room" in Ran(input_tokens=510, requests=3).notes[0]


def test_a_chat_that_cannot_be_sized_sends_no_load_and_fails_nothing():
    ran = Ran(api="chat", input_tokens=10)
    assert (ran.truth["arrivals"], ran.facts["caveat"]) == ([], "cut_off")
    assert "input_tokens must be at least 20" in ran.notes[0]


def test_a_death_under_load_is_a_miss_and_ends_the_probe():
    keys = {"concurrency": [2, 3, 4], "slo": {"ttft_ms": 20_000, "share": 0.5}, "aim": {"is_serving": lambda: False}}
    ran = Ran("--ttft-ms", 100, "--fault", "die", "--after", 17, **keys)
    assert (ran.facts["levels"], ran.facts["c2.failed"], ran.facts["c3.slo"]) == ([2, 3], 0, "missed")
    assert ran.notes[-1].endswith("the server had stopped answering")


def test_a_frozen_server_is_not_waited_for_again_and_again():
    ran = Ran("--fault", "hang", concurrency=[1, 2], timeout_s=2, aim={"is_serving": lambda: False})
    assert [line["cause"] for line in ran.requests][:1] == ["timeout"]
    assert len(ran.requests) < 5
    assert ran.notes[-1].endswith("the server had stopped answering")


def test_arrivals_are_poisson_at_the_very_rate_and_do_not_wait_for_answers():
    ran = Ran("--ttft-ms", 300, rate=[100], requests=300)
    due = sorted(line["due_us"] / 1e6 for line in ran.measured)
    assert 2.8 < due[-1] - due[0] <= 3.001
    assert stats.kstest([b - a for a, b in pairwise(due)], "expon", args=(0, 0.01)).pvalue > 1e-6
    assert max(ran.truth["in_flight"]) > 15
    assert min(line["end_us"] for line in ran.requests[1:]) <= due[0] * 1e6
    assert all(line["sent_us"] >= line["due_us"] for line in ran.requests)


def test_a_client_that_stood_still_times_from_the_planned_arrival_and_decides_nothing():
    def pause_the_client(url):
        wait_for(lambda: len(truth_of(url)["arrivals"]) > 20)
        [client] = [each for each in psutil.Process().children() if "collectors.live.probes.load" in each.cmdline()]
        os.kill(client.pid, signal.SIGSTOP)
        threading.Timer(1.5, os.kill, [client.pid, signal.SIGCONT]).start()

    ran = Ran(rate=[40], requests=160, slo={"ttft_ms": 300}, meanwhile=pause_the_client)
    assert ran.facts["r40.ttft_ms.p99"] >= ran.facts["r40.client.lateness_ms.p99"] > 1000
    assert (ran.facts["r40.slo"], ran.facts["r40.caveat"]) == ("undecided", "client_limit")


def test_the_search_finds_the_slots_of_a_server_and_stops_a_hopeless_level_early():
    keys = {"concurrency": {"search": [3, 16]}, "requests": 40, "slo": {"ttft_ms": 550, "share": 0.85}}
    ran = Ran("--slots", 3, "--ttft-ms", 350, "--tpot-ms", 20, **keys)
    assert (ran.facts["capacity.concurrency"], ran.facts["levels"]) == (3, [3, 4, 6])
    assert (ran.facts["c6.slo"], ran.facts["c6.caveat"]) == ("missed", "stopped_early")
    assert ran.facts["c6.passed"] < 40
    assert ran.facts["capacity.requests_per_s"] <= 3 / 0.49 * 1.001


def test_the_plan_bounds_the_time_and_what_is_under_way_is_cancelled():
    ran = Ran("--fault", "hang", concurrency=[2, 4], timeout_s=3000, max_duration_s=6)
    assert [line["cause"] for line in ran.requests] == ["cancelled"] * 2
    assert (ran.facts["c2.caveat"], ran.facts["c2.failed"], ran.facts["levels"]) == ("cut_off", 0, [2])
    assert ran.notes == [f"line {len(ran.lines)}: the probe ended early: max_duration_s, 6 s, had passed"]
