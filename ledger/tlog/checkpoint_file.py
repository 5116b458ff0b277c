"""An auditor's pin file: the checkpoints last seen, one after another, exactly as they were signed."""

import re
from collections.abc import Iterable
from pathlib import Path

from ledger import limits
from ledger.errors import InputError
from ledger.tlog.note import Checkpoint
from store import durable

MOST_CHARACTERS = 64 * limits.MIB  # of some 300,000 logs

_NOTE = re.compile("([^\n]+)\n[0-9]+\n[^\n]+\n\n(?:— [^\n]+\n)+")


def read_pins(path: Path) -> dict[str, bytes]:
    """Each pinned note by its log's origin, not yet checked. A file that is absent pins nothing yet."""
    if not path.exists():
        return {}
    with path.open(encoding="utf-8-sig", errors="replace") as stream:  # text mode undoes a checkout's CRLF
        text = stream.read(MOST_CHARACTERS + 1)
    if len(text) > MOST_CHARACTERS:
        raise InputError(
            f"{path} is not a checkpoint file: it is larger than the limit of {MOST_CHARACTERS // limits.MIB} MiB"
        )
    # As an editor or a CI variable leaves it. A whole signature ends in "=", so one that is cut off stays malformed.
    text = "\n".join(map(str.rstrip, text.strip().split("\n")))
    text += "\n" if text.endswith("=") else ""
    pins, at = dict[str, bytes](), 0
    while at < len(text) or not pins:
        match = _NOTE.match(text, at)
        if not match or match[1] in pins:
            raise InputError(
                f"{path} is not a checkpoint file: give one that `verify --pin` wrote, or a name not yet in use"
            )
        pins[match[1]], at = match[0].encode(), match.end()
    return pins


def write_pins(path: Path, checkpoints: Iterable[Checkpoint]) -> None:
    notes = {checkpoint.origin: checkpoint.note for checkpoint in checkpoints}
    if notes != read_pins(path):
        durable.write(path, b"".join(notes.values()))


def read_kept_pins(path: Path, founder: str) -> dict[str, bytes]:
    """For a file that is only read. It must exist, and be of the ledger whose first log is `founder`."""
    if not path.is_file():
        raise InputError(f"there is no checkpoint file {path}: `evidence verify --pin FILE` writes one")
    try:
        pins = read_pins(path)
    except InputError:
        raise InputError(
            f"{path} is empty, damaged or no checkpoint file: give one that `verify --pin` wrote"
        ) from None
    if founder not in pins:
        raise InputError(f"{path} is another ledger's checkpoint file, as it lacks the founder's log, {founder}")
    return pins
