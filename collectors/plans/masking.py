"""A plan's TOML as it is stored: with its credentials masked, and all else as it was typed."""

import io
import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

from collectors.ingest.plan_file import commands_in, secrets_in
from collectors.parsers.plans.matrix import COMMANDS, PLACEHOLDER, texts_in
from collectors.parsers.plans.toml_plan import Typed, parse, read
from collectors.privacy.credentials import MASK, mask_stream, secrets_in_command
from collectors.privacy.credentials.masking import find_credentials
from collectors.privacy.credentials.vocabulary import is_placeholder
from ledger.errors import InputError
from ledger.plan.plan import Candidate


def masked(written: bytes, typed: Typed) -> tuple[bytes, list[int]]:
    """With the numbers of the lines that changed."""
    if typed.version == 1:
        return _masked(written, ())
    # In a string or a matrix, the text may not show where a credential starts and ends. The words do.
    for known in ((), _secrets(typed)):
        with suppress(InputError):
            data, lines = _masked(written, known)
            if _is_clean(read(data), typed):
                return data, lines
    raise InputError(
        "a credential in [defaults], a matrix or a one-string command cannot be masked as it is written; "
        "give it whole and in quotes, or put it in `env`"
    )


def _masked(written: bytes, known: Iterable[str]) -> tuple[bytes, list[int]]:
    lines: list[int] = []
    data = b"".join(mask_stream(io.BytesIO(written), lines, known))
    # The plan's structure may show credentials that its text alone does not.
    data = b"".join(mask_stream(io.BytesIO(data), lines, list(secrets_in(parse(data)))))
    return data, sorted(set(lines))


def _is_clean(stored: Typed, as_written: Typed) -> bool:
    """No piece of a credential is left, and no word or cell has gone with it."""
    commands = commands_in(stored.plan)
    is_whole = [*map(len, commands)] == [*map(len, commands_in(as_written.plan))]
    return is_whole and not _secrets(stored) and not any(map(secrets_in_command, commands))


def _secrets(typed: Typed) -> set[str]:
    """Those that would be masked if each cell were written out, and if each default were taken."""
    candidates = typed.plan.candidates.values()
    cells = (json.dumps(each.stored(), ensure_ascii=False) for each in candidates if each.matrix)
    found = {cell[span.start : span.end] for cell in cells for span in find_credentials(cell)}
    found |= {*secrets_in(typed.plan)}
    shadows = dict(enumerate(_with_defaults_taken(typed)))
    of_defaults = secrets_in(typed.plan.model_copy(update={"candidates": shadows}))
    found |= {each for each in of_defaults if not PLACEHOLDER.search(each)}
    for name, values in typed.defaults.get("matrix", {}).items():
        if any(MASK in text or text in found for each in candidates for text in texts_in(each.matrix.get(name))):
            found |= {*texts_in(values)}
    return {each for each in found if MASK not in each and not is_placeholder(each)}


def _with_defaults_taken(typed: Typed) -> Iterator[Candidate]:
    """A default that no candidate takes has not been validated."""
    commands = {key: [*texts_in(typed.defaults.get(key))] for key in COMMANDS}
    tables = {key: table for key in ("env", "settings") if isinstance(table := typed.defaults.get(key), dict)}
    variable = next(texts_in(typed.defaults.get("api_key_env")), None)
    yield Candidate(model="-").model_copy(update={**commands, **tables, "api_key_env": variable})
    if "env" in tables:
        yield from (each.model_copy(update=tables) for each in typed.plan.candidates.values())
