"""The probes and gates of a first plan. They ask nothing that a sound server of any model could fail."""

from collections.abc import Sequence

from evidence_ledger.record.drafts.draft import Draft, Section
from ledger.plan.command_line import Options
from ledger.plan.values import taken

STARTED = Section("gates.started", {"require": ["engine.outcome == 'ready'"]})
# For hybrid and sliding-window models, vLLM up to 0.20 logs fewer tokens than its cache holds. Its V0 logs none.
BY_CONCURRENCY = "engine.max_concurrency >= 1"
BY_TOKENS = "engine.kv_cache_tokens >= engine.max_model_len"

_INPUT_TOKENS, _OUTPUT_TOKENS = 128, 32
_GENERATES = (None, "auto", "none", "generate", "draft")


def gate(name: str, require: Sequence[str], comment: str = "", examples: Sequence[str] = ()) -> Section:
    return Section(f"gates.{name}", {"after": ["started"], "require": list(require)}, comment, examples)


def context_gate(comparison: str) -> Section:
    return gate("context", [comparison], "The KV cache holds a request of the full context.")


def only_pools(options: Options) -> bool:
    """Whether the command says that the model gives embeddings or scores, and no text."""
    is_converted = any(taken(key, options.get(key)) not in _GENERATES for key in ("runner", "task", "convert"))
    return is_converted or any(map(options.get, ("is_embedding", "embedding", "embeddings", "reranking")))


def add_live(draft: Draft, options: Sequence[Options]) -> None:
    """`options` are those of each candidate's server."""
    draft.sections.append(STARTED)
    if all(map(only_pools, options)):
        draft.left_out.append("the checks that ask for text, since a pooling model generates none")
        return
    is_vllm = all(table.get("engine", "vllm") == "vllm" for table in draft.candidates.values())
    draft.sections.append(context_gate(BY_CONCURRENCY if is_vllm else BY_TOKENS))
    if is_vllm:
        why = "A request that fills the context is served, and one token more is refused."
        draft.sections += [
            Section("probes.boundary", {"kind": "boundary", "timeout_s": 1800}, why),
            gate("boundary", ["boundary.passed == boundary.planned"]),
        ]
    else:
        draft.left_out.append("the boundary probe, which holds a server to vLLM's way of counting")
    limits = [taken("max_model_len", each.get("max_model_len")) for each in options]
    room = min((each for each in limits if type(each) is int and each > 0), default=4 * _INPUT_TOKENS)
    output_tokens = max(2, min(_OUTPUT_TOKENS, room // 4))
    answers = {
        "kind": "chat",
        "api": "completions",
        "max_tokens": min(16, output_tokens),
        "request": {"temperature": 0},
        "cases": [{"prompt": "Monday, Tuesday, Wednesday,", "pattern": r"\w"}],
    }
    load = {
        "kind": "load",
        "concurrency": [1, 4, 16],
        "requests": 16,
        "input_tokens": max(1, min(_INPUT_TOKENS, room // 2)),
        "output_tokens": output_tokens,
    }
    draft.sections += [
        Section("probes.answers", answers, "It answers in words. To check chat, remove `api` and `max_tokens`."),
        gate("answers", ["answers.passed == answers.planned"]),
        Section(
            "probes.load",
            load,
            "A brief load curve. For a capacity, give an SLO.",
            ["slo = { ttft_ms = 500, tpot_ms = 40 }  # and raise `requests` to 200: 16 can never show that it is met"],
        ),
        gate("load", ["load.failed == 0"], examples=['With an SLO, also require "load.capacity.concurrency >= 4".']),
    ]
