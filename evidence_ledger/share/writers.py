"""The keys that may write, and the one that owns the ledger."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from evidence_ledger.base.handle import Handle
from evidence_ledger.base.keys import parse_key
from evidence_ledger.base.output import Output
from evidence_ledger.base.public_text import public_reason, public_remark
from ledger.actions import keys
from ledger.errors import UncertainError
from ledger.index.index import owner_of
from ledger.state.ledger_state import LedgerState
from ledger.tlog.note import VerifierKey
from ledger.verify import stray_objects
from ledger.verify.full_scan import full_scan
from ledger.wording import count
from ledger.write import creation

WriterRole = Literal["operator", "approver"]


class WriterNewOutput(Output):
    """`evidence writer new --json`. `private_key` is the path of its file."""

    key: str
    log: str
    private_key: str


class WriterAddOutput(Output):
    """`evidence writer add --json`."""

    log: str
    role: WriterRole
    changed: bool
    delegating: bool


class ListedWriter(Output):
    """`events` is null for a log that this copy lacks, and `closed_at` for one that is open.

    `under` is the log of the delegating key that a job's log was opened under, or of the writer who submitted the job.
    """

    log: str
    key: str
    name: str | None
    role: Literal["operator", "approver", "owner"]
    events: int | None
    closed_at: int | None
    forked: bool
    yours: bool
    pem: str
    delegating: bool
    recovery: bool
    under: str | None


class WriterListOutput(Output):
    """`evidence writer list --json`. The logs under `unlisted` count for nothing."""

    owner: str
    writers: list[ListedWriter]
    unlisted: list[str]


class WriterRevokeOutput(Output):
    """`evidence writer revoke --json`. `jobs` counts the logs under it that were closed with it."""

    log: str
    changed: bool
    jobs: int


class WriterPemOutput(Output):
    """`evidence writer pem --json`."""

    key: str
    pem: str


class RecoveryAddOutput(Output):
    """`evidence owner add-recovery --json`."""

    log: str
    changed: bool


class OwnerRotateOutput(Output):
    """`evidence owner rotate --json` and `evidence owner recover --json`."""

    owner: str


@dataclass(frozen=True)
class Rotated:
    output: OwnerRotateOutput
    private_key: Path | None
    """Of a key that was made for the purpose."""


def new(ledger: Handle) -> WriterNewOutput:
    key = creation.open_log(ledger.folder, ledger.home)
    return WriterNewOutput(key=str(key), log=key.name, private_key=str(ledger.home.key_path_of(key.name)))


def add(ledger: Handle, key: str, role: WriterRole, name: str | None, delegating: bool = False) -> WriterAddOutput:
    verifier = parse_key(key)
    changed = keys.add(ledger.writer, verifier, role, public_remark(name), delegating)
    _tell_if_absent(ledger, verifier)
    if delegating and role == "approver":
        ledger.notify("every job that holds this secret can retract a failure, amend a plan and promote")
    is_delegating = delegating or (not changed and _state(ledger).trust.logs[verifier.name].delegating is not None)
    return WriterAddOutput(log=verifier.name, role=role, changed=changed, delegating=is_delegating)


def add_recovery(ledger: Handle, key: str) -> RecoveryAddOutput:
    verifier = parse_key(key)
    changed = keys.add_recovery(ledger.writer, verifier)
    _tell_if_absent(ledger, verifier)
    if (path := ledger.home.key_path_of(verifier.name)).exists():
        ledger.notify(f"the recovery key would be lost together with yours: move {path} off this machine")
    return RecoveryAddOutput(log=verifier.name, changed=changed)


def _tell_if_absent(ledger: Handle, key: VerifierKey) -> None:
    if not ledger.folder.log(key.name).is_there():
        ledger.notify(
            "that log is not in this copy yet, and until it is merged or pulled, nothing can be qualified here"
        )


def _state(ledger: Handle) -> LedgerState:
    with ledger.index() as index:
        return index.state()


def listed(ledger: Handle) -> WriterListOutput:
    state, held = _state(ledger), ledger.home.by_public_key()
    writers = [
        ListedWriter(
            log=origin,
            key=str(each.key),
            name=each.name,
            role=each.role,
            events=state.scans[origin].checkpoint.size if origin in state.scans else None,
            closed_at=each.counted,
            forked=state.is_forked(origin),
            yours=each.key.public in held,
            pem=_pem(each.key),
            delegating=each.delegating is not None,
            recovery=each.is_reserve,
            under=each.parent.key.name if each.parent else None,
        )
        for origin, each in state.trust.logs.items()
    ]
    unlisted = [log.origin for log in ledger.folder.logs() if log.origin not in state.trust.logs]
    return WriterListOutput(owner=str(state.trust.owner), writers=writers, unlisted=unlisted)


def pem(ledger: Handle, which: str | None) -> WriterPemOutput:
    """A whole key needs no ledger, so that an auditor converts the one that they were given and trust."""
    if which and "+" in which:
        key = parse_key(which)
    else:
        trust = _state(ledger).trust
        key = keys.find(trust, which).key if which else trust.owner
    return WriterPemOutput(key=str(key), pem=_pem(key))


def _pem(key: VerifierKey) -> str:
    public = Ed25519PublicKey.from_public_bytes(key.public)
    return public.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()


def revoke(ledger: Handle, which: str, reason: str, size: int | None) -> WriterRevokeOutput:
    done = keys.revoke(ledger.writer, which, public_reason(reason), size)
    gave_up = _after_closing(ledger, done.origin)
    if done.jobs and size:
        ledger.notify("--at cuts only that key's own log. To cut a job's, revoke that log with --at; --at 0 cuts all")
    return WriterRevokeOutput(log=done.origin, changed=gave_up or done.changed, jobs=done.jobs)


def recover(ledger: Handle, size: int | None, log: str | None) -> OwnerRotateOutput:
    claim, key = keys.recover(ledger.folder, ledger.home, size, log)
    ledger.notify(f"{claim.log} is ended after {count(claim.size, 'event')}", "note")
    _after_closing(ledger, claim.log)
    return OwnerRotateOutput(owner=str(key))


def rotate_owner(ledger: Handle, heir: str | None) -> Rotated:
    former = owner_of(ledger.folder, ledger.home)
    key = keys.rotate(ledger.writer, heir)
    _after_closing(ledger, former.name)
    return Rotated(OwnerRotateOutput(owner=str(key)), None if heir else ledger.home.key_path_of(key.name))


def _after_closing(ledger: Handle, origin: str) -> bool:
    """Returns whether events that git had dropped were given up."""
    try:
        lack, scanned = keys.give_up(ledger.writer, origin), full_scan(ledger.folder)
    except OSError as error:
        raise UncertainError(f"{origin} is closed, and then the disk failed ({error.strerror})") from error
    if lack:
        ledger.notify(
            f"{lack.gap.problem}. They are given up, and a failure among them does not count. "
            f"Commit forks/{origin} too, which says so from now on"
        )
    # Once a forked log is closed, a failure that only its other history has holds nobody back.
    for remark in stray_objects.remarks(ledger.folder, scanned) if scanned.state.forked else ():
        ledger.notify(f"the other history of a forked log may have runs that do not count: {remark}")
    return lack is not None
