"""The name of an imported document, which is the folder that it is projected into."""

import re
from pathlib import Path

from ledger.errors import InputError
from ledger.events.bodies.documents import DOCUMENTS, DocumentImported
from ledger.index.index import Index
from ledger.model import NAME_PATTERN


def name_for(path: Path, given: str | None) -> str:
    if given is None:
        return re.sub(r"[^A-Za-z0-9._-]+", "-", path.stem).strip("._-")[:100] or "document"
    if not re.fullmatch(NAME_PATTERN, given):
        raise InputError(
            f"--as {given}: a name is letters, digits, `.`, `_` and `-`, and starts with a letter or digit"
        )
    return given


def import_named(index: Index, name: str) -> str | None:
    """The name as an imported document has it, if one does. Letter case does not count, as on some file systems."""
    names = (event.body.name for event in index.about([DOCUMENTS]) if isinstance(event.body, DocumentImported))
    return next((taken for taken in names if taken.lower() == name.lower()), None)


def check_free(index: Index, name: str) -> None:
    if name.lower() in map(str.lower, index.history().plans):
        raise InputError(f"a plan has the name '{name}'; choose another with `--as NAME`")
    if (taken := import_named(index, name)) not in (None, name):
        raise InputError(f"'{name}' differs from the import '{taken}' only in letter case; choose with `--as NAME`")
