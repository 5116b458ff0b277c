"""The arguments that a candidate gives vLLM, from its `settings`, its `command` and, failing those, a log."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from pydantic import JsonValue

from ledger import strict_json
from ledger.bodies.forecasts import Status
from ledger.comparison import is_number
from ledger.history import Observed
from ledger.plan import Candidate
from projections.fit.intervals import GIB, Interval, Source, UnresolvedError, sources_of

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
_LARGEST = 2**50
_DEEPEST_KEY = 4


class Given(NamedTuple):
    value: JsonValue
    status: Status
    origin: str
    sources: tuple[Source, ...] = ()


@dataclass(frozen=True)
class Arguments:
    given: Mapping[str, Given] = field(default_factory=dict)
    complete: bool = True
    """Whether an argument that is not here is known to be left at vLLM's default."""

    def value(self, name: str) -> JsonValue:
        return self.given[name].value if name in self.given else None

    def origin(self, name: str) -> str:
        return self.given[name].origin if name in self.given else "vLLM's default"

    def standing(self, name: str, value: float = 0) -> Interval:
        """A figure that follows from this argument, or from its absence, and is as well known."""
        if given := self.given.get(name):
            return Interval.exactly(value, given.status, given.sources)
        return Interval.exactly(value, "confirmed" if self.complete else "assumed")

    def number(self, name: str, least: float = 0, most: float = _LARGEST) -> Interval | None:
        if (value := self.value(name)) is None:
            return None
        if not is_number(value) or not least <= value <= most:
            raise UnresolvedError(f"{flag(name)} is not a number from {least:,} to {most:,}")
        return self.standing(name, value)

    def count(self, name: str, least: int = 1, most: int = _LARGEST) -> Interval | None:
        if (number := self.number(name, least, most)) and number.low % 1:
            raise UnresolvedError(f"{flag(name)} is not a whole number")
        return number

    def under(self, name: str) -> dict[str, JsonValue]:
        """An argument with the keys of its JSON value. What is switched off is as good as absent."""
        return {key: each.value for key, each in self.given.items() if each.value and key.partition(".")[0] == name}


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def size(text: str) -> int | None:
    """As vLLM reads a suffix: 32k is 32,000 and 32K is 32,768."""
    if not (found := _SIZE.fullmatch(text.strip())):
        return None
    if found[2]:
        return int(float(found[1]) * 1000 ** ("kmgt".index(found[2]) + 1))
    return int(found[3]) << 10 * ("KMGT".index(found[4]) + 1)


def declared(candidate: Candidate) -> Arguments:
    """The command outweighs the settings, because it is what runs."""
    words = _words([*candidate.entrypoint, *candidate.command])
    serving = next((at for at, each in enumerate(words) if _SERVES.search(each)), None)
    stated = [
        *((name, value, "the plan's settings") for name, value in candidate.settings.items()),
        *((name, value, "the plan's command") for name, value in _flags(words[serving or 0 :])),
    ]
    if (space := candidate.env.get("VLLM_CPU_KVCACHE_SPACE", "")).isdecimal() and len(space) < 7:
        stated.append(("kv_cache_memory_bytes", int(space) * GIB, "VLLM_CPU_KVCACHE_SPACE in the plan"))
    given = {
        key: Given(each, "confirmed", origin) for name, value, origin in stated for key, each in _spread(name, value)
    }
    if "max_model_len" not in given and (expected := candidate.expect.get("engine.max_model_len")):
        given["max_model_len"] = Given(expected, "confirmed", "the plan's expect")
    starts_vllm = serving is not None or bool(candidate.image and not candidate.entrypoint)
    return Arguments(given, complete=starts_vllm and not any(each.startswith(("$", "`")) for each in words))


def as_started(plan: Arguments, requested: Sequence[Observed], run: str) -> Arguments:
    """A start's own arguments. Its log lists all that are not at their default."""
    logged = {
        key: Given(value, "measured", f"the log of run {run[:8]}", sources_of(observed))
        for observed in requested
        for key, value in _spread(observed.fact.name.removeprefix("requested."), observed.value)
        if key in plan.given or not plan.complete
    }
    return Arguments({**plan.given, **logged}, complete=plan.complete or bool(requested))


def filled_in(plan: Arguments, start: Arguments, of_start: Arguments, run: str) -> Arguments:
    """Where a plan has no command, what it says of neither candidate is taken to be the same in both."""
    if plan.complete:
        return plan
    told = {name.partition(".")[0] for name in (*plan.given, *of_start.given)}
    inherited = {
        name: Given(given.value, "assumed", f"as in run {run[:8]}", given.sources)
        for name, given in start.given.items()
        if name.partition(".")[0] not in told and name != "kv_cache_memory_bytes"
    }
    return Arguments({**inherited, **plan.given}, complete=False)


def _words(command: Sequence[str]) -> list[str]:
    """With the script of `sh -c` taken apart."""
    for at, each in enumerate(command[:-1]):
        if re.fullmatch(r"-[a-z]{0,4}c", each) and at and command[at - 1].endswith("sh"):
            with suppress(ValueError):
                return [word for word in shlex.split(command[at + 1].replace("\\\n", " ")) if word]
    return list(command)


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


def _spread(spelling: str, value: JsonValue) -> Iterator[tuple[str, JsonValue]]:
    """One name for each spelling of an argument, and one entry for each key of a JSON value."""
    head, dot, rest = spelling.lstrip("-").replace("-", "_").partition(".")
    longer = [name for name in _SHORTENED if len(head) >= 8 and name.startswith(head)]
    name = _ALIASES.get(head, longer[0] if len(longer) == 1 else head) + dot + rest
    if isinstance(value, str):
        value = _typed(value)
    if isinstance(value, dict) and name.count(".") < _DEEPEST_KEY:
        for key, each in value.items():
            yield from _spread(f"{name}.{key}", each)
    else:
        yield name, value[0] if isinstance(value, list) and len(value) == 1 else value


def _typed(text: str) -> JsonValue:
    for read in (strict_json.loads, int, float):
        with suppress(ValueError):
            value: JsonValue = read(text)
            return value
    return size(text) or text
