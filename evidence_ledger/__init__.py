"""The public Python interface, which docs/python.md describes. Only these names are public.

The folders of this package hold the operations behind the commands, grouped as `evidence --help` groups them. An
operation prints nothing: it takes a Handle and returns the model of its command's `--json`, or something that holds it.
"""

from evidence_ledger.interface import Event, Ledger
from ledger.errors import LedgerError

__all__ = ["Event", "Ledger", "LedgerError"]
