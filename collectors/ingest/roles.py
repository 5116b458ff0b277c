"""Which of a plan's roles a file has, where the user did not say."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from collectors import text
from collectors.ingest import intake
from collectors.parsers import formats
from ledger.errors import InputError
from ledger.plan.sources import Source


def role_of(stream: BinaryIO, path: Path, sources: Mapping[str, Source], taken: Mapping[str, Path]) -> str:
    """Raises InputError unless just one role fits. `taken` has the roles that other files have."""
    if not (format := formats.recognise(stream)):
        raise InputError(formats.not_recognised(stream, intake.spoken(path), f"give its role, as in log={path}"))
    if format.role:
        fitting = [format.role]
    else:
        own = [role for role, source in sources.items() if source.format == format.name and not format.is_generic]
        fitting = own or [role for role, source in sources.items() if _selects_from(stream, source)]
    named = [role for role in fitting if role.casefold() == intake.stem(path).casefold()]
    free = named or [role for role in fitting if role not in taken]
    if not fitting:
        lacks = "no source of the plan selects anything from it" if format.is_generic else "the plan has no such source"
        raise InputError(
            f"{intake.spoken(path)} is in the format {format.name}, and {lacks}: give it as ROLE={path}, "
            f'or add [sources.NAME] with format = "{format.name}" to the plan'
        )
    if len(free) > 1:
        raise InputError(f"{intake.spoken(path)} could be {' or '.join(free)}: give its role, as in {free[0]}={path}")
    if (role := (free or fitting)[0]) in taken:
        raise InputError(
            f"{intake.spoken(taken[role])} and {intake.spoken(path)} both have the role '{role}', and a run has one "
            "file for each role: collect them one after the other"
        )
    return role


def _selects_from(stream: BinaryIO, source: Source) -> bool:
    """Whether it is a source of plain JSON that finds something of its own in the file. Any result names a model."""
    format = formats.format_named(source.format)
    stream.seek(0)
    if not format.is_generic or not format.recognises(next(text.decode(stream), "")):
        return False
    if not (wanted := source.facts.keys() - {"model"}):
        return True
    with suppress(InputError):
        return any(fact.name in wanted for fact in formats.read(stream, source, None, "")[-1].facts)
    return True  # so that reading it says what is wrong with it
