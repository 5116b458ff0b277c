"""Python's own errors that a user's input or disk can cause, as ours."""

from ledger.disk.os_errors import storage_error
from ledger.errors import InputError, LedgerError


def as_ledger_error(error: Exception) -> LedgerError | None:
    """None for an error that is a fault in this program."""
    match error:
        case LedgerError():
            return error
        case OSError():
            return storage_error(error)
        case UnicodeEncodeError():
            return InputError("an argument is not valid UTF-8")
        case RecursionError():
            return InputError("the input is nested too deeply")
    return None
