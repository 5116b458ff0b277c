"""The two ways in which an upstream source can fail to give what was asked."""

from ledger.errors import InputError, LedgerError


class Unreachable(LedgerError):
    """The source gave no answer, or none to us. That says nothing about what it holds."""


class Absent(InputError):
    """The source answered that it has no such thing."""
