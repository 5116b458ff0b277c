"""Whether a result's figures agree with each other. Those that do not give no fact."""

from collections.abc import Mapping

from collectors.parsers.results.aggregations import agrees, rounding_of
from collectors.parsers.results.load_tools.level import OUTCOMES, Level

# Each rate is the sum of these totals over the duration.
RATES = {
    "request_throughput": ("completed",),
    "output_throughput": ("total_output_tokens",),
    "total_token_throughput": ("total_input_tokens", "total_output_tokens"),
}


def rates_from(figures: Mapping[str, float]) -> dict[str, float]:
    return {
        rate: sum(figures[total] for total in totals) / figures["duration"]
        for rate, totals in RATES.items()
        if figures.get("duration") and figures.keys() >= {*totals}
    }


def audit_rates(level: Level, recomputed: Mapping[str, float]) -> None:
    """Where a rate is wrong, so may be any figure in it that neither the rows nor another rate bears out."""
    figures = level.values() | dict(recomputed)
    borne_out, wrong = set(recomputed), {}
    for rate, expected in rates_from(figures).items():
        if rate in figures and _is_rounding(level, rate, expected):
            borne_out |= {"duration", *RATES[rate]}
        elif rate in figures:
            wrong[rate] = expected
    for rate, expected in wrong.items():
        level.findings.dispute(
            level.grounds(*(name for name in (rate, "duration", *RATES[rate]) if name not in borne_out)),
            f"{rate} is {figures[rate]}, but {' and '.join(RATES[rate])} over duration is {expected:.10g}",
        )


def audit_counts(level: Level) -> None:
    """Fewer outcomes than requests is no contradiction: the judge holds the rest against the latencies."""
    sent, ended = level.value("num_prompts"), level.ended()
    if sent is not None and ended > sent:
        level.findings.dispute(
            level.grounds("num_prompts", *OUTCOMES), f"{sent} requests were sent, but {ended} have an outcome"
        )


def _is_rounding(level: Level, rate: str, expected: float) -> bool:
    """The duration may be rounded as well as the rate. A printed table's are, however coarse that makes them."""
    stated, duration = level.value(rate), level.value("duration")
    if not level.rounding:
        return agrees(stated, expected, expected * rounding_of(duration) / duration)
    of_rate, of_duration = (level.rounding[str(level.grounds(name)[0][0])] for name in (rate, "duration"))
    return bool(abs(stated - expected) <= (expected * of_duration / (duration - of_duration) + of_rate) * (1 + 1e-9))
