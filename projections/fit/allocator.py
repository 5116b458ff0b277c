"""vLLM's cache allocator for one GPU, in whole numbers.

Each layer has a page, which holds a block of tokens or a state. Like layers form groups, and one pool of blocks serves
every group. The sources are v1/core/kv_cache_utils.py, v1/kv_cache_interface.py and platforms/interface.py.
"""

import math
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from projections.fit.model.layers import Attention, Layer, Recurrent
from projections.fit.pages import Sizing, state_bytes, token_bytes

VERSIONS = ("0.29.0", "0.32.0")
_LONGEST = 2**31


def series(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]{1,9}", version)[:2]]


def covers(version: str) -> bool:
    return series(VERSIONS[0]) <= series(version) <= series(VERSIONS[-1])


class Page(NamedTuple):
    layer: Layer
    tokens: int
    size: int


class Groups(NamedTuple):
    """Those of one kind of layer."""

    page: Page
    number: int


@dataclass(frozen=True)
class Layout:
    sizing: Sizing
    block_tokens: int
    groups: tuple[Groups, ...]
    group_layers: int
    block_bytes: int
    """Of a block of the pool, which holds one page for each layer of a group."""

    @classmethod
    def of(cls, layers: Mapping[Layer, int], sizing: Sizing) -> Self:
        """`layers` says how many there are of each."""
        block = _block_tokens(layers, sizing)
        pages: Counter[Page] = Counter()
        for layer, number in layers.items():
            pages[_page(_as_allocated(layer, layers, sizing), block, sizing)] += number
        if len({(_reach(page.layer), page.tokens) for page in pages}) == 1:
            block_bytes = sum(page.size * number for page, number in pages.items())
            return cls(sizing, block, (Groups(next(iter(pages)), 1),), pages.total(), block_bytes)
        largest, fewest, most = max(page.size for page in pages), min(pages.values()), max(pages.values())
        group = most if 2 * most < 3 * fewest else fewest
        groups = tuple(Groups(_grown(page, largest), _ceil(number, group)) for page, number in pages.items())
        return cls(sizing, block, groups, group, group * largest)

    def group_blocks(self, page: Page, context: int) -> int:
        """The most that one request holds in one group."""
        layer, in_flight = page.layer, self.sizing.in_flight
        if isinstance(layer, Recurrent):
            return self.sizing.states
        if isinstance(layer, Attention) and layer.window:
            # One more, because the window need not begin where a block does.
            return _ceil(min(layer.window - 1 + in_flight, context), page.tokens) + 1
        if isinstance(layer, Attention) and layer.chunk:
            return _ceil(min(layer.chunk + in_flight, context), page.tokens)
        return _ceil(context, page.tokens)

    def request_blocks(self, context: int) -> int:
        return sum(number * self.group_blocks(page, context) for page, number in self.groups)

    def demand(self, context: int) -> int:
        return self.request_blocks(context) * self.block_bytes

    def need(self, context: int) -> int:
        """To start, the pool must also hold the null block, which no request may use."""
        return self.demand(context) + self.block_bytes

    def pool_blocks(self, cache_bytes: float) -> int:
        return max(0, int(cache_bytes) // self.block_bytes)

    def tokens(self, cache_bytes: float, context: int) -> int:
        """As the engine reports it: a float division, then truncation."""
        return int(self.pool_blocks(cache_bytes) / self.request_blocks(context) * context)

    def cache_for(self, tokens: int, context: int) -> tuple[int, int]:
        """The least and the most bytes for which the engine reports so many tokens."""
        request = self.request_blocks(context)
        fewest, most = _ceil(tokens * request, context), (tokens + 1) * request // context
        return min(fewest, most) * self.block_bytes, (most + 1) * self.block_bytes - 1

    def longest_context(self, cache_bytes: float) -> float:
        """Endless where every layer is local, and the cache holds them."""
        longest = bisect_right(range(1, _LONGEST + 1), int(cache_bytes), key=self.need)
        return math.inf if longest == _LONGEST else longest


def _block_tokens(layers: Mapping[Layer, int], sizing: Sizing) -> int:
    """A hybrid's block grows until a page of attention is as large as a state."""
    state = max((state_bytes(layer, sizing) for layer in layers if isinstance(layer, Recurrent)), default=0)
    token = max(token_bytes(layer, sizing) for layer in layers if not isinstance(layer, Recurrent))
    return sizing.block_size * max(1, _ceil(state, sizing.block_size * token))


def _as_allocated(layer: Layer, layers: Mapping[Layer, int], sizing: Sizing) -> Layer:
    if sizing.keeps_whole_context and isinstance(layer, Attention) and "context" in map(_reach, layers):
        return replace(layer, window=None, chunk=None)
    return layer


def _page(layer: Layer, block: int, sizing: Sizing) -> Page:
    if isinstance(layer, Recurrent):
        return Page(layer, block, state_bytes(layer, sizing))
    tokens = sizing.window_block if isinstance(layer, Attention) and layer.window else block
    return Page(layer, tokens, tokens * token_bytes(layer, sizing))


def _reach(layer: Layer) -> object:
    """Layers that keep the same tokens can share a group even where their pages differ."""
    if isinstance(layer, Recurrent):
        return "state"
    return (layer.window, layer.chunk) if isinstance(layer, Attention) and layer.is_local else "context"


def _grown(page: Page, size: int) -> Page:
    """Among several groups all pages are alike: a smaller one takes more tokens if that fills it, or is padded."""
    if isinstance(page.layer, Recurrent) or size % page.size:
        return page._replace(size=size)
    return Page(page.layer, page.tokens * (size // page.size), size)


def _ceil(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)
