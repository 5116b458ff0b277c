"""Answers that `vllm bench serve` took for whole. It calls any stream with one token a success, whatever ended it."""

import math
from itertools import pairwise

from ledger.plan.benchmarks import VLLM_BENCH
from ledger.plan.command_line import Options, options_in
from ledger.plan.figures import TOKENS_SHORT
from ledger.plan.probes import Harness
from ledger.plan.token_lengths import is_round, is_round_prompt, slack
from projections.judge.run_view import RunView

_DEFAULTS: Options = {
    "backend": "openai",
    "dataset_name": "random",
    "ignore_eos": False,
    "output_len": None,
    "random_output_len": 128,
    "random_range_ratio": 0,
}
_STREAMING_BACKENDS = ("openai", "openai-chat", "vllm")
_USUAL_PROMPTS = (128, 500)  # and their multiples


def tokens_short(view: RunView, role: str) -> int:
    """How many output tokens the completed requests lack, at the least. 0 where their length was not fixed."""
    completed, total = view.number(f"{role}.completed"), view.number(f"{role}.total_output_tokens")
    if not completed or completed < 1 or not total:
        return 0
    if view.entry.plan.sources[role].format != VLLM_BENCH:  # what follows rests on the habits of vLLM's datasets
        return math.ceil(view.number(f"{role}.{TOKENS_SHORT}") or 0)
    options = _options(view, role)
    if not options and (by_rows := view.number(f"{role}.{TOKENS_SHORT}")) is not None:
        return math.ceil(by_rows)
    length = _asked(view, role, options) if options else _suggested(view, role, math.ceil(completed), math.ceil(total))
    short = math.ceil(length * completed - total) if length else 0
    return short if length and short > slack(length) else 0


def _options(view: RunView, role: str) -> Options | None:
    """Those that a live run gave the benchmark, unless a file, a body or a shortened flag may set the lengths."""
    plan = view.run.entry.plan
    probe = plan.probes.get(plan.harness_of(role) or "") if view.run.mode != "asserted" else None
    if not isinstance(probe, Harness) or ("bench", "serve") not in pairwise(probe.command):
        return None
    options = options_in(probe.command, {})
    is_shortened = any(name != full and full.startswith(name) for name in options for full in _DEFAULTS)
    is_indirect = any(name.startswith(("config", "extra_body")) for name in options)
    return None if is_shortened or is_indirect else _DEFAULTS | options


def _asked(view: RunView, role: str, options: Options) -> int | None:
    """Versions that write no `failed` let the random dataset's answers end by themselves."""
    length = options["output_len"] or options["random_output_len"]
    is_fixed = (
        options["dataset_name"] == "random"
        and options["backend"] in _STREAMING_BACKENDS
        and not (options["random_range_ratio"] or options.get("random_range_ratio.output"))
        and (options["ignore_eos"] or view.fact(f"{role}.failed"))
    )
    return length if is_fixed and isinstance(length, int) else None


def _suggested(view: RunView, role: str, completed: int, total: int) -> int | None:
    """By the totals alone. Prompts of one round length mean the random dataset, whose answers have one length too.

    A few prompts may miss their length by a token. Many a question has 32 or 50 by chance, so there the answers must
    also fall just short of a round length.
    """
    prompt_tokens = int(view.number(f"{role}.total_input_tokens") or 0)
    prompt = (2 * prompt_tokens + completed) // (2 * completed)
    off = abs(prompt_tokens - prompt * completed)
    if completed < 2 or not prompt or off > completed // 16 or not view.fact(f"{role}.failed"):
        return None
    mean, over = divmod(total, completed)
    if is_round(mean) and over <= max(slack(mean), completed // 16):
        return mean
    least = mean + bool(over)
    if any((prompt + 1) % step <= 1 for step in _USUAL_PROMPTS):
        return least
    nearby = range(least, least + min(least // 7, 64) + 1)
    return next(filter(is_round, nearby), None) if over and not off and is_round_prompt(prompt) else None
