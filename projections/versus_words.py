"""What a comparison with a baseline came to, in words."""

from collections.abc import Callable, Iterator
from statistics import median

from pydantic import JsonValue

from ledger import statistics
from ledger.state.run import Observed
from ledger.wording import count, rounded, spell
from projections.judge.measurements import Sample
from projections.judge.versus import Versus


def in_words(versus: Versus, disclose: Callable[[Observed, JsonValue], JsonValue]) -> str:
    return f"{versus.comparison.text.strip()}: {'; '.join(_parts(versus, disclose))}"


def _parts(versus: Versus, disclose: Callable[[Observed, JsonValue], JsonValue]) -> Iterator[str]:
    def figure(sample: Sample) -> str:
        if numbers := sample.numbers():
            return rounded(median(numbers))
        seen = (view.fact(sample.facts[0]) for view in sample.counted)
        return " and ".join(dict.fromkeys(spell(disclose(each, None)) for each in seen if each))

    own, theirs, ratio, is_ordering = versus.own, versus.theirs, versus.ratio, versus.comparison.is_ordering
    if len(own.facts) == len(theirs.facts) == 1:
        figures = f"{figure(own)} against the baseline's {figure(theirs)}"
        if ratio and is_ordering:
            figures += f", a ratio of {rounded(ratio.median)}"
            if versus.bounds:
                figures += f" with bounds {' to '.join(map(rounded, versus.bounds))}"
        yield figures
    runs = f"{count(len(own.counted), 'run')} against {len(theirs.counted):,}"
    if versus.bounds or len(versus.pairs) == 1:
        yield runs
    else:
        yield f"met by {versus.pairs.count(True):,} of {len(versus.pairs):,} pairs of runs"
    if is_ordering and not versus.is_bounded:
        yield f"noise is unknown, as the gate plans fewer than {statistics.RUNS_FOR_A_BOUND} runs"
    if own.starts(theirs) < own.starts() + theirs.starts():
        yield "one start's log was collected for both sides, so nothing shows that they were two setups"
    elif versus.bounds and any(each.starts() < len(each.counted) for each in (own, theirs)):
        yield "some of these runs are of one start, so the bounds miss the noise between starts"
    if versus.has_more_than_planned:
        retracted = f", {versus.retracted:,} of them retracted" if versus.retracted else ""
        made = f"more runs were made than the {versus.planned:,} planned ({versus.made[0]:,} and {versus.made[1]:,}"
        # Where every pair must meet it, more runs only make it harder.
        can_flatter = versus.is_bounded or versus.retracted
        yield f"{made}{retracted})" + (", and retrying until it passes is not a test" if can_flatter else "")
