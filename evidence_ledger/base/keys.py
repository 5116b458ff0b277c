"""A verifier key as a user gives it, and as they are told of it."""

import re

from ledger.errors import InputError
from ledger.events.bodies.trust import ORIGIN_PATTERN
from ledger.state.trust import Trust
from ledger.tlog.note import VerifierKey


def parse_key(text: str) -> VerifierKey:
    try:
        return VerifierKey.parse(text.strip())
    except ValueError as error:
        raise InputError(f"that is no verifier key, as `evidence init` and `writer new` print it: {error}") from None


def with_names(text: str, trust: Trust | None) -> str:
    """Adds whose each log or key in a message is."""
    labels = {origin[:12]: trust.label(origin) for origin in re.findall(ORIGIN_PATTERN, text)} if trust else {}
    named = [f"{origin} is {label}" for origin, label in labels.items() if label != origin]
    return f"{text} ({'; '.join(named)})" if named else text
