"""What `vllm bench serve` saves, appends or prints. Facts keep the saved file's own names."""

import re
from typing import Any

from collectors.parsers.results.aggregations import agrees
from collectors.parsers.results.load_tools import bench_rows
from collectors.parsers.results.load_tools.audits import RATES, audit_rates
from collectors.parsers.results.load_tools.bench_rows import STATISTIC, TOTALS
from collectors.parsers.results.load_tools.level import Level, is_amount
from collectors.parsers.results.load_tools.reader import format_of
from collectors.parsers.results.load_tools.tool import At, Printed, Tool
from ledger.plan.benchmarks import VLLM_BENCH
from ledger.plan.figures import TOKENS_SHORT

_OPTIONAL = (
    *("num_prompts", "request_rate", "burstiness", "max_concurrency", "request_goodput"),
    *("max_output_tokens_per_s", "max_concurrent_requests"),
    *("spec_decode_acceptance_rate", "spec_decode_acceptance_length"),
)
_IN_EVERY_TABLE = (
    *("completed", "duration", "total_input_tokens", "total_output_tokens", "request_throughput", "output_throughput"),
    *("mean_ttft_ms", "median_ttft_ms", "p99_ttft_ms"),
)


def _finish(level: Level) -> None:
    result = level.findings.root
    recomputed = _audit_rows(result, level)
    audit_rates(level, recomputed)
    if recomputed and (short := bench_rows.output_tokens_short(result)) is not None:
        level.give(TOKENS_SHORT, short, ("output_lens",))


def _audit_rows(result: dict[str, Any], level: Level) -> dict[str, float]:
    findings, statistics = level.findings, sorted(filter(STATISTIC.fullmatch, result))
    try:
        recomputed = bench_rows.recompute(result)
    except bench_rows.RowsError as error:
        findings.dispute([(key,) for key in (*TOTALS, *RATES, *statistics, *bench_rows.arrays_in(result))], str(error))
        return {}
    off = bench_rows.rounding_ms(result)
    for key, value in sorted(recomputed.items()):
        if is_amount(result.get(key)) and not agrees(result[key], value, 0 if key in TOTALS else off):
            findings.dispute([(key,)], f"{key} is {result[key]}, but the rows give {value:.10g}")
    if not recomputed:
        findings.notes.append("the summary was not checked against rows; vllm bench serve --save-detailed keeps them")
    elif unchecked := sorted({key.partition("_")[2] for key in statistics if key not in recomputed}):
        findings.notes.append(f"the file has no rows to check these against: {', '.join(unchecked[:10])}")
    return recomputed


TOOL = Tool(
    VLLM_BENCH,
    "vllm bench serve",
    version=3,
    claims=lambda result: any(not isinstance(result.get(key, {}), dict) for key in ("completed", "request_throughput")),
    marks=(re.compile(r'"model_id"\s*+:'), re.compile(r'"(?:request_throughput|total_input_tokens)"\s*+:')),
    texts={"model": "model_id", "tokenizer": "tokenizer_id", "backend": "backend"},
    usual={name: At(name) for name in ("duration", *TOTALS, *RATES)},
    # Versions of 2025 write a colon in this key.
    optional={name: At(name) for name in _OPTIONAL} | {"request_goodput": At("request_goodput request_goodput:")},
    flat_latencies={name: name for name in bench_rows.LATENCIES},
    finish=_finish,
    date="date",
    derived=(TOKENS_SHORT,),
    printed=Printed(lambda table: not table.is_sglangs),
    same_in_every_form=_IN_EVERY_TABLE,
)
FORMAT = format_of(TOOL)
