"""Making a ledger, or another writer's log in one."""

import secrets
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ledger.disk.folder import FORMAT, MARKER, LedgerFolder, marker_of
from ledger.disk.home import Home
from ledger.disk.last_signed import LastSigned
from ledger.disk.log import Log
from ledger.errors import InputError, UncertainError
from ledger.events.bodies.base import Body
from ledger.events.bodies.trust import LedgerCreated, LogOpened
from ledger.tlog.merkle import Frontier
from ledger.tlog.note import Checkpoint, VerifierKey
from ledger.write.commit import Commit
from ledger.write.git_files import GIT_FILES
from store import durable, locks
from store.objects import ObjectStore


def exists(path: Path) -> bool:
    return (path / MARKER).exists() and (path / "logs").exists()


def create(path: Path, home: Home) -> LedgerFolder:
    """The ledger at `path`, made now unless it is there. It comes to exist in one step, when logs/ is moved in."""
    if exists(path):
        with suppress(OSError):  # the attempt that made it may have died before this sync; a read-only one needs none
            durable.sync_folder(path)
        return LedgerFolder(path)
    if home.path.resolve().is_relative_to(path.resolve()):
        raise InputError(f"the key would lie inside the ledger: set EVIDENCE_HOME to a folder outside {path}")
    _check_vacant(path)
    key = home.founding_key()
    with locks.Lock(path / "tmp" / "lock"):
        if exists(path):
            return LedgerFolder(path)
        ledger_id, origin = secrets.token_hex(16), new_origin()
        created = LedgerCreated(id=ledger_id, format=FORMAT, owner=str(VerifierKey.of(origin, key)))
        draft = NewLog(path, origin, key, created).draft(home)
        for name, content in GIT_FILES.items():
            durable.write(path / name, content)
        durable.write(path / MARKER, marker_of(ledger_id))
        for made in (path, home.path):  # perhaps by an attempt that died before its sync
            with suppress(PermissionError):
                durable.sync_folder(made.resolve().parent)
        try:
            durable.install(draft.folder.parent, path / "logs")
        except OSError as error:
            if not exists(path):
                raise
            raise UncertainError(
                f"the disk failed as {path} came to exist ({error.strerror}): run `evidence init` again"
            ) from error
    folder = LedgerFolder(path)
    folder.founder = VerifierKey.of(origin, key)  # to read it back could fail, after the ledger has come to exist
    return folder


def open_log(folder: LedgerFolder, home: Home) -> VerifierKey:
    """A new key, and a log for it. Its events count once the owner has listed that key."""
    if folder.bundle:
        raise InputError(f"{folder.path} is a bundle, which cannot be written to")
    origin = new_origin()
    opening = NewLog.opening(folder, origin, home.new_key(origin))
    opening.install(folder, home)
    return opening.key


def new_origin() -> str:
    return f"log-{secrets.token_hex(16)}"


class NewLog:
    """A log of one event, as yet only in memory."""

    def __init__(self, path: Path, origin: str, private: Ed25519PrivateKey, first: Body) -> None:
        self._path, self.key = path, VerifierKey.of(origin, private)
        commit = Commit(origin, "owner", Frontier(), Frontier(), ObjectStore(path / "objects", path / "tmp"))
        commit.add(first)
        self.frontier, self.boundary, self._line = commit.frontier, commit.boundary, commit.lines[0][0]
        self._checkpoint = Checkpoint.sign(self.key, 1, self.frontier.root(), private)

    @classmethod
    def opening(cls, folder: LedgerFolder, origin: str, private: Ed25519PrivateKey) -> "NewLog":
        key = str(VerifierKey.of(origin, private))
        return cls(folder.root, origin, private, LogOpened(ledger=folder.id, founder=str(folder.founder), key=key))

    def draft(self, home: Home) -> Log:
        """Alone in a folder under tmp/."""
        draft = Log(self._path / "tmp" / f"new-{self.key.name}" / self.key.name)
        durable.write(draft.segment(0), self._line)
        durable.write(draft.checkpoint_path, self._checkpoint.note)
        LastSigned.create(home, self._checkpoint, Frontier())
        return draft

    def install(self, folder: LedgerFolder, home: Home) -> None:
        draft = self.draft(home)
        durable.install(draft.folder, folder.log(self.key.name).folder)
        durable.remove(draft.folder.parent)


def _check_vacant(path: Path) -> None:
    """Nothing may be there but a git repository's own folder, and what an attempt that was cut short has left."""
    with suppress(FileNotFoundError):
        names = {entry.name for entry in path.iterdir() if not entry.name.startswith(durable.STAGED_PREFIX)}
        ours = {"tmp", MARKER, *GIT_FILES} if (path / "tmp" / "lock").exists() else set()
        early = ("new-log-", f"lock{locks.NOTE_ENDING}")
        if (path / "tmp").is_dir() and all(entry.name.startswith(early) for entry in (path / "tmp").iterdir()):
            ours.add("tmp")  # the attempt ended before its lock was on the disk
        if names - ours - {".git"}:
            raise InputError(f"{path} holds files and is not a ledger: choose another folder with --ledger DIR")
