"""The digest of a JSON document's KINGDOM canonical form."""

from pathlib import Path

from evidence_ledger.base.output import Output
from ledger.errors import InputError
from ledger.schemas import kingdom


class BrokenRule(Output):
    pointer: str
    message: str


class DigestOutput(Output):
    """`evidence digest --json`. `kind` is null for a document that is no KINGDOM record."""

    digest: str
    kind: str | None
    problems: list[BrokenRule]


def digest(file: Path) -> DigestOutput:
    try:
        document = kingdom.parse(kingdom.read(file))
        value = kingdom.digest(document)
    except InputError as error:
        raise InputError(f"cannot digest {file}: {error}") from None
    kind = kingdom.kind_of(document)
    problems = kingdom.check(document) if kind else []
    return DigestOutput(digest=value, kind=kind, problems=[BrokenRule(**each._asdict()) for each in problems])
