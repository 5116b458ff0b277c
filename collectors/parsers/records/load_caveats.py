"""Signs that a level of load did not test what it was meant to. docs/load.md gives the same figures."""

from collections.abc import Sequence
from statistics import median_low

from collectors.parsers.records.load_lines import ClientUse
from collectors.parsers.records.load_requests import Requests
from ledger.plan.load import Caveat

_CLIENT_CPU_PERCENT = 90
_CLIENT_DELAY_US = 10_000
_BACKLOG_US = 50_000
_LEAST_GROUP = 5


def was_client_busy(requests: Requests, use: ClientUse | None) -> bool:
    """It lacked sockets or CPU, or its delays show in the times."""
    return bool(
        requests.causes["client"]
        or (use and use.wall_us >= 10**6 and 100 * use.cpu_us >= _CLIENT_CPU_PERCENT * use.wall_us)
        or requests.delayed_us > max(_CLIENT_DELAY_US * requests.measured, requests.waited_us // 10)
    )


def of_the_load(requests: Requests) -> Caveat | None:
    """Of a level whose requests have all ended."""
    if requests.probe.axis == "concurrency":
        return Caveat.STARVED if _were_streams_starved(requests) else None
    began = min(requests.columns["due"])
    among_others = requests.unmeasured[1:]  # the first went alone
    if not any(each.passed and each.end_us <= began for each in among_others):
        return Caveat.TOO_SHORT
    return Caveat.BACKLOG if _has_grown(requests, "e2e_ms", 2, 10) or _has_grown(requests, "ttft_ms", 10, 50) else None


def _were_streams_starved(requests: Requests) -> bool:
    """While some streams wait for their warm-up answer, the others take all the measured requests, and look well."""
    due, took = requests.columns["due"], requests.columns["e2e_ms"]
    began, usual, midway = min(due), median_low(took), median_low(map(sum, zip(due, took, strict=True)))
    warmups = [each for each in requests.unmeasured if each.is_warmup]
    starved = sum(
        each.first_us > max(midway, each.due_us + 2 * usual) if each.passed else each.end_us > began + usual
        for each in warmups
    )
    return 20 * starved > len(warmups)


def _has_grown(requests: Requests, latency: str, parts: int, slope: int) -> bool:
    """Whether the last part of the arrivals took longer than the first, by a `slope`th of the time between them.

    A short test may end before a growing queue has broken a generous limit.
    """
    due = requests.columns["due"]
    if (size := len(due) // parts) < _LEAST_GROUP:
        return False
    in_order = sorted(range(len(due)), key=due.__getitem__)

    def growth(column: Sequence[int]) -> int:
        return median_low(column[at] for at in in_order[-size:]) - median_low(column[at] for at in in_order[:size])

    return growth(requests.columns[latency]) > max(_BACKLOG_US, growth(due) // slope)
