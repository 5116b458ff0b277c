"""A verifier key as a user gives it."""

from ledger.errors import InputError
from ledger.tlog.note import VerifierKey


def parse_key(text: str) -> VerifierKey:
    try:
        return VerifierKey.parse(text.strip())
    except ValueError as error:
        raise InputError(f"that is no verifier key, as `evidence init` and `writer new` print it: {error}") from None
