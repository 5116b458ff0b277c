"""The options that a candidate's command gives vLLM, each under one name and with a typed value."""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, pairwise
from typing import NamedTuple

from pydantic import JsonValue

from ledger import strict_json
from ledger.plan.plan import Candidate

_ALIASES = {
    "tp": "tensor_parallel_size",
    "pp": "pipeline_parallel_size",
    "dp": "data_parallel_size",
    "dcp": "decode_context_parallel_size",
    "pcp": "prefill_context_parallel_size",
    "ep": "enable_expert_parallel",
    "q": "quantization",
    "sc": "speculative_config",
    "cc": "compilation_config",
    "ac": "attention_config",
    "device_memory_utilization": "gpu_memory_utilization",
    "spec_method": "speculative_config.method",
    "spec_model": "speculative_config.model",
    "spec_tokens": "speculative_config.num_speculative_tokens",
}
# vLLM takes any unambiguous start of a flag, and itself suggests `--kv-cache-memory`.
_SHORTENED = (
    *("kv_cache_memory_bytes", "kv_cache_dtype", "gpu_memory_utilization", "max_model_len", "block_size"),
    *("tensor_parallel_size", "pipeline_parallel_size", "cpu_offload_gb", "enable_prefix_caching"),
    *("speculative_config", "mamba_ssm_cache_dtype", "num_gpu_blocks_override", "hf_overrides"),
)
_FLAG = re.compile(r"--?([A-Za-z][\w.+-]*)(?:=(.*))?", re.DOTALL)
_SIZE = re.compile(r"([0-9]{1,18}(?:\.[0-9]{1,18})?)([kmgt])|([0-9]{1,18})([KMGT])")
_SERVES = re.compile(r"(?:^|/)vllm$|^vllm\.entrypoints\.")
_OPERATORS = "();<>|&\n"
_DEEPEST_KEY = 4


class Command(NamedTuple):
    options: dict[str, JsonValue]
    complete: bool
    """Whether it is seen to start vLLM, with no argument that a shell fills in."""


def command_of(candidate: Candidate) -> Command:
    words = _words([*candidate.entrypoint, *candidate.command])
    serving = next((at for at, each in enumerate(words) if _SERVES.search(each)), None)
    options = {key: each for name, value in _flags(words[serving or 0 :]) for key, each in spread(name, value)}
    starts_vllm = serving is not None or bool(candidate.image and not candidate.entrypoint)
    return Command(options, starts_vllm and not any("$" in each or "`" in each for each in words))


def size(text: str) -> int | None:
    """As vLLM reads a suffix: 32k is 32,000 and 32K is 32,768."""
    if not (found := _SIZE.fullmatch(text.strip())):
        return None
    if found[2]:
        return int(float(found[1]) * 1000 ** ("kmgt".index(found[2]) + 1))
    return int(found[3]) << 10 * ("KMGT".index(found[4]) + 1)


def _words(command: Sequence[str]) -> list[str]:
    """With the script of `sh -c` taken apart."""
    for at, each in enumerate(command[:-1]):
        if re.fullmatch(r"-[a-z]{0,4}c", each) and at and command[at - 1].endswith("sh"):
            with suppress(ValueError):
                commands = _commands_in(command[at + 1])
                serving = (words for words in commands if _serves(words))
                return next(serving, [word for words in commands for word in words])
    return list(command)


def _serves(words: Sequence[str]) -> bool:
    """As against `pip install vllm` or `vllm bench`."""
    return any(
        _SERVES.search(word) and (following == "serve" or word.startswith("vllm."))
        for word, following in pairwise([*words, ""])
    )


def _commands_in(script: str) -> list[list[str]]:
    """Each ends at an operator, a redirection or the end of its line. Raises ValueError for an open quote."""
    lines = script.replace("\\\n", " ").replace("\n", "\n\n")  # a comment swallows one line end
    lexer = shlex.shlex(lines, posix=True, punctuation_chars=_OPERATORS)
    lexer.whitespace, lexer.whitespace_split = " \t\r", True
    runs = groupby(filter(None, lexer), key=lambda word: not word.strip(_OPERATORS))
    return [list(words) for is_operator, words in runs if not is_operator]


def _flags(words: Sequence[str]) -> Iterator[tuple[str, JsonValue]]:
    for each, following in zip(words, [*words[1:], None], strict=False):
        if not (found := _FLAG.fullmatch(each)):
            continue
        if found[2] is not None:
            yield found[1], found[2]
        elif found[1].startswith(("no-", "no_")):
            yield found[1][3:], False
        else:
            yield found[1], True if following is None or _FLAG.fullmatch(following) else following


def spread(spelling: str, value: JsonValue) -> Iterator[tuple[str, JsonValue]]:
    """One name for each spelling of an argument, and one entry for each key of a JSON value."""
    head, dot, rest = spelling.lstrip("-").replace("-", "_").partition(".")
    longer = [name for name in _SHORTENED if len(head) >= 8 and name.startswith(head)]
    name = _ALIASES.get(head, longer[0] if len(longer) == 1 else head) + dot + rest
    if isinstance(value, str):
        value = _typed(value)
    if isinstance(value, dict) and name.count(".") < _DEEPEST_KEY:
        for key, each in value.items():
            yield from spread(f"{name}.{key}", each)
    else:
        yield name, value[0] if isinstance(value, list) and len(value) == 1 else value


def _typed(text: str) -> JsonValue:
    for read in (strict_json.loads, int, float):
        with suppress(ValueError):
            value: JsonValue = read(text)
            return value
    return size(text) or text
