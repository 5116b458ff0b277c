"""Making a ledger, and the owner's key if there is none yet."""

import json
import secrets
from contextlib import suppress
from pathlib import Path

from ledger.bodies.trust import LedgerCreated
from ledger.commit import Commit
from ledger.errors import InputError
from ledger.folder import FORMAT, MARKER, LedgerFolder
from ledger.home import PRIVATE_FILE, Home, LastSigned
from ledger.log import Log
from ledger.merkle import Frontier
from ledger.note import Checkpoint, VerifierKey
from store import durable
from store.objects import ObjectStore

_GIT_FILES = {".gitattributes": b"* -text\n", ".gitignore": b"/tmp/\n"}


def exists(path: Path) -> bool:
    return (path / MARKER).exists() and (path / "logs").exists()


def create(path: Path, home: Home) -> LedgerFolder:
    """The ledger at `path`, made now unless it is there. It comes to exist in one step, when logs/ is moved in."""
    if exists(path):
        return LedgerFolder(path)
    if home.path.resolve().is_relative_to(path.resolve()):
        raise InputError(f"the key would lie inside the ledger: set EVIDENCE_HOME to a folder outside {path}")
    _check_vacant(path)
    key = home.make_key()
    with durable.locked(path / "tmp" / "lock"):
        if exists(path):
            return LedgerFolder(path)
        ledger_id, origin = secrets.token_hex(16), f"log-{secrets.token_hex(16)}"
        commit = Commit(origin, Frontier(), Frontier(), ObjectStore(path / "objects", path / "tmp"))
        commit.add(LedgerCreated(id=ledger_id, format=FORMAT, owner=str(VerifierKey.of(origin, key))))
        checkpoint = Checkpoint.sign(origin, 1, commit.frontier.root(), key)

        draft = Log(path / "tmp" / ledger_id / origin)
        durable.write(draft.segment(0), commit.lines[0][0])
        durable.write(draft.checkpoint_path, checkpoint.note)
        durable.write(home.last_signed_path(origin), LastSigned(checkpoint, Frontier()).encode(), PRIVATE_FILE)
        for name, content in _GIT_FILES.items():
            durable.write(path / name, content)
        durable.write(path / MARKER, json.dumps({"format": FORMAT, "id": ledger_id}).encode() + b"\n")
        durable.install(draft.folder.parent, path / "logs")
    return LedgerFolder(path)


def _check_vacant(path: Path) -> None:
    """Nothing may be there but a git repository's own folder, and what an attempt that was cut short has left."""
    with suppress(FileNotFoundError):
        names = {entry.name for entry in path.iterdir() if not entry.name.startswith(durable.STAGED_PREFIX)}
        ours = {"tmp", MARKER, *_GIT_FILES} if (path / "tmp" / "lock").exists() else set()
        if names - ours - {".git"}:
            raise InputError(f"{path} holds files and is not a ledger: choose another folder with --ledger DIR")
