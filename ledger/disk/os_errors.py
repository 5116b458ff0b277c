"""The operating system's errors, as ours."""

from ledger.errors import StorageError
from store.durable import INCOMING_PREFIX, STAGED_PREFIX


def storage_error(error: OSError) -> StorageError:
    """The system's complaint, with the place. A temporary name would mean nothing, so its folder stands in."""
    place = str(error.filename or "").partition(INCOMING_PREFIX)[0].partition(STAGED_PREFIX)[0]
    return StorageError(f"{place}: {error.strerror}" if place and error.strerror else str(error.strerror or error))
