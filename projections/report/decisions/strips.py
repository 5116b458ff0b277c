"""One figure for several candidates, each a row on the same axis."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from ledger.rounding import Number
from projections.report.axes import Axis
from projections.report.chains import Value


class Dot(NamedTuple):
    at: Number
    value: Value


@dataclass(frozen=True)
class Strip:
    label: str
    state: str | None
    chain: str
    value: Value | None
    remark: str
    dots: Sequence[Dot] = ()
    span: tuple[Number, Number] | None = None


@dataclass(frozen=True)
class Strips:
    title: str
    caption: str
    rows: Sequence[Strip]
    limits: Sequence[Number]
    """What a gate requires."""
    same: Number
    """Where a candidate lies that is no different."""

    @cached_property
    def axis(self) -> Axis | None:
        drawn = [at for row in self.rows for at in (*(dot.at for dot in row.dots), *(row.span or ()))]
        return Axis.around([*drawn, *self.limits, self.same]) if drawn else None
