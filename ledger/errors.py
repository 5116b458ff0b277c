"""What can go wrong, parted by whose fault it is. Every message is one line that a user can act on."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

UPGRADE = "upgrade evidence-ledger"


class LedgerError(Exception):
    """Anything the product refuses or fails to do."""


class InputError(LedgerError):
    """The request or a file it names is bad. Nothing was written."""


class LimitError(InputError):
    """A file is past a limit on its size or on the length of a line."""


class UpgradeError(LedgerError):
    """A newer release wrote something that this one cannot judge. Nothing is wrong with it."""


class StorageError(LedgerError):
    """The disk refused a read or a write."""


class UncertainError(StorageError):
    """The disk failed so late in a commit that it may have been kept."""


class DamageError(LedgerError):
    """The ledger's bytes are not what was signed."""


@contextmanager
def prefixed(place: str) -> Iterator[None]:
    """Puts the key, or what was being done, in front of an InputError's message."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}{error}") from None


def nearest(name: str, valid: Iterable[str]) -> str:
    """The end of a message about an unknown name: the closest valid one, however far off it is."""
    choices = {choice.lower(): choice for choice in valid}
    close = difflib.get_close_matches(name.lower(), choices, n=1, cutoff=0)
    return f"the nearest is '{choices[close[0]]}'" if close else "there is none"
