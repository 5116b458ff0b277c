"""A plan's TOML as it is stored: with its credentials masked, and all else as it was typed."""

import io
from collections.abc import Iterable
from contextlib import suppress

from collectors.ingest.plan_file import commands_in, secrets_in
from collectors.parsers.plans.toml_plan import Typed, parse
from collectors.privacy.credentials import mask_stream, secrets_in_command
from ledger.errors import InputError
from ledger.plan.plan import Plan


def masked(written: bytes, typed: Typed) -> tuple[bytes, list[int]]:
    """With the numbers of the lines that changed."""
    if typed.version == 1:
        return _masked(written, ())
    # In a string or a matrix, the text may not show where a credential starts and ends. The words do.
    for known in ((), list(secrets_in(typed.plan))):
        with suppress(InputError):
            data, lines = _masked(written, known)
            if _is_clean(parse(data), typed.plan):
                return data, lines
    raise InputError(
        "a credential in a matrix or a one-string command cannot be masked as it is written; "
        "give it whole and in quotes, or put it in `env`"
    )


def _masked(written: bytes, known: Iterable[str]) -> tuple[bytes, list[int]]:
    lines: list[int] = []
    data = b"".join(mask_stream(io.BytesIO(written), lines, known))
    # The plan's structure may show credentials that its text alone does not.
    data = b"".join(mask_stream(io.BytesIO(data), lines, list(secrets_in(parse(data)))))
    return data, sorted(set(lines))


def _is_clean(stored: Plan, as_written: Plan) -> bool:
    """No piece of a credential is left, and no word or cell has gone with it."""
    commands = commands_in(stored)
    is_whole = [*map(len, commands)] == [*map(len, commands_in(as_written))]
    return is_whole and not any(secrets_in(stored)) and not any(map(secrets_in_command, commands))
