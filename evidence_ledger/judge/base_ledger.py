"""An earlier copy of this ledger, such as the target branch's, judged so that `gates` can say what has changed."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evidence_ledger.base.handle import Handle
from ledger.disk import git
from ledger.disk.folder import FOLDER_NAME, MARKER
from ledger.errors import DamageError, InputError, UpgradeError
from ledger.plan.labels import is_among
from ledger.verify.verification import verified_history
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
    """It is read as a stranger would read it: that it is an old copy is the point, and casts no doubt on it."""
    if (path / FOLDER_NAME / MARKER).is_file():
        path /= FOLDER_NAME
    elif (path.is_dir() and not any(path.glob("logs/*/checkpoint"))) or not path.exists():
        raise InputError(f"--base: there is no ledger at {path}; if that branch has none yet, leave --base out")
    try:
        folder = git.opened(path)
        if folder.id != ledger.folder.id:
            raise InputError(f"--base: {path} is another ledger; give an earlier copy of this one, or a bundle of it")
        history = verified_history(folder)
        history.require_readable()
    except (DamageError, UpgradeError) as error:
        raise InputError(f"--base: {path} cannot be judged: {error}") from None
    with ledger.index() as index:
        state, plans = index.state(), index.history()
        lacking = {
            origin: how
            for origin, head in history.heads.items()
            if (how := state.disagreement(origin, head.size, bytes.fromhex(head.root)))
        }
    shown = {(each.plan, label.rpartition("/")[2]) for label, each in now.candidates.items()}
    several = [label for label in labels or ["*"] if not plans.has_named(label)]
    entries = {
        key: entry
        for key, entry in history.entries().items()
        if (entry.plan.name, entry.name) in shown
        or any(is_among(label, entry.plan.name, entry.name) for label in several)
    }
    return Base(gates_of(history, entries, privacy.published), lacking, folder.bundle is not None)
