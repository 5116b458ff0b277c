"""An earlier copy of this ledger, such as the target branch's, judged so that `gates` can say what has changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evidence_ledger.base.handle import Handle
from ledger.errors import InputError, UpgradeError, prefixed
from ledger.plan.labels import is_among
from ledger.verify.earlier_copy import EarlierCopy
from projections import privacy
from projections.documents.gate_document import gates_of
from projections.documents.models.gates import Gates


@dataclass(frozen=True)
class Base:
    document: Gates
    """As it would be published."""
    lacking: dict[str, str]
    """By log, how this ledger fails to hold all that the base does."""
    is_bundle: bool


def base_of(ledger: Handle, path: Path, labels: Sequence[str], now: Gates) -> Base:
    with prefixed("--base: "):
        copy = EarlierCopy.open(path, ledger.folder)
    history = copy.scanned.history
    try:
        history.require_readable()
    except UpgradeError as error:
        raise InputError(f"--base: {path} cannot be judged: {error}") from None
    with ledger.index() as index:
        lacking, plans = copy.logs_not_extended(index.state()), index.history()
    shown = {(each.plan, label.rpartition("/")[2]) for label, each in now.candidates.items()}
    several = [label for label in labels or ["*"] if not plans.has_named(label)]
    entries = {
        key: entry
        for key, entry in history.entries().items()
        if (entry.plan.name, entry.name) in shown
        or any(is_among(label, entry.plan.name, entry.name) for label in several)
    }
    return Base(gates_of(history, entries, privacy.published), lacking, copy.folder.bundle is not None)
