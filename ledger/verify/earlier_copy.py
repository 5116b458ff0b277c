"""An earlier copy of a ledger, such as a pull request's base, and what of it this one has lost."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ledger import limits
from ledger.disk import git
from ledger.disk.folder import FOLDER_NAME, MARKER, LedgerFolder, rival_name
from ledger.errors import DamageError, InputError
from ledger.state.ledger_state import LedgerState
from ledger.tlog.note import Checkpoint
from ledger.verify.full_scan import FullScan
from ledger.verify.verification import verified_scan
from ledger.wording import count


@dataclass(frozen=True)
class EarlierCopy:
    folder: LedgerFolder
    scanned: FullScan

    @classmethod
    def open(cls, path: Path, of: LedgerFolder) -> "EarlierCopy":
        """A ledger's folder, a checkout with one in it, or a bundle. That it is an old copy casts no doubt on it."""
        if (path / FOLDER_NAME / MARKER).is_file():
            if (path / MARKER).exists():
                raise InputError(f"{path} is a ledger with another in it: move {path / FOLDER_NAME} out")
            path /= FOLDER_NAME
        elif (path.is_dir() and not any(path.glob("logs/*/checkpoint"))) or not path.exists():
            raise InputError(f"there is no ledger at {path}; if that branch has none yet, leave the option out")
        try:
            folder = git.opened(path)
            if folder.id != of.id or folder.founder != of.founder:
                raise InputError(f"{path} is another ledger; give an earlier copy of this one, or a bundle of it")
            return cls(folder, verified_scan(folder, folded=True))
        except DamageError as error:
            raise InputError(f"{path} cannot be judged: {error}") from None

    def logs_not_extended(self, state: LedgerState) -> dict[str, str]:
        """By origin, how the later copy fails to hold all of that log."""
        heads = self.scanned.state.heads.items()
        found = {origin: state.disagreement(origin, head.size, bytes.fromhex(head.root)) for origin, head in heads}
        return {origin: how for origin, how in found.items() if how}

    def losses(self, folder: LedgerFolder, later: FullScan) -> Iterator[str]:
        """What a tombstone accounts for is no loss, nor is what a bundle leaves out."""
        for origin, how in self.logs_not_extended(later.state).items():
            whose = "it" if origin in later.state.trust.logs else f"the log of {self.scanned.state.trust.label(origin)}"
            yield f"logs/{origin}: {whose} {how}, so events were lost or rewritten, as by a revert or an unmerged base"
        for name in sorted(_rivals(self.folder, self.scanned.state) - _rivals(folder, later.state)):
            yield f"{name}: this checkpoint showed a fork, and has been removed"
        if not folder.bundle:
            # The later copy's own check asks for every body, but for no object past a log's closing.
            named = {ref for log in later.logs.values() for ref in log.objects} - {*later.objects()}
            kept = [ref for ref in named - later.state.erased_objects if not self.folder.object_problem(ref)]
            yield from sorted(folder.object_problems(kept).values())
        elif folder.path.is_dir() and not self.folder.bundle:
            absent = count(sum(event.content is None for event in later.events), "event")
            yield f"{MARKER}: a whole ledger has been marked as a bundle, which excuses the bodies of {absent}"


def _rivals(folder: LedgerFolder, state: LedgerState) -> set[str]:
    """The checkpoints under forks/ that prove a fork, by what they sign and whatever their files are called."""
    found = set()
    for origin in state.forked:
        for path in folder.rival_checkpoints(origin):
            with suppress(ValueError), path.open("rb") as stream:
                rival = Checkpoint.open(stream.read(limits.CHECKPOINT_BYTES), state.trust.logs[origin].key)
                if rival.size and state.disagreement(origin, rival.size, rival.root):
                    found.add(rival_name(rival))
    return found
