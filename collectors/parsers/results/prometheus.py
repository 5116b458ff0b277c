"""One scrape of a server's /metrics, with short names for vLLM's series."""

import re
from collections.abc import Callable, Iterator, Sequence
from fractions import Fraction
from typing import Any, BinaryIO

from collectors.parsers.base import Format, ParseResult
from collectors.parsers.cache_config import NULL_IF_NOT_SET, SETTINGS, overstates_tokens, sums_blocks, typed
from collectors.parsers.results.aggregations import AbsentError, Aggregate, Match, is_finite, plain, take
from collectors.parsers.results.findings import Findings, check_selectors
from collectors.parsers.results.named_model import add_names
from collectors.parsers.results.scrape import Scrape
from ledger import limits
from ledger.plan.sources import Source

# A metric's names, the newest first, and how its series combine over engines.
_VALUES = {
    "requests_running": (["num_requests_running"], "sum"),
    "requests_waiting": (["num_requests_waiting"], "sum"),
    "requests_finished": (["request_success_total"], "sum"),
    "preemptions": (["num_preemptions_total"], "sum"),
    "prompt_tokens": (["prompt_tokens_total"], "sum"),
    "generation_tokens": (["generation_tokens_total"], "sum"),
    "prefix_cache_queries": (["prefix_cache_queries_total", "gpu_prefix_cache_queries_total"], "sum"),
    "prefix_cache_hits": (["prefix_cache_hits_total", "gpu_prefix_cache_hits_total"], "sum"),
    "kv_cache_usage": (["kv_cache_usage_perc", "gpu_cache_usage_perc"], "max"),
}
_ENDINGS = {"requests_aborted": "abort", "requests_errored": "error"}
_INFERENCE = re.compile(
    r"/(completions|responses|messages|embeddings|transcriptions|translations|generate|invocations|pooling|classify"
    r"|score|rerank)/?\Z"
)
_HISTOGRAMS = {
    "ttft_ms": ["time_to_first_token_seconds"],
    "itl_ms": ["inter_token_latency_seconds", "time_per_output_token_seconds"],
    "tpot_ms": ["request_time_per_output_token_seconds"],
    "e2el_ms": ["e2e_request_latency_seconds"],
    "queue_ms": ["request_queue_time_seconds"],
}
_PERCENTILES = (50, 90, 99)
_CAPACITIES = {
    "kv_cache_tokens": "kv_cache_size_tokens",
    "gpu_blocks": "num_gpu_blocks",
    "max_concurrency": "kv_cache_max_concurrency",
}
_SIGN = re.compile(
    r"^(?:# TYPE [\w:]++ (?:counter|gauge|histogram|summary|untyped)"
    r'|[A-Za-z_][\w:]*+\{\w++="[^\n]{1,4096}\} [-+.\deE]++)\r?$',
    re.MULTILINE,
)
_OF_DCGM = re.compile(r"^[ \t]*+DCGM_FI_\w++\{", re.MULTILINE)
_OF_AN_ENGINE = re.compile(r"^(?:vllm|sglang|llamacpp):", re.MULTILINE)


class VllmSeries:
    """Each method gives one fact, or raises AbsentError."""

    def __init__(self, metrics: dict[str, list[dict[str, Any]]]) -> None:
        self._metrics = metrics

    def model_labels(self) -> Iterator[Match]:
        for name, series in self._metrics.items():
            for at, each in enumerate(series if name.startswith(("vllm:", "sglang:")) else []):
                if model := each["labels"].get("model_name"):
                    yield Match((name, at), model)

    def models(self) -> dict[str, Match]:
        found: dict[str, Match] = {}
        for match in self.model_labels():
            found.setdefault(match.value, match)
        return found

    def model(self) -> Aggregate:
        if not (models := self.models()):
            raise AbsentError("no series has the label model_name")
        return take("one", list(models.values()))

    def value(self, names: Sequence[str], how: str) -> Aggregate:
        return take(how, self._series(names))

    def ended_by(self, reason: str) -> Aggregate:
        every = self._series(["request_success_total"])
        if not (matches := [each for each in every if self._label(each, "finished_reason") == reason]):
            raise AbsentError(f"no series has finished_reason {reason}")
        return take("sum", matches)

    def responses_5xx(self) -> Aggregate:
        """The engine's own series know nothing of a request that failed before it got there."""
        series = enumerate(self._metrics.get("http_requests_total", []))
        every = [Match(("http_requests_total", at), each["value"]) for at, each in series]
        if not (asked := [each for each in every if _INFERENCE.search(self._label(each, "handler") or "")]):
            raise AbsentError("the file has no http_requests_total of an inference handler")
        failed = [each for each in asked if (self._label(each, "status") or "").startswith("5")]
        return take("sum", failed) if failed else Aggregate(0, [each.location for each in asked])

    def setting(self, label: str) -> Aggregate:
        matches = self._cache_config(label)
        if len({match.value for match in matches}) > 1:
            raise AbsentError(f"the engines differ in {label}")
        return Aggregate(matches[0].value, [match.location for match in matches])

    def capacity(self, label: str) -> Aggregate:
        """Of the smallest engine."""
        matches = self._cache_config(label)
        engines = [each["labels"] for each in self._metrics["vllm:cache_config_info"]]
        if label == "num_gpu_blocks" and sums_blocks(engines):
            raise AbsentError("vLLM gives the sum over its data-parallel engines")
        if label != "num_gpu_blocks" and overstates_tokens(engines):
            raise AbsentError("vLLM gives one data-parallel engine's, and another has fewer blocks")
        return take("min", matches)

    def _cache_config(self, label: str) -> list[Match]:
        labels = [(each.location, self._label(each, label)) for each in self._series(["cache_config_info"])]
        if not all(text and (text != "None" or label in NULL_IF_NOT_SET) for _, text in labels):
            raise AbsentError(f"vllm:cache_config_info gives no {label}")
        return [Match(location, typed(text)) for location, text in labels]

    def mean(self, names: Sequence[str]) -> Aggregate:
        count, total = self._observations(names), self.value([f"{name}_sum" for name in names], "sum")
        return Aggregate(
            plain(1000 * Fraction(str(total.value)) / Fraction(count.value)), [*total.grounds, *count.grounds]
        )

    def at_most(self, names: Sequence[str], percent: int) -> Aggregate:
        """Buckets only bound a percentile, so this is the lowest bound that is certain."""
        count = self._observations(names)
        buckets = self.buckets(names)
        for bound in sorted(bound for bound in buckets if is_finite(bound)):
            reached = take("sum", buckets[bound])
            if 100 * reached.value >= percent * count.value:
                return Aggregate(plain(1000 * Fraction(str(bound))), [*reached.grounds, *count.grounds])
        raise AbsentError("it lies above the highest bucket")

    def buckets(self, names: Sequence[str]) -> dict[Any, list[Match]]:
        by_bound: dict[Any, list[Match]] = {}
        for each in self._series([f"{name}_bucket" for name in names]):
            by_bound.setdefault(typed(self._label(each, "le")), []).append(each)
        return by_bound

    def _observations(self, names: Sequence[str]) -> Aggregate:
        count = self.value([f"{name}_count" for name in names], "sum")
        if count.value <= 0:
            raise AbsentError("no request measured it")
        return count

    def _series(self, names: Sequence[str]) -> list[Match]:
        for name in (f"vllm:{name}" for name in names):
            if name in self._metrics:
                return [Match((name, at), each["value"]) for at, each in enumerate(self._metrics[name])]
        raise AbsentError(f"the file has no vllm:{names[0]}")

    def _label(self, match: Match, label: str) -> Any:
        name, at = match.location
        return self._metrics[str(name)][int(at)]["labels"].get(label)


_RECIPES: dict[str, tuple[Callable[..., Aggregate], tuple[Any, ...]]] = {
    "model": (VllmSeries.model, ()),
    **{name: (VllmSeries.value, how) for name, how in _VALUES.items()},
    **{name: (VllmSeries.ended_by, (reason,)) for name, reason in _ENDINGS.items()},
    "responses_5xx": (VllmSeries.responses_5xx, ()),
    **{name: (VllmSeries.capacity, (label,)) for name, label in _CAPACITIES.items()},
    **{name: (VllmSeries.setting, (label,)) for name, label in SETTINGS.items()},
    **{f"{name}.mean": (VllmSeries.mean, (names,)) for name, names in _HISTOGRAMS.items()},
    **{
        f"{name}.p{percent}_at_most": (VllmSeries.at_most, (names, percent))
        for name, names in _HISTOGRAMS.items()
        for percent in _PERCENTILES
    },
}


def parse(stream: BinaryIO, source: Source) -> list[ParseResult]:
    scrape = Scrape.read(stream)
    findings, vllm = Findings(scrape.metrics, scrape.cite), VllmSeries(scrape.metrics)
    if scrape.cut_at:
        findings.notes.append(f"line {scrape.cut_at} has no line end, so the file may be cut off")
        findings.withhold([(name,) for name in scrape.incomplete], "the file is cut off within its metric")
    if not any(name.startswith("vllm:") for name in scrape.metrics):
        findings.notes.append("the file has none of vLLM's series, so only the plan's selectors give facts")
        if len(named := list(vllm.models().values())) == 1:
            findings.add("model", named[0].value, named[0].location)
    elif len(vllm.models()) > 1:
        findings.notes.append("the file has series of several models, so only the plan's selectors give facts")
    else:
        _audit(vllm, scrape, findings)
        for name, (method, arguments) in _RECIPES.items():
            try:
                taken = method(vllm, *arguments)
            except AbsentError as reason:
                findings.omit(name, str(reason))
            else:
                findings.add(name, taken.value, *taken.grounds)
    findings.select(source.facts)
    if len(vllm.models()) > 1 and "model" not in source.facts:
        read = {location[:2] for location in findings.grounds}
        add_names(findings, [each for each in vllm.model_labels() if each.location in read])
    return [findings.reading()]


def recognises(head: str) -> bool:
    """The DCGM exporter's text has a format of its own, though a plan may select from it with this one."""
    is_of_gpus = _OF_DCGM.search(head) and not _OF_AN_ENGINE.search(head)
    return bool(_SIGN.search("\n".join(head.lstrip().split("\n", 5)[:5]))) and not is_of_gpus


def _audit(vllm: VllmSeries, scrape: Scrape, findings: Findings) -> None:
    """A histogram's last bucket holds every observation, so it must equal the count."""
    for name in (name for names in _HISTOGRAMS.values() for name in names):
        parts = [f"vllm:{name}_{part}" for part in ("bucket", "count", "sum")]
        try:
            count, last = vllm.value([f"{name}_count"], "sum"), vllm.buckets([name]).get("+Inf")
            held = take("sum", last).value if last else count.value
        except AbsentError:
            continue
        if held != count.value and parts[0] not in scrape.incomplete:
            findings.dispute([(part,) for part in parts], f"{parts[1]} is {count.value}, but its buckets hold {held}")


FORMAT = Format(
    "prometheus",
    2,
    parse,
    recognises,
    tuple(_RECIPES),
    options=frozenset({"facts"}),
    most_bytes=limits.JSON_BYTES,
    check=check_selectors,
)
