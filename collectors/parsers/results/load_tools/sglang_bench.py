"""What SGLang's `bench_serving` appends to its JSON Lines, or prints. Neither says how many requests failed."""

import re

from collectors.parsers.results.load_tools.audits import audit_rates
from collectors.parsers.results.load_tools.level import Level, is_amount
from collectors.parsers.results.load_tools.reader import format_of
from collectors.parsers.results.load_tools.tool import At, Printed, Tool
from ledger.plan.figures import TOKENS_SHORT
from ledger.plan.token_lengths import slack

_RANDOM = ("random", "random-ids")
_SENT_AS_ASKED = (*_RANDOM, "sharegpt")  # the other datasets may send another number than --num-prompts
_RETOKENIZED = "total_output_tokens_retokenized"
_TEXT_MAY_LACK = 0.1  # of the tokens, for some have no text and others merge
_OWN_KEYS = (_RETOKENIZED, "mean_e2e_latency_ms", "median_e2e_latency_ms")
_TOTALS = ("duration", "completed", "total_input_tokens", "total_output_tokens")
_OPTIONAL = ("request_rate", "max_concurrency", "request_goodput", "max_output_tokens_per_s", "max_concurrent_requests")


def _finish(level: Level) -> None:
    audit_rates(level, {})
    _count_failures(level)
    _count_missing_tokens(level)
    interval = level.stated("server_info.stream_interval")
    if level.stated("accept_length") or (is_amount(interval) and interval > 1):
        # A chunk then has several tokens, and SGLang shares its gap out among them.
        level.found = {name.replace("_itl_", "_token_gap_"): each for name, each in level.found.items()}


def _count_failures(level: Level) -> None:
    completed, errors, asked = level.value("completed"), level.stated("errors"), level.stated("num_prompts")
    level.omit("failed", "SGLang does not count them; give it --output-details, or gate on completed")
    if completed is not None and isinstance(errors, list):
        if (without_an_error := sum(not error for error in errors)) < completed:
            discrepancy = f"completed is {completed}, but only {without_an_error} rows have no error"
            level.findings.dispute([("completed",), ("errors",)], discrepancy)
        level.give("num_prompts", len(errors), ("errors",))
        if empty := min(_empty_answers(level, errors), completed):
            level.give("completed", completed - empty, ("completed",), ("ttfts",))
            level.findings.notes.append(f"SGLang took {empty} answers without any text for whole; they count as failed")
        level.give("failed", len(errors) - level.value("completed"), ("errors",), *level.grounds("completed"))
    elif level.stated("dataset_name") in _SENT_AS_ASKED and is_amount(asked) and asked >= (completed or 0):
        level.give("num_prompts", asked, ("num_prompts",))


def _empty_answers(level: Level, errors: list[object]) -> int:
    """SGLang gives each a first token at 0 ms, and the length that was asked for."""
    ttfts, lengths = level.stated("ttfts"), level.stated("output_lens")
    if not isinstance(ttfts, list) or not isinstance(lengths, list):
        return 0
    rows = zip(errors, ttfts, lengths, strict=False)
    return sum(not error and ttft == 0 and is_amount(length) and length > 0 for error, ttft, length in rows)


def _count_missing_tokens(level: Level) -> None:
    """At a ratio of 1 every answer is asked for at full length. And only the text shows which tokens truly came."""
    length, completed, as_text = map(level.stated, ("random_output_len", "completed", _RETOKENIZED))
    total, short = level.value("total_output_tokens"), dict[str, float]()
    is_fixed = level.stated("dataset_name") in _RANDOM and level.stated("random_range_ratio") == 1
    if is_fixed and all(map(is_amount, (length, completed, total))):
        lacking = length * completed - total
        short |= {"random_output_len": lacking if lacking > slack(length) else 0, "completed": 0}
    if is_amount(total) and is_amount(as_text):
        short[_RETOKENIZED] = total - as_text if total - as_text > _TEXT_MAY_LACK * total else 0
    if short:
        level.give(TOKENS_SHORT, sum(short.values()), *((key,) for key in short), ("total_output_tokens",))


TOOL = Tool(
    "sglang-bench",
    "SGLang's bench_serving",
    claims=lambda result: "completed" in result and not result.keys().isdisjoint(_OWN_KEYS),
    marks=(re.compile(rf'"(?:{"|".join(_OWN_KEYS)})"\s*+:'),),
    texts={
        "model": "server_info.model_path server_info.decode.0.model_path server_info.server_args.model_path model_id",
        "tokenizer": "tokenizer_id",
        "backend": "backend",
    },
    usual={name: At(name) for name in (*_TOTALS, "request_throughput", "output_throughput")},
    optional={name: At(name) for name in _OPTIONAL} | {"total_token_throughput": At("total_throughput")},
    flat_latencies={"ttft": "ttft", "tpot": "tpot", "itl": "itl", "token_gap": "token_gap", "e2el": "e2e_latency"},
    finish=_finish,
    derived=("failed", "num_prompts", TOKENS_SHORT),
    printed=Printed(lambda table: table.is_sglangs, {"total_token_throughput": "total_throughput"}),
    same_in_every_form=(*_TOTALS, "output_throughput", "median_ttft_ms"),
)
FORMAT = format_of(TOOL)
