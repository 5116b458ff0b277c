"""Check a ledger's folder or a bundle by docs/format.md: python verify.py LEDGER OWNER_KEY

It exits 0 if signatures, hashes, roles and objects hold, and otherwise 1 with the place of the first fault.
It does NOT check facts, verdicts or timestamps; that this is the latest copy; that what a listed key signed is well
formed (spelling, subjects, a body's keys); or that a bundle has the bodies about baselines and earlier recipes.
It is stricter than `evidence verify`: a settled fork stays a fault, and so does a bad first line in an unlisted log.
Closing a job's log excuses nothing in it, and all of that job's tombstones and bundles then lapse.
"""

import json
import re
import sys
import zipfile
from base64 import b64decode
from contextlib import contextmanager
from hashlib import sha256
from math import inf
from pathlib import Path
from types import SimpleNamespace

from blake3 import blake3
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

OF_OWNERS = ("ledger.", "writer.", "owner.", "recovery.", "log.closed")  # these three hold the starts of kinds
OF_APPROVERS = ("run.retracted", "candidate.", "pruning.", "bytes.redacted", "facts.replaced")
BUSINESS = (*OF_OWNERS, "log.", "logs.", "jobs.", "bundle.", "bytes.", "plan.newer")
OBJECT = re.compile(r'{"blake3": "(\w{64})", "sha256": "(\w{64})", "size": (\d+)}')


def need(holds, place, problem):
    if not holds:
        sys.exit(f"{place}: {problem}")


@contextmanager
def reading(place):
    try:
        yield place
    except Exception as error:
        sys.exit(f"{place}: it is absent or invalid ({type(error).__name__})")


def merkle_root(events):
    if len(events) == 1:
        return bytes.fromhex(events[0].id)
    half = 2 ** ((len(events) - 1).bit_length() - 1)
    return sha256(b"\1" + merkle_root(events[:half]) + merkle_root(events[half:])).digest()


def read_events(origin, size):
    for index in range(size):
        path, row = f"logs/{origin}/{index - index % 4096:012}.events", index % 4096
        with reading(f"{path} line {row + 1}") as place:
            if row == 0:
                *lines, rest = (root / path).read_bytes().split(b"\n")
                need(size <= index + 4096 or not (lines[4096:] or rest), path, "it does not have 4,096 lines")
            header, tab, body = lines[row].partition(b"\t")
            event = SimpleNamespace(**json.loads(header), place=place, id=sha256(b"\0" + header).hexdigest())
            need((event.log, event.index) == (origin, index), place, "another event belongs here")
            need(not tab or sha256(body).hexdigest() == event.body, place, "the body does not match its digest")
            need(tab or not event.kind.startswith(BUSINESS), place, "the body is absent")
            event.body = json.loads(body) if tab else {}
        yield event


def add_log(logs, key, role, counted=inf, lapsed=False):
    """`role` is operator, approver, recovery, or a submitted job's candidate. An absent log has no events."""
    origin, key_id, public = key.split("+", 2)
    log = SimpleNamespace(origin=origin, key=key, public=public, role=role, counted=counted, lapsed=lapsed)
    log.owner_from, log.events = inf, []
    if origin not in logs and (root / "logs" / origin / "checkpoint").exists():
        with reading(f"logs/{origin}/checkpoint") as place:
            note = (root / place).read_bytes().decode()
            text, size, top, lines = re.fullmatch(f"({origin}\n(.+)\n(.+)\n)\n((?:— .+\n)+)", note).groups()
            blobs = [b64decode(each, validate=True) for each in re.findall(f"— {origin} (.+)", lines)]
            [signature] = [blob[4:] for blob in blobs if blob[:4].hex() == key_id]
            Ed25519PublicKey.from_public_bytes(b64decode(public)[1:]).verify(signature, text.encode())
            log.events = list(read_events(origin, int(size)))
            need(merkle_root(log.events) == b64decode(top), f"logs/{origin}", "a header was changed")
    return logs.setdefault(origin, log)


def covers(event, sizes):
    return all(event.body["logs"].get(origin, {"size": 0})["size"] >= size for origin, size in sizes.items())


def apply(logs, event):
    """Takes in an owner's event. Gives the log to which it hands the ledger, if any."""
    kind, body = event.kind, event.body
    if kind in ("writer.added", "recovery.added"):
        add_log(logs, body["key"], body.get("role", "recovery"))
    if kind == "log.closed" and body["log"] in logs.keys() - {event.log} and logs[body["log"]].counted == inf:
        logs[body["log"]].counted = min(body["size"], body["head"]["size"] if "head" in body else 0)
    if kind == "owner.rotated" and (heir := add_log(logs, body["key"], "operator")).origin != event.log:
        return heir if heir.key == body["key"] and heir.counted == inf else None
    return None


def recover(logs, origin, size, earlier, passed_over):
    """Gives the recovery key's log that takes the ledger over after so many events of an owner's, if any."""
    keys = [log for log in logs.values() if log.role == "recovery" and log.counted == inf and log.origin != passed_over]
    claims = [event for log in keys for event in log.events[1:2] if event.kind == "owner.recovered"]
    for claim in sorted(claims, key=lambda claim: claim.id):
        if (claim.body["log"], claim.body["size"]) == (origin, size) and covers(claim, earlier | {origin: size}):
            logs[claim.log].owner_from = claim.index
            return logs[claim.log]
    return None


def follow_owners(founder, passed_over=None):
    logs, earlier = {}, {}
    owners = [add_log(logs, founder, "operator")]
    owners[0].owner_from = 0
    for owner in owners:  # the list grows as the ledger is handed on
        for size, event in enumerate([None, *owner.events]):  # a recovery may come before the first event
            if event and event.kind == "owner.accepted" and covers(event, earlier):
                owner.owner_from = min(owner.owner_from, event.index)
            heir = apply(logs, event) if event and event.index >= owner.owner_from else None
            if heir := heir or recover(logs, owner.origin, size, earlier, passed_over):
                owner.counted = earlier[owner.origin] = size
                owners.append(heir)
                break
    return logs


def counting(logs, kind):
    events = [event for log in logs.values() if not log.lapsed for event in log.events if event.index < log.counted]
    return [event for event in events if event.kind == kind]


def read_logs(ledger_id):
    folders = [folder for folder in (root / "logs").iterdir() if (folder / "checkpoint").exists()]
    firsts = {folder.name: next(read_events(folder.name, 1)).body for folder in folders}
    [founder] = [body["owner"] for body in firsts.values() if body.get("id") == ledger_id]
    logs = follow_owners(founder)
    for heir in [log.origin for log in logs.values() if log.role == "recovery" and log.owner_from < inf]:
        without = follow_owners(founder, passed_over=heir)
        need(without[heir].counted == inf, f"logs/{heir}", "an owner has revoked this recovery key")
        for log in without.values():
            add_log(logs, log.key, log.role, counted=0)
    for log in logs.values():
        need(log.events or log.counted < inf, f"logs/{log.origin}/checkpoint", "it is absent")
    closed = {event.body["log"] for event in counting(logs, "log.closed")}
    for parent in [logs[event.body["log"]] for event in counting(logs, "writer.delegating")]:
        for origin in [origin for origin, body in firsts.items() if body.get("key", "").endswith(parent.public)]:
            add_log(logs, firsts[origin]["key"], parent.role, lapsed=origin in closed or parent.origin in closed)
    for event in [event for log in logs.values() for event in log.events if event.kind == "jobs.submitted"]:
        for job in event.body["jobs"]:
            add_log(logs, job["key"], job["candidate"])
    for log in [log for log in logs.values() if log.events]:
        opening = {"id": ledger_id} if log.key == founder else {"ledger": ledger_id, "founder": founder, "key": log.key}
        need(opening.items() <= log.events[0].body.items(), log.events[0].place, "it opens no log of this ledger")
    return logs


def may_hold(log, event):
    if log.role in ("operator", "approver"):
        return not event.kind.startswith(OF_OWNERS if log.role == "approver" else OF_OWNERS + OF_APPROVERS)
    own_run = event.kind in ("run.piece", "facts.observed", "run.finished") and event.subjects == [log.role]
    return own_run or event.kind == "log.opened" or (event.kind == "source.pinned" and log.role != "recovery")


def check(event, log, erased, chosen):
    is_erased = event.id in erased and event.kind != "run.started"
    is_wanted = chosen is None or not chosen.isdisjoint(event.subjects)
    need(event.body or is_erased or not is_wanted, event.place, "the body is absent")
    if event.index >= log.counted:
        return
    need(event.index >= log.owner_from or may_hold(log, event), event.place, "its log's role does not allow it")
    heads = {event.body["log"]: event.body["head"]} if "head" in event.body else event.body.get("logs", {})
    for origin, head in heads.items():
        seen = logs[origin].events[: head["size"]] if origin in logs else []
        need(seen and merkle_root(seen).hex() == head["root"], f"logs/{origin}", f"it lacks what {event.place} saw")
    for name, digest, size in OBJECT.findall(json.dumps(event.body, sort_keys=True)):
        if name not in erased and not event.kind.startswith(("x.", "bytes.redacted")):
            with reading(f"objects/{name[:2]}/{name[2:]}") as place:
                data = (root / place).read_bytes()
            measured = blake3(data).hexdigest(), sha256(data).hexdigest(), str(len(data))
            need(measured == (name, digest, size), place, "its bytes are not the ones recorded")


need(len(sys.argv) == 3, "usage", "python verify.py LEDGER OWNER_KEY")
with reading(f"{sys.argv[1]}: ledger.json, or the founder's log"):
    root = Path(sys.argv[1]) if Path(sys.argv[1]).is_dir() else zipfile.Path(sys.argv[1])
    marker = json.loads((root / "ledger.json").read_bytes())
    need(marker["format"] == 1, "ledger.json", "its format is not 1")
    need(not (root / "forks").exists(), "forks/", "a key has signed two histories")
    logs = read_logs(marker["id"])
    bundles = {event.id: set(event.body["candidates"]) for event in counting(logs, "bundle.made")}
    chosen = bundles[marker["bundle"]] if "bundle" in marker else None
need(sys.argv[2] in [log.key for log in logs.values() if log.owner_from < inf], sys.argv[2], "it is no owner's key")
tombstones = [event.body for event in counting(logs, "bytes.redacted")]
erased = {each["blake3"] for body in tombstones for each in body.get("erased", [])}
erased |= {body["event"] for body in tombstones if "event" in body}
for log in logs.values():
    for event in log.events:
        check(event, log, erased, chosen)
print(f"intact: all {sum(len(log.events) for log in logs.values()):,} events, and their objects")
