"""The logs that were opened under a delegating key in this very folder, as a note in its tmp/.

git does not carry the note, and a key's home may be restored on several runners. So it takes both to go on with a log.
"""

import re

from ledger.disk.folder import LedgerFolder
from ledger.events.bodies.trust import ORIGIN_PATTERN
from store import durable

NOTE = "job-logs"
_KEPT = 16


def opened_here(folder: LedgerFolder) -> list[str]:
    """The latest first."""
    path = folder.tmp / NOTE
    return re.findall(ORIGIN_PATTERN, path.read_text(errors="replace"))[:_KEPT] if path.is_file() else []


def note_opened(folder: LedgerFolder, origin: str) -> None:
    durable.write(folder.tmp / NOTE, "".join(f"{each}\n" for each in (origin, *opened_here(folder))).encode())
