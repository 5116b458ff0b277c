"""Work is counted in lines executed, which no busy machine changes."""

import sys
from collections import Counter
from unittest import mock

from tests.support.shared_data import REPOSITORY

PACKAGES = tuple(
    f"{REPOSITORY}/{name}/" for name in ("cli", "collectors", "evidence_ledger", "ledger", "projections", "store")
)


@mock.patch("store.cores.cores", lambda: 1)  # a worker's lines would go uncounted
def lines_executed(work, *arguments):
    """By function of ours, in this thread. It does the work twice, so that imports and the index are not counted."""
    counts, earlier = Counter(), sys.gettrace()

    def count(frame, event, argument):
        counts[frame.f_code] += 1
        return count

    work(*arguments)
    sys.settrace(lambda frame, *_: count if frame.f_code.co_filename.startswith(PACKAGES) else None)
    try:
        work(*arguments)
    finally:
        sys.settrace(earlier)
    return counts


def steeper_than(times, few, many):
    """The functions whose work grew by clearly more than the input, which is `times` as large for `many`."""
    return {code: (few[code], lines) for code, lines in many.items() if lines > 1.5 * times * few[code] + 300}
