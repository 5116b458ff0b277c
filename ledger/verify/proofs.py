"""One event with a proof that stands alone, in the form of c2sp.org/tlog-proof.

The format's `extra` line is not authenticated, so all that we put there is checked by its own hashes: the event's line,
and the proofs of the events by which the founder's key leads to the key of its log.
"""

import base64
import json
import re
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from ledger import limits
from ledger.disk.home import Home
from ledger.errors import InputError
from ledger.events import event as wire
from ledger.events.bodies.trust import LedgerCreated, LogOpened
from ledger.events.event import Event, segment_of
from ledger.state.trust import ListedLog, Trust
from ledger.tlog import merkle
from ledger.tlog.note import Checkpoint, VerifierKey
from ledger.verify.full_scan import FullScan
from ledger.verify.verification import QUESTIONS, Answer, Verification, trusted
from ledger.wording import short

MAGIC = "c2sp.org/tlog-proof@v1"

_PROOF = re.compile(
    rf"{re.escape(MAGIC)}\nextra ([A-Za-z0-9+/=]+)\nindex (0|[1-9][0-9]{{0,17}})\n"
    r"((?:[A-Za-z0-9+/]{43}=\n){0,64})\n(.+)",
    re.DOTALL,
)


def prove(scanned: FullScan, target: Event) -> str:
    trust = scanned.state.trust
    if objection := trust.objection(target):
        raise InputError(f"event {short(target.id)} is ignored, and a proof would suggest otherwise: {objection}")
    # The founding, each change of owner, and what lists the event's log. The verifier replays them in this order.
    owners, lineage = [trust.logs[key.name] for key in trust.owners], _lineage(trust.logs[target.log])
    links = [owners[0].listed_by, lineage[0].listed_by, *(each.listed_by for each in owners if each.is_recovery)]
    links += [each.closed_by for each in owners if each.closed_by]
    links += [e for e in scanned.events if e.number == trust.logs[e.log].owner_from]
    links += [job.listed_by for job in lineage[1:] if not job.only_for]
    names = [key.name for key in trust.owners]
    ordered = sorted({each.id: each for each in links}.values(), key=lambda link: (names.index(link.log), link.number))
    ordered += [job.listed_by if job.only_for else scanned.logs[job.key.name].events[0] for job in lineage[1:]]
    return _proof_of(scanned, target, [_proof_of(scanned, link, []) for link in ordered])


def _lineage(listing: ListedLog) -> list[ListedLog]:
    """From the log that an owner listed, down to this one."""
    return [*_lineage(listing.parent), listing] if listing.parent else [listing]


def _proof_of(scanned: FullScan, target: Event, chain: Sequence[str]) -> str:
    log = scanned.logs[target.log]
    with log.log.segment(target.number).open("rb") as stream:
        line = next(islice(stream, target.number - segment_of(target.number), None))
    if scanned.state.honoured(target).content is None:
        line = line.removesuffix(b"\n").partition(b"\t")[0] + b"\n"
    extra = base64.b64encode(json.dumps({"event": line.decode(), "chain": chain}).encode()).decode()
    hashes = "".join(
        f"{base64.b64encode(node).decode()}\n" for node in merkle.prove_inclusion(log.leaves(), target.number)
    )
    return f"{MAGIC}\nextra {extra}\nindex {target.number}\n{hashes}\n{log.checkpoint.note.decode()}"


def is_proof(path: Path) -> bool:
    with path.open("rb") as stream:
        return MAGIC.encode() in stream.read(len(MAGIC) + 3)


def verify_proof(path: Path, home: Home, given: Sequence[VerifierKey]) -> Verification:
    with path.open(encoding="utf-8-sig", errors="replace") as stream:  # text mode undoes a mailer's CRLF
        text = stream.read(limits.PROOF_BYTES)
    answers = dict.fromkeys(QUESTIONS, Answer("not_asked", ["a proof holds one event, and nothing else"]))
    answers["complete"] = Answer(
        "excerpt", ["it says nothing of other events: a retraction, a failure, a closing of its log"]
    )
    try:
        target, trust = _replay(text)
    except (ValueError, LookupError, TypeError, RecursionError) as error:
        return Verification(answers | {"authentic": Answer("no", [f"{path.name}: {error}"])})
    told = f"{target.kind} event {target.id}, number {target.number} of {target.log}, at {target.time}"
    told += f", by {trust.label(target.log)}"
    said = target.body.summary() if target.body else json.dumps(target.shown, ensure_ascii=False)[:200]
    answers["authentic"] = Answer("yes", [told, said if target.content is not None else "its body is absent"])
    # Only the keys that lead to the event vouch for it. A later owner's key has signed nothing here.
    listing = _lineage(trust.logs[target.log])[0]
    last = listing.key.name if listing.key in trust.owners else listing.listed_by.log
    leading = _leading_to(trust, trust.logs[last])
    answers["trusted"] = trusted(leading, given, home, [listing.key, *trust.owners])
    return Verification(answers, leading[-1])


def _leading_to(trust: Trust, owner: ListedLog) -> list[VerifierKey]:
    """A recovery key rests on whoever listed it. The owner whom it ousts has signed nothing for it."""
    if not (at := trust.owners.index(owner.key)):
        return [owner.key]
    former = trust.logs[trust.owners[at - 1].name]
    was_ousted = former.closed_by and former.closed_by.log == owner.key.name
    return [*_leading_to(trust, trust.logs[owner.listed_by.log] if was_ousted else former), owner.key]


def _replay(text: str) -> tuple[Event, Trust]:
    """Raises ValueError, or for an `extra` of another shape LookupError or TypeError."""
    founding, *links = _parts(text)[0]["chain"]
    first = wire.decode(str(_parts(founding)[0]["event"]).encode())
    if not isinstance(first.body, LedgerCreated) or first.number:
        raise ValueError("its chain does not begin with the founding of a ledger")
    trust = Trust(VerifierKey.parse(first.body.owner), first)
    for link in (founding, *links):
        stated = wire.decode(str(_parts(link)[0]["event"]).encode()).body
        if isinstance(stated, LogOpened) and (stated.ledger, stated.founder) == (first.body.id, first.body.owner):
            trust.admit_delegated(VerifierKey.parse(stated.key))  # its own checkpoint then has to bear that out
        trust.apply(included := _included(link, trust))
        trust.admit_submitted(included)
    target = _included(text, trust)
    if objection := trust.objection(target):
        raise ValueError(f"its event is ignored: {objection}")
    return target, trust


def _parts(text: str) -> tuple[Any, int, list[bytes], bytes]:
    match = _PROOF.fullmatch(text)
    if not match:
        raise ValueError("it is not a proof that `evidence proof` wrote")
    hashes = [base64.b64decode(line) for line in match[3].split()]
    return json.loads(base64.b64decode(match[1], validate=True)), int(match[2]), hashes, match[4].encode()


def _included(text: str, trust: Trust) -> Event:
    extra, index, hashes, note = _parts(text)
    found = wire.decode(str(extra["event"]).encode())
    if found.log not in trust.logs:
        raise ValueError(f"no owner has listed {found.log}")
    checkpoint = Checkpoint.open(note, trust.logs[found.log].key)
    if found.number != index or not merkle.check_inclusion(
        bytes.fromhex(found.id), index, checkpoint.size, hashes, checkpoint.root
    ):
        raise ValueError(f"event {short(found.id)} is not in the log that the checkpoint signs")
    return found
