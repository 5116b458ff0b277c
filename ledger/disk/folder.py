"""A ledger on disk: where its parts lie, whose it is, and which of its logs count."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

from ledger import limits, strict_json
from ledger.disk.conflicts import names_in
from ledger.disk.log import Log
from ledger.disk.spread import spread
from ledger.errors import DamageError, InputError
from ledger.events.bodies.base import ObjectRef
from ledger.events.bodies.trust import LedgerCreated, LogOpened
from ledger.events.event import segment_name
from ledger.plan.comparison import same
from ledger.tlog.note import Checkpoint, VerifierKey
from store.cores import in_threads
from store.objects import ObjectStore

FORMAT = 1
FOLDER_NAME = "evidence"
MARKER = "ledger.json"

_COST_OF_A_FILE = limits.MIB // 16
"""Opening one takes as long as hashing so many bytes."""
_FIRST = segment_name(0)
_OPENING = re.compile(rb'[^\t]*"index":0,"kind":"log\.opened"[^\t]*\t[^\n]*"key":"([^"]*)"\}\n')


def home_expanded(text: str) -> Path:
    """Unlike Path's own method, this leaves `~stranger` as it is."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def named_ledger(given: Path | None) -> Path | None:
    """The folder that an option or the environment names."""
    named = os.environ.get("EVIDENCE_LEDGER")
    return given or (home_expanded(named) if named else None)


def marker_of(ledger_id: str, bundle: str | None = None) -> bytes:
    return json.dumps({"format": FORMAT, "id": ledger_id, **({"bundle": bundle} if bundle else {})}).encode() + b"\n"


def rival_name(rival: Checkpoint) -> str:
    return f"forks/{rival.origin}/{rival.size}-{rival.root.hex()}"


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
        self.path = self.root = path.absolute()
        """`root` is where the files lie. For a bundle's archive, that is a temporary folder."""
        if self.path.is_file():
            from ledger.disk.archive import unpack

            self._unpacked = unpack(self.path)
            self.root = Path(self._unpacked.name)
        self.tmp, self._logs_folder = self.root / "tmp", self.root / "logs"
        self.objects = ObjectStore(self.root / "objects", self.tmp)
        self._opening_keys: dict[str, VerifierKey] = {}
        self.id, self.bundle = self._read_marker()
        """`bundle` is the id of the event that says what a bundle holds."""
        if self.root != self.path and not self.bundle:
            raise DamageError(f"{MARKER}: it does not name the event that signs this bundle")

    @classmethod
    def find(cls, given: Path | None = None) -> "LedgerFolder":
        return cls(locate(given))

    def _read_marker(self) -> tuple[str, str | None]:
        marker = self.root / MARKER
        if not marker.is_file() and any(self.root.glob("logs/*/checkpoint")):
            raise DamageError(f"{MARKER}: the file is absent")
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
            case {"format": number, "id": str(ledger_id)} if same(number, FORMAT):
                return ledger_id, str(stated["bundle"]) if "bundle" in stated else None
        raise DamageError(f"{MARKER}: it does not state a format and an id")

    def logs(self) -> list[Log]:
        """Every log that is there, whether or not it counts."""
        return [log for origin in self.origins() if (log := self.log(origin)).is_there()]

    def origins(self) -> list[str]:
        """All that lies under logs/."""
        return names_in(self._logs_folder)

    def has_one_log(self) -> bool:
        return [self.founder.name] == self.origins()

    def log(self, origin: str) -> Log:
        return Log(f"{self._logs_folder}/{origin}")

    def opened_with(self, origin: str) -> VerifierKey | None:
        """The key that a log says is its own. Raises DamageError where a log with a checkpoint does not tell."""
        if key := self._glance_at_key(origin):
            return key
        if not (log := self.log(origin)).has_checkpoint():
            return None
        if not (isinstance(first := log.read_at(0, 0).body, LogOpened) and first.key.startswith(f"{origin}+")):
            raise DamageError(f"{log.place(0)}: it does not open a log of this ledger")
        return VerifierKey.parse(first.key)

    def _glance_at_key(self, origin: str) -> VerifierKey | None:
        """From a first event that is spelled as we write it. Decoding a thousand would double a command's time."""
        if origin not in self._opening_keys and (found := _OPENING.match(self.log(origin).glance(_FIRST, 1024))):
            with suppress(ValueError):
                if (key := VerifierKey.parse(found[1].decode())).name == origin:
                    self._opening_keys[origin] = key
        return self._opening_keys.get(origin)

    def with_rivals(self) -> set[str]:
        return set(names_in(self.root / "forks"))

    def rival_checkpoints(self, origin: str) -> list[Path]:
        return sorted(path for path in (self.root / "forks" / origin).glob("*") if path.is_file())

    @cached_property
    def founder(self) -> VerifierKey:
        """The first owner's key, from the first event of their log. Whether to trust it is for `verify` to say."""
        claims, problems = [], []
        for log in (self.log(origin) for origin in self.origins() if not self._glance_at_key(origin)):
            try:
                claims += self._founder_claimed_by(log) if log.is_there() else []
            except DamageError as problem:
                problems.append(problem)
        if len(claims) > 1:
            raise DamageError(f"logs/{claims[0].name} and logs/{claims[1].name} both claim to be the owner's log")
        if not claims:
            raise problems[0] if problems else DamageError("logs/: the owner's log is absent")
        return claims[0]

    def _founder_claimed_by(self, log: Log) -> list[VerifierKey]:
        first = log.read_at(0, 0).body
        if isinstance(first, LogOpened):
            return []
        if not isinstance(first, LedgerCreated):
            raise DamageError(f"{log.place(0)}: it does not name the ledger's owner")
        if (first.id, first.format) != (self.id, FORMAT):
            raise DamageError(f"{MARKER}: its id and format are not those signed in {log.place(0)}")
        if (key := VerifierKey.parse(first.owner)).name != log.origin:
            raise DamageError(f"{log.place(0)}: the owner's key is named for another log")
        return [key]

    def object_problem(self, ref: ObjectRef) -> str | None:
        """What is wrong with an object, found by reading all of it."""
        measured = self.objects.measure(ref.blake3)
        if measured == (ref.blake3, ref.sha256, ref.size):
            return None
        problem = "its bytes are not the ones recorded" if measured else "the file is absent"
        return f"objects/{ref.blake3[:2]}/{ref.blake3[2:]}: {problem}"

    def object_problems(self, refs: Sequence[ObjectRef]) -> dict[ObjectRef, str]:
        """Threads only slow the hashing of small files, so processes take those."""
        large, small = [ref for ref in refs if ref.size > limits.MIB], [ref for ref in refs if ref.size <= limits.MIB]
        problems = in_threads(self.object_problem, large)
        problems += spread(self.object_problem, small, lambda ref: ref.size + _COST_OF_A_FILE, 64 * limits.MIB)
        found = {ref: problem for ref, problem in zip([*large, *small], problems, strict=True) if problem}
        return {ref: found[ref] for ref in refs if ref in found} if found else {}

    def unreadable(self, refs: Iterable[ObjectRef]) -> frozenset[ObjectRef]:
        return frozenset(self.object_problems(list(set(refs))))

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
