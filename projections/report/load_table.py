"""A load curve in words and columns. A live run, `gates` and `explain` share it."""

from collections import Counter
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

from ledger.plan.comparison import is_number
from ledger.plan.load import Caveat, spell_level
from ledger.rounding import figure, rounded
from ledger.wording import count, spell
from projections.documents.models.gates import Candidate, LoadCurve, LoadLevel

_BUSY_PERCENT = 25
_CAVEATS: dict[str, str] = {
    Caveat.CLIENT_LIMIT: "the client was the limit",
    Caveat.CUT_OFF: "cut off",
    Caveat.STOPPED_EARLY: "stopped early",
    Caveat.TOO_SHORT: "too short to build up",
    Caveat.BACKLOG: "the backlog grew",
    Caveat.STARVED: "some streams were starved",
    Caveat.NOT_STREAMED: "answers came in bursts",
}


def curves_of(candidate: Candidate) -> Iterator[tuple[str, str, LoadCurve]]:
    """Those of the runs that count, each with its run's id and its probe's name."""
    return ((run.id, name, curve) for run in candidate.runs if not run.retracted for name, curve in run.load.items())


class Latest(NamedTuple):
    run: str
    probe: str
    curve: LoadCurve
    earlier: list[str]
    """What the probe showed in the runs before, each finding once."""


def latest_curves(candidate: Candidate, leaving_out: Container[str] = ()) -> Iterator[Latest]:
    """One table for each probe, however many runs there are."""
    by_probe: dict[str, list[tuple[str, LoadCurve]]] = {}
    for run, probe, curve in curves_of(candidate):
        if curve.levels and run not in leaving_out:
            by_probe.setdefault(probe, []).append((run, curve))
    for probe, (*earlier, (run, curve)) in by_probe.items():
        found = Counter(summary(each) if each.slo else "" for _, each in earlier)
        said = [": ".join(filter(None, [count(times, "earlier run"), text])) for text, times in found.items()]
        yield Latest(run, probe, curve, said)


def slo_in_words(slo: Mapping[str, float]) -> str:
    limits = (f"{key.removesuffix('_ms').upper()} {spell(ms)} ms" for key, ms in slo.items() if key != "share")
    return f"{spell(round(100 * slo['share'], 6))}% within {', '.join(limits)}"


def summary(curve: LoadCurve) -> str:
    if not curve.slo:
        return "times in ms; no SLO was set"
    slo = slo_in_words(curve.slo)
    if not curve.capacity:
        return f"{'no capacity was shown' if curve.capacity is None else 'even the lowest level missed'} for {slo}"
    return f"holds {curve.axis} {spell_level(curve.capacity)} with {slo}"


def rows(axis: str, levels: Sequence[LoadLevel], slo: Mapping[str, float] | None = None) -> list[list[str]]:
    """The header first. A column that no level fills is left out."""
    columns = {
        "streams" if axis == "concurrency" else axis: [spell_level(level.level) for level in levels],
        "TTFT p50/95": [_figures(level, "ttft_ms.p50", "ttft_ms.p95", slo=slo) for level in levels],
        "TPOT p50/95": [_figures(level, "tpot_ms.p50", "tpot_ms.p95", slo=slo) for level in levels],
        "req/s": [_figures(level, "requests_per_s") for level in levels],
        "tok/s": [_figures(level, "output_tokens_per_s") for level in levels],
        "J/tok": [_figures(level, "joules_per_token") for level in levels],
        "in SLO": [_within(level) for level in levels],
        "SLO": [str(level.facts.get("slo", "")) for level in levels],
    }
    filled = [[title, *cells] for title, cells in columns.items() if any(cells)]
    return [list(row) for row in zip(*filled, strict=True)]


def notes(levels: Sequence[LoadLevel]) -> list[tuple[str, str]]:
    """What may have moved the figures, with the levels that it is said of."""
    said = [(f"at {spell_level(level.level)}", "; ".join(_remarks(level))) for level in levels]
    shares = {level.level: level.facts.get("host.other_cpu_percent") for level in levels}
    if busy := {at: share for at, share in shares.items() if is_number(share) and share >= _BUSY_PERCENT}:
        axis = "concurrency" if levels[0].name.startswith("c") else "rate"
        where = f"{axis} {', '.join(map(spell_level, busy))}"
        said.append(("busy host", f"other processes took up to {max(busy.values()):.0f}% of its CPU, at {where}"))
    return [(label, text) for label, text in said if text]


def in_one_line(level: LoadLevel, slo: Mapping[str, float] | None = None) -> str:
    titles, cells = (row[1:] for row in rows("level", [level], slo))
    units = ("" if "p50" not in title else " ms" for title in titles)
    figures = (
        f"{title} {cell}{unit}".removeprefix("SLO ") for title, cell, unit in zip(titles, cells, units, strict=True)
    )
    return "; ".join(filter(None, [", ".join(figures), *(text for _, text in notes([level]))]))


def _remarks(level: LoadLevel) -> Iterator[str]:
    def number(name: str) -> float:
        return value if is_number(value := level.facts.get(name)) else 0

    if caveat := level.facts.get("caveat"):
        delay = figure(max(number("client.lateness_ms.p99"), number("client.lag_ms.p99")), "client.lag_ms")
        use = f" (it fell up to {delay} behind, and got {number('client.cpu_percent'):.0f}% of a core)"
        yield _CAVEATS.get(str(caveat), "not reliable") + (use if caveat == Caveat.CLIENT_LIMIT else "")
    if cause := level.facts.get("cause"):
        counts = {"failed": number("failed"), "failed in warm-up or cool-down": number("unmeasured_failed")}
        yield ", ".join(f"{amount:,} {words}" for words, amount in counts.items() if amount) + f" ({cause})"
    if queue := number("server.queue.max"):
        yield f"queue {queue:,}"
    if preemptions := number("server.preemptions"):
        yield count(int(preemptions), "preemption")
    if (hit_rate := number("server.prefix_cache_hit_rate")) >= 0.01:
        yield f"{hit_rate:.0%} prefix-cache hits"


def _within(level: LoadLevel) -> str:
    within, passed, failed = (level.facts.get(name) for name in ("within_slo", "passed", "failed"))
    return f"{within:,}/{passed + failed:,}" if is_number(within) and is_number(passed) and is_number(failed) else ""


def _figures(level: LoadLevel, *names: str, slo: Mapping[str, float] | None = None) -> str:
    """Where no request passed, a latency would only repeat the time-out."""
    if not level.facts.get("passed"):
        return ""
    limits = [limit for key, limit in (slo or {}).items() if names[0].startswith(key)]
    return "/".join(rounded(value, name, limits) for name in names if is_number(value := level.facts.get(name)))
