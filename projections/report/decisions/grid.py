"""A matrix as a grid: one of its names across, and the others down."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ledger.plan.cell_names import label_of
from projections.report.candidates import CandidateSection

_MOST_COLUMNS = 5  # what a phone has room for
_MARK = re.compile(r"-[0-9a-f]{8}$")


class Grid(NamedTuple):
    name: str
    down: Sequence[str]
    across: str
    columns: Sequence[str]
    rows: Sequence[tuple[Sequence[str], Sequence[Sequence[CandidateSection]]]]
    """A place has no candidate that the report leaves out, and two where their values are spelt alike."""


def grids(sections: Sequence[CandidateSection]) -> Iterator[Grid]:
    """Of one plan's candidates. Values are spelt as in the cells' names, which are public already."""
    matrices: dict[tuple[str, tuple[str, ...]], dict[tuple[str, ...], list[CandidateSection]]] = {}
    named = {each.assessment.entry.name: each for each in sections}
    for name, candidate in sections[0].assessment.entry.plan.candidates.items():
        if candidate.matrix and name in named:
            labels = tuple(map(label_of, candidate.matrix.values()))
            cells = matrices.setdefault((_stem(name, labels), tuple(candidate.matrix)), {})
            cells.setdefault(labels, []).append(named[name])
    for (stem, names), cells in matrices.items():
        values = [[*dict.fromkeys(labels[at] for labels in cells)] for at in range(len(names))]
        fitting = [at for at, each in enumerate(values) if 1 < len(each) <= _MOST_COLUMNS]
        across = max(reversed(fitting), key=lambda at: len(values[at]), default=len(names) - 1)
        rows = dict.fromkeys(labels[:across] + labels[across + 1 :] for labels in cells)
        for first in range(0, len(values[across]), _MOST_COLUMNS) if len(cells) > 1 else ():
            columns = values[across][first : first + _MOST_COLUMNS]
            filled = [(row, [cells.get((*row[:across], each, *row[across:]), []) for each in columns]) for row in rows]
            yield Grid(stem, names[:across] + names[across + 1 :], names[across], columns, filled)


def _stem(name: str, labels: Sequence[str]) -> str:
    """The name of the table that the cell came from. One that was too long or taken has been cut, and marked."""
    unmarked = name if name.endswith(f"-{labels[-1]}") else _MARK.sub("", name)
    ending = "".join(f"-{label}" for label in labels)
    if unmarked.endswith(ending):
        return unmarked.removesuffix(ending)
    return unmarked.partition(f"-{labels[0][:8]}")[0]
