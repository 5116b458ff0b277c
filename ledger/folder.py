"""A ledger on disk: where its parts lie, whose it is, and which of its logs count."""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from ledger import limits, strict_json
from ledger.bodies.base import ObjectRef
from ledger.bodies.trust import LedgerCreated
from ledger.errors import DamageError, InputError
from ledger.log import Log
from ledger.note import VerifierKey
from store.objects import ObjectStore

FORMAT = 1
FOLDER_NAME = "evidence"
MARKER = "ledger.json"


def named_ledger(given: Path | None) -> Path | None:
    """The folder that an option or the environment names."""
    named = os.environ.get("EVIDENCE_LEDGER")
    return given or (Path(named).expanduser() if named else None)


def locate(given: Path | None) -> Path:
    """The given folder, else the one in EVIDENCE_LEDGER, else the nearest `evidence/` upward."""
    if named := named_ledger(given):
        return named
    for folder in (Path.cwd(), *Path.cwd().parents):
        if (folder / FOLDER_NAME / MARKER).exists():
            return folder / FOLDER_NAME
    raise InputError(f"no {FOLDER_NAME}/{MARKER} here or above: run `evidence init`, or give --ledger DIR")


def hex_prefix(text: str, of: str) -> str:
    """A digest or id as a user may give it."""
    prefix = text.strip().lower().removeprefix("blake3:")
    if not re.fullmatch(r"[0-9a-f]{1,64}", prefix):
        raise InputError(f"'{text}' does not name {of}: give its hex digits, or the first few of them")
    return prefix


class LedgerFolder:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.tmp = self.path / "tmp"
        self.objects = ObjectStore(self.path / "objects", self.tmp)
        self.id = self._read_id()

    @classmethod
    def find(cls, given: Path | None = None) -> "LedgerFolder":
        return cls(locate(given))

    def _read_id(self) -> str:
        marker = self.path / MARKER
        if not marker.is_file():
            raise InputError(f"{self.path} is not a ledger, as it has no {MARKER}: `evidence init` makes one")
        try:
            with marker.open("rb") as stream:
                stated = strict_json.loads(stream.read(limits.MIB).decode())
        except ValueError as error:
            raise DamageError(f"{MARKER}: {error}") from None
        match stated:
            case {"format": int(newer)} if newer > FORMAT:
                raise InputError(
                    f"{self.path} is in format {newer}, and this release reads format {FORMAT}: upgrade evidence-ledger"
                )
            case {"format": 1, "id": str(ledger_id)}:
                return ledger_id
        raise DamageError(f"{MARKER}: it does not state a format and an id")

    def logs(self) -> list[Log]:
        """Every log that is there, whether or not it counts."""
        return [Log(path) for path in sorted((self.path / "logs").glob("*")) if path.is_dir()]

    @cached_property
    def owner(self) -> VerifierKey:
        """The key in the first event of the owner's log. Whether it is the right owner is for `verify` to say."""
        claims, problems = [], []
        for log in self.logs():
            try:
                claims.append(self._owner_claimed_by(log))
            except DamageError as problem:
                problems.append(problem)
        if len(claims) > 1:
            raise DamageError(f"logs/{claims[0].name} and logs/{claims[1].name} both claim to be the owner's log")
        if not claims:
            raise problems[0] if problems else DamageError("logs/: the owner's log is absent")
        return claims[0]

    def _owner_claimed_by(self, log: Log) -> VerifierKey:
        first = log.read_at(0, 0).body
        if not isinstance(first, LedgerCreated):
            raise DamageError(f"{log.place(0)}: it does not name the ledger's owner")
        if (first.id, first.format) != (self.id, FORMAT):
            raise DamageError(f"{MARKER}: its id and format are not those signed in {log.place(0)}")
        try:
            key = VerifierKey.parse(first.owner)
        except ValueError as error:
            raise DamageError(f"{log.place(0)}: the owner's key is malformed: {error}") from None
        if key.name != log.origin:
            raise DamageError(f"{log.place(0)}: the owner's key is named for another log")
        return key

    @property
    def log(self) -> Log:
        """The owner's log. Events in any other count for nothing."""
        return Log(self.path / "logs" / self.owner.name)

    def object_problem(self, ref: ObjectRef) -> str | None:
        """What is wrong with an object, found by reading all of it."""
        measured = self.objects.measure(ref.blake3)
        if measured == (ref.blake3, ref.sha256, ref.size):
            return None
        problem = "its bytes are not the ones recorded" if measured else "the file is absent"
        return f"objects/{ref.blake3[:2]}/{ref.blake3[2:]}: {problem}"

    def unreadable(self, refs: Iterable[ObjectRef]) -> frozenset[ObjectRef]:
        return frozenset(ref for ref in set(refs) if self.object_problem(ref))

    def open_object(self, ref: ObjectRef) -> BinaryIO:
        if problem := self.object_problem(ref):
            raise DamageError(problem)
        return self.objects.path(ref.blake3).open("rb")

    def object_named(self, text: str) -> ObjectRef:
        """The stored object with this digest or unique prefix."""
        names = self.objects.starting_with(hex_prefix(text, "an object"))
        if len(names) != 1:
            raise InputError(f"{len(names)} objects start with {text}" if names else f"there is no object {text}")
        measured = self.objects.measure(names[0])
        if measured is None or measured.blake3 != names[0]:
            raise DamageError(f"objects/{names[0][:2]}/{names[0][2:]}: its bytes do not hash to its name")
        return ObjectRef(**measured._asdict())
