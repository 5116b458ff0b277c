"""The layouts that a recipe may get, and the bounds of a figure over them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

from ledger.events.bodies.forecasts import Status
from projections.fit.allocator import Layout
from projections.fit.intervals import Interval, Source
from projections.fit.options import Options
from projections.fit.platforms import Platform


class Platforms(NamedTuple):
    possible: Sequence[Platform]
    """A condition is decided only where all of these agree."""
    likely: Sequence[Platform]
    """A guess among them. It narrows the figures, and decides nothing."""
    status: Status
    how: str
    """Why the block size is taken to be what it is."""
    sources: tuple[Source, ...] = ()


@dataclass(frozen=True)
class Layouts:
    layouts: Sequence[Layout]
    basis: Interval

    @classmethod
    def on(cls, platforms: Sequence[Platform], options: Options, basis: Interval) -> Self:
        return cls(list(dict.fromkeys(platform.layout(options) for platform in platforms)), basis)

    def each(self, figure: Callable[[Layout], float], *inputs: Interval) -> Interval:
        return Interval.over(map(figure, self.layouts), self.basis, *inputs)

    def of_cache(self, figure: Callable[[Layout, float], float], cache: Interval, *inputs: Interval) -> Interval:
        """Every such figure grows with the cache, so the cache's ends give its ends."""
        ends = (figure(layout, end) for layout in self.layouts for end in (cache.low, cache.high))
        return Interval.over(ends, self.basis, cache, *inputs)

    def tokens(self, cache: Interval, context: Interval) -> Interval:
        return self.of_cache(lambda layout, size: layout.tokens(size, int(context.low)), cache, context)

    def margin(self, cache: Interval, context: Interval) -> Interval:
        return self.of_cache(lambda layout, size: int(size) - layout.need(int(context.low)), cache, context)

    def costs(self, context: Interval) -> set[tuple[int, int]]:
        """Layouts that agree in these give the same figures."""
        return {(layout.block_bytes, layout.request_blocks(int(context.low))) for layout in self.layouts}
