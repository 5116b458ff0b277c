"""Checking the stamps against the auditor's roots, and saying what they prove."""

from pathlib import Path
from typing import Literal

from cryptography import x509

from ledger import limits
from ledger.disk.folder import LedgerFolder
from ledger.errors import DamageError, InputError
from ledger.state import stamps
from ledger.tlog import timestamp
from ledger.verify.full_scan import FullScan
from ledger.wording import short


def check(
    folder: LedgerFolder, scanned: FullScan, roots: Path
) -> tuple[Literal["yes", "no", "inconclusive"], list[str]]:
    """Raises InputError for a file that holds no certificate."""
    given, lines = read_roots(roots), []
    for stamp in stamps.standing(scanned.history):
        try:
            with folder.open_object(stamp.body.reply) as stream:
                reply = stream.read(limits.MIB)
            token = timestamp.Token.over(stamps.stamped_bytes(scanned.state.trust, stamp.body.logs), reply)
        except (ValueError, DamageError) as error:
            return "no", [f"stamp {short(stamp.id)}: the reply {error}"]
        if not token.holds_under(given):
            return "no", [f"stamp {short(stamp.id)}: its signature does not lead to a root in {roots}"]
        lines.append(f"stamp {short(stamp.id)}: {token.at}")
    return ("yes", lines) if lines else ("inconclusive", ["the ledger has no stamp"])


def read_roots(path: Path) -> list[x509.Certificate]:
    try:
        with path.open("rb") as stream:
            return timestamp.roots_in(stream.read(8 * limits.MIB))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except ValueError:
        raise InputError(
            f"{path} holds no certificate that can be read: give the authority's root, as PEM or DER"
        ) from None
