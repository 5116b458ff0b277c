"""What the script of a job runs, with its order on standard input. It is no command for users."""

import sys

from cli.options import Exit
from cli.views.progress import Progress
from cli.views.terminal import warn
from evidence_ledger.base.errors import as_ledger_error
from evidence_ledger.record.jobs.job import work
from evidence_ledger.record.jobs.tickets import Order
from ledger.errors import LedgerError
from store import locks


def main() -> Exit:
    """A run that is completed holds, whatever it shows of its candidate."""
    locks.command = "evidence run"
    try:
        is_completed = work(Order.model_validate_json(sys.stdin.buffer.read()), warn, lambda *at: Progress(*at).shown())
    except (LedgerError, OSError) as error:
        warn(as_ledger_error(error), label="error")
        return Exit.BAD_INPUT
    return Exit.HOLDS if is_completed else Exit.INCONCLUSIVE


if __name__ == "__main__":
    sys.exit(main())
