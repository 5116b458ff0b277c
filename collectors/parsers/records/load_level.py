"""What one try of one level of load comes to. The probe steers by the same code that later reads its record."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from statistics import fmean

from collectors.parsers.records import load_caveats
from collectors.parsers.records.load_lines import ClientUse, Request, Sample
from collectors.parsers.records.load_requests import LATENCIES, Requests
from collectors.parsers.records.probe_figures import pass_rates
from ledger import statistics
from ledger.events.facts import Citation, Fact
from ledger.plan.figures import PASS_RATES
from ledger.plan.load import PERCENTILES, Caveat, Step
from ledger.plan.probes import Load

THROUGHPUTS = ("requests_per_s", "output_tokens_per_s", "goodput_per_s")

_NOISE = (
    *("client.lateness_ms.p99", "client.lag_ms.p99", "client.cpu_percent", "host.other_cpu_percent"),
    *("server.queue.max", "server.preemptions", "server.prefix_cache_hit_rate"),
)

_Figures = Iterator[tuple[str, float | str, int | None]]
"""Each with the one line that shows it, where there is one."""


def fact_names(probe: Load) -> list[str]:
    latencies = [name for name in LATENCIES if name != "tpot_ms" or probe.output_tokens > 1]
    return [
        *("planned", "passed", "failed", *PASS_RATES, "unmeasured_failed", "cause", "caveat", "prompt_tokens.mean"),
        *(f"{name}.p{percent}" for name in latencies for percent in PERCENTILES),
        *("requests_per_s", "output_tokens_per_s", *_NOISE, "power_w", "joules_per_token"),
        *(("slo", "within_slo", "goodput_per_s") if probe.slo else ()),
    ]


class Level:
    def __init__(self, probe: Load, step: Step, line: int) -> None:
        self.probe, self.step, self.requests = probe, step, Requests(probe)
        self.first_line = self.last_line = line
        self._samples: list[Sample] = []
        self._client: ClientUse | None = None
        self._thresholds = (
            statistics.thresholds(probe.requests, statistics.as_written(probe.slo.share)) if probe.slo else None
        )

    def add(self, number: int, line: Request | Sample | ClientUse) -> None:
        self.last_line = number
        match line:
            case Request():
                self.requests.add(number, line)
            case Sample():
                self._samples.append(line)
            case ClientUse():
                self._client = line

    @property
    def is_hopeless(self) -> bool:
        """The rest could not save it, so stopping here changes no outcome."""
        return self._thresholds is not None and self.requests.sure_misses >= self._thresholds.missed_from

    @property
    def is_cut_off(self) -> bool:
        return not self._client or (self.requests.measured < self.probe.requests and not self.is_hopeless)

    @cached_property
    def caveat(self) -> Caveat | None:
        """Of a level that has ended."""
        requests = self.requests
        is_refused = self._thresholds is not None and requests.refused >= self._thresholds.missed_from
        if load_caveats.was_client_busy(requests, self._client) and not is_refused:
            return Caveat.CLIENT_LIMIT
        is_unstreamed = 20 * requests.not_streamed > requests.measured
        if self._test() == "missed" and not self.is_hopeless and not is_unstreamed:
            return Caveat.CLIENT_LIMIT  # its delays are all that makes the level a miss
        if self.is_cut_off:
            return Caveat.CUT_OFF
        if requests.measured < self.probe.requests:
            return Caveat.STOPPED_EARLY
        return load_caveats.of_the_load(requests) or (Caveat.NOT_STREAMED if is_unstreamed else None)

    def outcome(self) -> statistics.Outcome:
        if self.is_hopeless and self.caveat != Caveat.CLIENT_LIMIT:
            return "missed"
        return "met" if self._test() == "met" and self.caveat in (None, Caveat.NOT_STREAMED) else "undecided"

    def facts(self) -> list[Fact]:
        known, whole = set(fact_names(self.probe)), Citation(line=self.first_line, last_line=self.last_line)
        return [
            Fact(name=name, value=value, citations=[Citation(line=line) if line else whole])
            for name, value, line in (*self._figures(), *self._noise())
            if name in known
        ]

    def _test(self) -> statistics.Outcome | None:
        return self._thresholds.outcome(self.requests.measured - self.requests.within_slo) if self._thresholds else None

    def _figures(self) -> _Figures:
        requests = self.requests
        yield "planned", self.probe.requests, 1
        yield "slo", self.outcome(), None
        if self.caveat:
            yield "caveat", self.caveat.value, None
        yield "failed", requests.measured - requests.passed, None
        yield "unmeasured_failed", sum(not each.passed for each in requests.unmeasured), None
        yield from (("cause", cause, requests.examples[cause][0]) for cause, _ in requests.causes.most_common(1))
        if self.is_cut_off:
            return
        yield "passed", requests.passed, None
        yield "within_slo", requests.within_slo, None
        yield from ((name, rate, None) for name, rate in pass_rates(requests.passed, requests.measured).items())
        for name in LATENCIES:
            yield from self._percentiles(name, name, PERCENTILES)
        if requests.passed:
            yield "prompt_tokens.mean", round(requests.prompt_tokens / requests.passed, 1), None
        (began, ended), served = requests.window(), requests.served_per_s()
        yield "requests_per_s", float(round(served, 4)), None
        yield "output_tokens_per_s", float(round(served * self.probe.output_tokens, 2)), None
        yield "goodput_per_s", float(round(served * requests.within_slo / max(requests.passed, 1), 4)), None
        readings = [each.power_w for each in self._samples if began <= each.at_us <= ended]
        if readings and None not in readings:
            watts = fmean(each or 0 for each in readings)
            yield "power_w", round(watts, 1), None
            if served:
                yield "joules_per_token", round(watts / float(served * self.probe.output_tokens), 5), None

    def _percentiles(self, name: str, column: str, percents: Sequence[int]) -> _Figures:
        values = self.requests.columns[column]
        in_order = sorted(range(len(values)), key=values.__getitem__)
        for percent in percents if values else ():
            at = in_order[statistics.nearest_rank(percent, len(values))]
            yield f"{name}.p{percent}", values[at] / 1000, self.requests.columns["line"][at]

    def _noise(self) -> _Figures:
        yield from self._percentiles("client.lateness_ms", "lateness", [99])
        yield from self._percentiles("client.lag_ms", "lag", [99])
        if self._client and self._client.wall_us:
            yield "client.cpu_percent", round(100 * self._client.cpu_us / self._client.wall_us, 1), None
        if (other := self._growth("other_cpu_s")) is not None and (total := self._growth("host_cpu_s")):
            yield "host.other_cpu_percent", round(100 * min(other / total, 1), 1), None
        if queue := [each.waiting for each in self._samples[1:] if each.waiting is not None]:
            yield "server.queue.max", int(max(queue)), None
        if (preemptions := self._growth("preemptions")) is not None:
            yield "server.preemptions", int(preemptions), None
        if (hits := self._growth("cache_hits")) is not None and (queries := self._growth("cache_queries")):
            yield "server.prefix_cache_hit_rate", round(min(hits / queries, 1), 4), None

    def _growth(self, counter: str) -> float | None:
        values: list[float] = [value for each in self._samples if (value := getattr(each, counter)) is not None]
        return max(values[-1] - values[0], 0.0) if values[1:] else None
