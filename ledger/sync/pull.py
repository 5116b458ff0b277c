"""Taking in what a remote has. It is fetched into tmp/ and checked there, and only then moved in under the lock."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from ledger import limits
from ledger.disk.folder import MARKER, LedgerFolder, marker_of, rival_name
from ledger.disk.home import Home
from ledger.disk.log import Log
from ledger.disk.os_errors import storage_error
from ledger.errors import DamageError, InputError, LedgerError, UncertainError
from ledger.events.bodies.base import ObjectRef
from ledger.events.event import segment_of
from ledger.index.index import open_index
from ledger.sync import forks
from ledger.sync.copies import Copy, Erased
from ledger.sync.log_comparison import LogComparison, meet
from ledger.sync.order import Order, order
from ledger.sync.outcome import SyncResult
from ledger.sync.remote_ledger import FarDamageError, RemoteLedger, lines_of, object_name
from ledger.sync.staging import LOCK, checkpoints_in, staged
from ledger.tlog.note import VerifierKey
from ledger.write import creation
from ledger.write.erasure import clear, sweep, without_bodies
from ledger.write.git_files import GIT_FILES, update_git_files
from store import durable, locks
from store.cores import in_threads
from store.objects import ObjectStore
from store.remote import Remote

_ROUNDS = 5


class UntrustedError(LedgerError):
    """The ledger's owner is not the one that the user named."""


@dataclass(frozen=True)
class _Checked:
    """All that is ready to be moved in."""

    ledger_id: str
    met: LogComparison
    steps: Order
    objects: list[ObjectRef]


def pull(path: Path, remote: Remote, home: Home, trust: Sequence[VerifierKey] = ()) -> SyncResult:
    """Into the ledger at `path`, or into a new copy there."""
    if path.is_file() or (creation.exists(path) and LedgerFolder(path).bundle):
        raise InputError(f"{path} is a bundle or another file, which cannot be pulled into")
    with _vacant_or_a_ledger(path), _late_faults_told(path), staged(path, remote) as far:
        pulling = _Pull(path, far, trust)
        try:
            before, checked = pulling.state(), pulling.check()
            with locks.Lock(path / "tmp" / "lock"):
                if pulling.state() != before or not far.scratch.exists():  # a commit came between, or a redaction
                    checked = pulling.check()
                outcome = pulling.install(checked)
                update_git_files(path)
                clear(pulling.arrivals)
                outcome.erased = _swept(LedgerFolder(path), home, checked.met)
        except LedgerError:
            clear(pulling.arrivals)
            raise
    return outcome


@contextmanager
def _late_faults_told(path: Path) -> Iterator[None]:
    """Once a log has moved, a fault is no longer a refusal."""
    before = checkpoints_in(path)
    try:
        yield
    except OSError as error:
        if checkpoints_in(path) == before:
            raise
        raise UncertainError(f"the pull stopped partway ({storage_error(error)}): pull again to finish it") from error


@contextmanager
def _vacant_or_a_ledger(path: Path) -> Iterator[None]:
    """A new copy that is refused leaves nothing behind."""
    existed = path.exists()
    if existed and not creation.exists(path):
        begun = (path / LOCK).exists() or (path / f"{LOCK}{locks.NOTE_ENDING}").exists()
        ours = {"tmp", "objects", "forks", MARKER, *GIT_FILES} if begun else set()
        if any(p.name not in {".git", *ours} and (p.is_file() or any(p.iterdir())) for p in path.iterdir()):
            raise InputError(f"{path} holds files and is not a ledger: choose another folder with --ledger DIR")
    try:
        yield
    except (LedgerError, OSError):
        with suppress(OSError):
            if not existed and {p.relative_to(path).as_posix() for p in path.rglob("*")} <= {"tmp", LOCK, "tmp/lock"}:
                clear(path)
        raise


def _swept(folder: LedgerFolder, home: Home, met: LogComparison) -> int:
    """Unlike a commit, a pull changes other writers' last files anyway, so no body waits."""
    if not (met.joined.state.tombstones or (met.ours and met.ours.state.tombstones)):
        return 0
    with open_index(folder, home) as index:
        found = index.state()
        objects = sum(folder.objects.path(ref.blake3).exists() for ref in found.erased_objects)
        events = [event for target in found.erased_events for event in index.events_starting_with(target)]
        sweep(folder, index, None, everywhere=True)
    return objects + sum(event.content is not None and event.is_erasable for event in events)


class _Pull:
    def __init__(self, path: Path, far: RemoteLedger, trust: Sequence[VerifierKey]) -> None:
        self._path, self._far, self._trust = path, far, trust
        self.arrivals = path / "tmp" / "pulled"
        """Objects that have been checked. They outlast an interruption, so that the next pull resumes."""
        self._arrived = ObjectStore(self.arrivals, far.scratch)
        self._objects = ObjectStore(path / "objects", far.scratch)

    def state(self) -> dict[Path, bytes]:
        return checkpoints_in(self._path)

    def check(self) -> _Checked:
        """What fails while either copy is changing is tried again: a push may have been half seen."""
        for _ in range(_ROUNDS - 1):
            before = self.state(), self._far.checkpoints()
            try:
                return self._check()
            except FileNotFoundError:  # a redaction has cleared tmp/
                continue
            except FarDamageError:
                if (self.state(), self._far.checkpoints()) == before and self._far.scratch.exists():
                    raise
        return self._check()

    def _check(self) -> _Checked:
        far, folder = self._far, LedgerFolder(self._path) if creation.exists(self._path) else None
        clear(far.scratch)
        stated, notes = far.marker(), far.checkpoints()
        if stated and folder and stated.id != folder.id:
            raise InputError(f"{far.remote.url} holds another ledger: pull it into a folder of its own")
        if not stated or not (folder or notes):
            raise InputError(f"there is no ledger at {far.remote.url}, or its first push has not finished")
        met = meet(far, notes, stated.id, Copy.read(folder) if folder else None)
        owners = met.joined.state.trust.vouching()
        if self._trust and not set(self._trust) & set(owners):
            raise UntrustedError(f"at {far.remote.url}, the owner's key is {owners[-1]}, not the one given")

        here, erased = met.ours.sizes if met.ours else {}, met.erased()
        moving = {o: size for o, size in met.joined.sizes.items() if size > here.get(o, 0) and o not in met.forked}
        announced = Erased(met.ours.state.tombstones if met.ours else [], met.joined.logs)
        steps = order(met.joined, {**here, **met.forked}, moving, erased.without(announced))
        with far.blamed():
            for problem in met.joined.problems({origin: here.get(origin, 0) for origin in moving}, erased):
                raise DamageError(problem)
            objects = self._fetch_objects(met, steps, erased)
        return _Checked(stated.id, met, steps, objects)

    def _fetch_objects(self, met: LogComparison, steps: Order, erased: Erased) -> list[ObjectRef]:
        """Those of the new events, any that this copy has lost, and those of a fork, to be collected again."""
        lost = dict.fromkeys(met.ours.objects(met.ours.logs, erased), False) if met.ours else {}
        rival = dict.fromkeys(met.joined.objects(met.forked.keys() - met.closed(), erased), False)
        wanted = rival | lost | met.joined.objects(steps.logs, erased)

        def fetch(ref: ObjectRef) -> bool:
            expected = (ref.blake3, ref.sha256, ref.size)
            if self._arrived.measure(ref.blake3) == expected:
                return True
            if not (fetched := self._far.fetch(object_name(ref), ref.size)):
                if wanted[ref]:
                    raise DamageError(f"{object_name(ref)}: the file is absent")
                return False
            durable.install(fetched.path, self._arrived.path(ref.blake3))
            if self._arrived.measure(ref.blake3) != expected:
                raise DamageError(f"{object_name(ref)}: its bytes are not the ones recorded")
            return True

        def is_held(ref: ObjectRef) -> bool:
            if ref in lost:
                return self._objects.path(ref.blake3).exists()
            return self._objects.measure(ref.blake3) == (ref.blake3, ref.sha256, ref.size)

        lacking = [ref for ref in wanted if not is_held(ref)]
        return [ref for ref, came in zip(lacking, in_threads(fetch, lacking), strict=True) if came]

    def install(self, checked: _Checked) -> SyncResult:
        met, outcome, erased = checked.met, SyncResult(objects=len(checked.objects)), checked.met.erased()
        here: Mapping[str, int] = met.ours.sizes if met.ours else {}
        for ref in checked.objects:
            durable.install(self._arrived.path(ref.blake3), self._objects.path(ref.blake3))
        held = {**(met.ours.logs if met.ours else {}), **{o: met.joined.logs[o] for o in checked.steps.logs}}
        files = {rival_name(rival): rival.note for rival in forks.against(met.rivals, held)}
        if not met.ours:
            files |= {**GIT_FILES, MARKER: marker_of(checked.ledger_id)}
        for name, content in files.items():
            durable.install(durable.stage(self._far.scratch, [content]), self._path / name)
        # A new copy comes to exist in one step, when its logs/ is moved in.
        logs = self._path / "logs" if met.ours else self._far.scratch / "new"
        for origin in checked.steps.logs:
            self._cut(met, origin, here.get(origin, 0), erased)
        for origin in checked.steps.logs:
            fetched, size = met.joined.logs[origin].log, met.joined.sizes[origin]
            if (logs / origin).exists():  # perhaps without its checkpoint
                target = Log(logs / origin)
                for first in range(segment_of(here.get(origin, 0)), size, limits.EVENTS_PER_SEGMENT):
                    durable.install(fetched.segment(first), target.segment(first))
                durable.install(fetched.checkpoint_path, target.checkpoint_path)
            else:
                durable.install(fetched.folder, logs / origin)
            outcome.events[origin] = size - here.get(origin, 0)
        if not met.ours:
            durable.install(logs, self._path / "logs")
            if not self._trust:
                owner = met.joined.state.trust.owner
                outcome.notes.append(f"the owner's key is {owner}; nothing vouches for it until you give it to --trust")
        forks.tell(outcome, met, checked.steps.held_back)
        return outcome

    def _cut(self, met: LogComparison, origin: str, held: int, erased: Erased) -> None:
        """An erased body is never moved in. One that is here already stays until its tombstone has arrived."""
        scanned = met.joined.logs[origin]
        for first in {segment_of(index) for index in erased.bodies_in(scanned) if index >= held}:
            lines = lines_of(scanned.log.segment(first))
            kept = chain(islice(lines, max(held - first, 0)), without_bodies(lines, erased.bodies))
            durable.install(durable.stage(self._far.scratch, kept), scanned.log.segment(first))
