"""A ledger for Python programs. Each call imports its own operation, so that a program loads only what it uses."""

import logging
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import ValidationError

from evidence_ledger.base.errors import as_ledger_error
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.notes import Note, plain
from evidence_ledger.base.orphans import warn_of_orphans
from ledger.errors import DamageError, InputError
from ledger.plan.sources import Scope

AnyPath = str | os.PathLike[str]
OneOrMore = str | Iterable[str]


@dataclass(frozen=True)
class Event:
    """A verified event. `body` is None where it was erased."""

    id: str
    log: str
    index: int
    kind: str
    subjects: tuple[str, ...]
    time: str
    body: dict[str, Any] | None


class Ledger:
    """An existing ledger: the one at `path`, else the one that the `evidence` command would use."""

    def __init__(self, path: AnyPath | None = None) -> None:
        with _as_ledger_errors():
            self._ledger = Handle(None if path is None else _path(path), _log)
            with suppress(DamageError):  # `verify` has an answer for it, and every other call raises it
                self._ledger.open_now()

    @classmethod
    def init(cls, path: AnyPath) -> Self:
        """Make a ledger, and a key if there is none, as `evidence init` does."""
        from evidence_ledger.record.init import init

        with _as_ledger_errors():
            return cls(init(Handle(_path(path), _log)).output.ledger)

    @property
    def owner(self) -> str:
        """The verifier key that an auditor gives to `evidence verify --trust`."""
        from ledger.index.index import owner_of

        with _as_ledger_errors():
            return str(owner_of(self._ledger.folder, self._ledger.home))

    def plan(self, file: AnyPath) -> dict[str, Any]:
        """Freeze or amend a plan. Returns what `evidence plan --json` prints."""
        from evidence_ledger.record.plan import plan

        with self._as_a_command():
            return plan(self._ledger, _path(file)).output.as_json()

    def collect(
        self,
        candidate: str,
        /,
        *without_roles: AnyPath,
        _run: str | None = None,
        _shared: bool = False,
        _since: str | None = None,
        _until: str | None = None,
        _zone: str | None = None,
        _devices: Iterable[int | str] = (),
        **files: AnyPath,
    ) -> dict[str, Any]:
        """Record a run from files, with or without their roles. Returns what `evidence collect --json` prints.

        The options start with an underscore because no role can.
        """
        from evidence_ledger.record.collect import collect

        with self._as_a_command():
            paths = [(role, _path(file)) for role, file in (*files.items(), *((None, each) for each in without_roles))]
            scope = _scope(since=_since, until=_until, zone=_zone, devices=_listed(_devices))
            done = collect(self._ledger, _text(candidate), paths, scope, None if _run is None else _text(_run), _shared)
        _log_all(done.notes)
        return done.output.as_json()

    def run(
        self,
        file: AnyPath,
        candidates: OneOrMore = (),
        *,
        repeat: int | None = None,
        resume: bool = False,
        pruned: bool = False,
        dry_run: bool = False,
        on: str | None = None,
        via: AnyPath | None = None,
    ) -> dict[str, Any]:
        """Freeze a plan and run its candidates live. Returns what `evidence run --json` prints.

        A signal stops the server and finishes the run as interrupted, and then this raises KeyboardInterrupt.
        """
        from evidence_ledger.record import run as operation
        from evidence_ledger.record.live.starts import Request

        with self._as_a_command():
            request = Request(_texts(candidates), repeat, resume, pruned, on, None if via is None else os.fspath(via))
            if dry_run:
                return operation.dry_run(self._ledger, _path(file), request).as_json()
            done = operation.run(self._ledger, _path(file), request)
        _log_all(done.judged.notes)
        if done.interrupted:
            raise KeyboardInterrupt
        return done.judged.output.as_json()

    def gates(self, candidates: OneOrMore = ()) -> dict[str, Any]:
        """The gates and verdicts of these candidates, or of all. Returns what `evidence gates --json` prints."""
        from evidence_ledger.judge.gates import gates

        with self._as_a_command():
            judged = gates(self._ledger, _texts(candidates), partial=False)
        _log_all(judged.notes)
        return judged.output.as_json()

    def facts(self, candidates: OneOrMore = ()) -> list[dict[str, Any]]:
        """Every fact of every run of these candidates, or of all: the rows of `evidence export`."""
        from evidence_ledger.publish.export import facts

        with self._as_a_command():
            return facts(self._ledger, _texts(candidates))

    def verify(self, *, deep: bool = False, trust: OneOrMore = (), pin: AnyPath | None = None) -> dict[str, Any]:
        """Check the ledger. Returns what `evidence verify --json` prints, also where its `result` is `no`."""
        from evidence_ledger.publish.verify import verify

        with self._as_a_command():
            return verify(self._ledger, _texts(trust), None if pin is None else _path(pin), deep).as_json()

    def append(self, kind: str, body: Mapping[str, Any]) -> str:
        """Commit one event of your own kind (`x.…`) and return its id. It is durable and signed on return."""
        return self.extend([(kind, body)])[0]

    def extend(self, events: Iterable[tuple[str, Mapping[str, Any]]]) -> list[str]:
        """Commit `(kind, body)` pairs, all or none, and return their ids."""
        from ledger.actions import user_events

        encoded = [user_events.encoded(*_pair(each)) for each in events]
        with _as_ledger_errors():
            return user_events.append(self._ledger.writer, encoded)

    def put(self, file: AnyPath) -> str:
        """Store and record a file's bytes as they are. Returns `blake3:HEX`."""
        from evidence_ledger.plumbing.objects import put

        with _as_ledger_errors():
            return put(self._ledger, [_path(file)]).objects[0]

    def read(self, digest: str) -> bytes:
        """An object's bytes, checked against its digest. A unique prefix will do."""
        from evidence_ledger.plumbing.objects import open_object

        with _as_ledger_errors(), open_object(self._ledger, _text(digest)) as stream:
            return stream.read()

    def events(self, kind: str = "*") -> Iterator[Event]:
        """The events that count, log by log and oldest first. `kind` may hold the wildcards `*` and `?`."""
        from evidence_ledger.plumbing.log import log

        with _as_ledger_errors():
            for event, objection in log(self._ledger, None, kind).events:
                if not objection:
                    subjects = tuple(event.subjects)
                    yield Event(event.id, event.log, event.number, event.kind, subjects, event.time, event.shown)

    @contextmanager
    def _as_a_command(self) -> Iterator[None]:
        with _as_ledger_errors():
            warn_of_orphans(self._ledger)
            yield


@contextmanager
def _as_ledger_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        ours = as_ledger_error(error)
        if ours is None or ours is error:
            raise
        raise ours from error


def _log(text: str, label: str = "warning") -> None:
    level = logging.ERROR if label == "error" else logging.WARNING
    logging.getLogger("evidence_ledger").log(level, "%s: %s", label, plain(text))


def _log_all(notes: Iterable[Note]) -> None:
    for note in notes:
        _log(note.text, note.label)


def _text(given: object) -> str:
    if not isinstance(given, str):
        raise InputError(f"a name, an id or a key must be a string, and {given!r} is not")
    return given


def _pair(given: Any) -> tuple[str, Mapping[str, Any]]:
    try:
        kind, body = given
    except (TypeError, ValueError):
        raise InputError(f"an event is a (kind, body) pair, and a {type(given).__name__} was given") from None
    return kind, body


def _listed(given: object) -> list[Any]:
    return list(given) if isinstance(given, Iterable) and not isinstance(given, str) else [given]


def _texts(given: OneOrMore) -> list[str]:
    return [_text(each) for each in _listed(given)]


def _path(given: object) -> Path:
    text = os.fspath(given) if isinstance(given, os.PathLike) else given
    if not isinstance(text, str) or "\0" in text:
        raise InputError(f"{given!r} is not a path")
    return Path(text)


def _scope(**options: Any) -> Scope:
    try:
        return Scope(**options)
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(f"_{first['loc'][0]} cannot be {first['input']!r}: {first['msg']}") from None
