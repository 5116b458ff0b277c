"""Work grows no faster than the runs do. It is counted in lines executed, which no busy machine changes."""

import sys
from collections import Counter

import pytest

from tests.support.shared_data import REPOSITORY
from tests.support.workspace import Desk, good_log

PACKAGES = tuple(f"{REPOSITORY}/{name}/" for name in ("cli", "collectors", "ledger", "projections"))
FEW, TIMES = 12, 4


def campaign(folder, runs):
    """A third of its runs are retracted."""
    desk = Desk(folder)
    desk.run("init")
    desk.plan()
    for at in range(runs):
        run = desk.collect(log=good_log().replace(" 11:29:", f" 10:{at:02}:"), score={"value": 10 + at})
        if at % 3 == 0:
            desk.retract(run)
    return desk


@pytest.fixture(scope="module")
def desks(tmp_path_factory):
    return [campaign(tmp_path_factory.mktemp("growth"), runs) for runs in (FEW, TIMES * FEW)]


def lines_executed(desk, command):
    counts, earlier = Counter(), sys.gettrace()

    def count(frame, event, argument):
        counts[frame.f_code] += 1
        return count

    desk.run(*command)  # so that imports and the index are not counted
    sys.settrace(lambda frame, *_: count if frame.f_code.co_filename.startswith(PACKAGES) else None)
    try:
        desk.run(*command)
    finally:
        sys.settrace(earlier)
    return counts


@pytest.mark.xdist_group("growth")
@pytest.mark.parametrize(
    "command",
    [
        ("gates",),
        ("gates", "--json"),
        ("explain", "a", "good"),
        ("project", "--out", "documents"),
        ("report", "--out", "report.html"),
        ("verify",),
    ],
    ids=" ".join,
)
def test_no_function_works_more_than_in_proportion_to_the_runs(desks, command):
    few, many = (lines_executed(desk, command) for desk in desks)
    assert many.total() > 2 * few.total()
    steeper = {code: (few[code], lines) for code, lines in many.items() if lines > 1.5 * TIMES * few[code] + 300}
    assert steeper == {}
