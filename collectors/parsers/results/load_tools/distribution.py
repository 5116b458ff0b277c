"""The statistics of a latency, by NumPy's defaults, which the load tools use."""

import math
from collections.abc import Collection, Set

_SAMPLED_EVERY = 64
_MOST_RANKS = 16


def statistics(names: Collection[str], values: list[float]) -> dict[str, float]:
    """The population's deviation, and percentiles by linear interpolation. Names are like `mean`, `std` and `p99`."""
    mean = math.fsum(values) / len(values)
    found = {"mean": mean, "std": math.sqrt(math.fsum((each - mean) * (each - mean) for each in values) / len(values))}
    percents = {name: 50 if name == "median" else float(name[1:]) for name in names if name not in found}
    positions = {name: (len(values) - 1) * percent / 100 for name, percent in percents.items()}
    ordered = at_ranks(values, {rank for each in positions.values() for rank in (math.floor(each), math.ceil(each))})
    for name, position in positions.items():
        below, above = ordered[math.floor(position)], ordered[math.ceil(position)]
        found[name] = below + (above - below) * (position % 1)
    return {name: found[name] for name in names}


def at_ranks(values: list[float], ranks: Set[int]) -> dict[int, float]:
    """What `sorted(values)` has there. Of millions, only those are sorted that a sample shows to be near a rank."""
    sample, found = sorted(values[::_SAMPLED_EVERY]), {}
    reach = 3 * math.isqrt(len(sample))  # six standard errors of the median's place
    rest, near, lesser = values, list[float](), 0
    for rank in sorted(ranks):
        if rank >= lesser + len(near) and len(ranks) <= _MOST_RANKS:
            place = rank // _SAMPLED_EVERY
            low = sample[place - reach] if place > reach else -math.inf
            high = sample[place + reach] if place + reach < len(sample) else math.inf
            rest = [each for each in rest if each >= low]
            near, lesser = sorted([each for each in rest if each <= high]), len(values) - len(rest)
        if not lesser <= rank < lesser + len(near):
            near, lesser = sorted(values), 0
        found[rank] = near[rank - lesser]
    return found
