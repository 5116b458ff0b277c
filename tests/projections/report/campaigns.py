"""A campaign that is hard to lay out: fifty cells, ten gates, long names, and markup wherever a user can put it."""

import json
from datetime import date, timedelta

from tests.projections.report.pages import gpu_file
from tests.support.baselines import benchmark
from tests.support.reviews import BLOCKER, review
from tests.support.workspace import MODEL, failed_log, good_log

MARKUP = "</script><img src=x onerror=alert(1)><script>alert(2)</script>"
SEQS = [1, 2, 4, 8, 16, 32, 64, 128, 256, 512]
CACHES = ["auto", "fp8", "fp8_e4m3", "fp8_e5m2", "<i>"]
LONG = "the_setup_that_serves_the_helpdesk_in_production_today_with_a_long_name"
GATES = {
    "started_within_the_time_limit": "engine.outcome == 'ready'",
    "cache_holds_the_whole_context": "engine.kv_cache_tokens >= engine.max_model_len",
    "no_request_failed": "bench.failed == 0",
    "first_token_latency": "bench.p99_ttft_ms <= 900",
    "time_per_output_token": "bench.p99_tpot_ms <= 100000",
    "requests_per_second": "bench.request_throughput > 0",
    "every_request_completed": "bench.completed >= 8",
    "not_the_markup": f"engine.version != '{MARKUP}'",
    "memory_headroom": "gpu.free_mib.min >= 1024",
    "no_slower_than_production": "bench.output_throughput >= 0.95 * baseline.bench.output_throughput",
}


def plan_text(seqs, caches, runs=1):
    gates = "".join(f"[gates.{name}]\nrequire = {json.dumps([text])}\n" for name, text in GATES.items())
    return f"""
name = "tuning"
objective = {{ maximize = "bench.output_throughput" }}
[defaults]
model = "{MODEL}"
[candidates.{LONG}]
env = {{ NOTE = "{MARKUP}" }}
[candidates.grid]
env = {{ SEQS = "{{seqs}}", CACHE = "{{cache}}" }}
matrix = {{ seqs = {json.dumps(seqs)}, cache = {json.dumps(caches)} }}
baseline = "{LONG}"
[sources.bench]
format = "vllm-bench"
{gates}runs = {runs}
"""


class Campaign:
    def __init__(self, workspace, seqs, caches, runs=1):
        self.workspace, self._runs = workspace, 0
        self.cells = [f"grid-{each}-{cache.strip('<>')}" for each in seqs for cache in caches]
        workspace.run("plan", workspace.write(plan_text(seqs, caches, runs), "plan.toml"))

    def measure(self, name, throughput, ttft_ms=400.0, free=(97_000, 40_000, 1500, 1400, 60_000), streams=4, **more):
        self._runs += 1
        usual = benchmark()
        faster = throughput / usual["output_throughput"]
        result = {key: usual[key] * faster for key in ("request_throughput", "total_token_throughput")}
        result |= {"output_throughput": throughput, "duration": usual["duration"] / faster}
        result = benchmark(**result, p99_ttft_ms=ttft_ms, max_concurrency=streams, **more)
        day = date(2026, 8, 1) + timedelta(days=self._runs)
        log, gpu = good_log().replace(" 11-01 ", f" {day:%m-%d} "), gpu_file(free).replace("11/01", f"{day:%m/%d}")
        return self.workspace.collect(candidate=name, log=log, bench=result, gpu=gpu)


def crowded(workspace):
    """The fastest cell is rejected, and the next is blocked by a review. One failed to start, and one has no run."""
    campaign = Campaign(workspace, SEQS, CACHES)
    campaign.measure(LONG, 1000.5)
    for at, name in enumerate(campaign.cells[2:], 2):
        campaign.measure(name, 800.25 + 13 * at, ttft_ms=1200.5 if at == 49 else 300.5 + 11 * at)
    workspace.collect(candidate=campaign.cells[1], log=failed_log())
    workspace.retract(campaign.measure(LONG, 20.5), MARKUP)
    review(workspace, BLOCKER, candidates=[campaign.cells[48]])
    workspace.run("promote", campaign.cells[47], "--reason", MARKUP)
    return campaign


def few(workspace):
    """Three runs of each: one cell is faster than production, one slower and short of memory, and one too near."""
    campaign = Campaign(workspace, [16], CACHES[:2] + CACHES[-1:], runs=3)
    for name, figures in zip([LONG, *campaign.cells], (100, 120, 80, 95), strict=True):
        for step in (-1.5, 0.25, 1.5):
            campaign.measure(name, figures + step, free=(97_000, 40_000, 900 if figures == 80 else 1500, 60_000))
    workspace.retract(campaign.measure(LONG, 20.5), MARKUP)
    return campaign
