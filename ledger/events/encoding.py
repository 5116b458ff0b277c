"""Making an event's line. Reading one back is in event.py."""

import os
from collections.abc import Mapping, Sequence
from hashlib import sha256

from ledger import limits, strict_json
from ledger.errors import InputError
from ledger.events.event import SALT_BYTES
from ledger.tlog.merkle import leaf_hash


def encode_body(kind: str, version: int, content: Mapping[str, object]) -> bytes:
    """Refuses what a verifier would."""
    try:
        body = strict_json.dumps({"v": version, "salt": os.urandom(SALT_BYTES).hex(), **content})
        if len(body) > limits.BODY_BYTES:
            raise ValueError(f"its body has {len(body):,} bytes, and the limit is {limits.BODY_BYTES:,}")
    except ValueError as error:
        raise _unrecordable(kind, str(error)) from None
    return body


def encode(log: str, index: int, time: str, kind: str, subjects: Sequence[str], body: bytes) -> tuple[bytes, bytes]:
    """An event's leaf hash and its line."""
    listed = ",".join([f'"{subject}"' for subject in subjects]) if subjects else ""
    header = (
        f'{{"body":"{sha256(body).hexdigest()}","index":{index},"kind":"{kind}",'
        f'"log":"{log}","subjects":[{listed}],"time":"{time}"}}'
    ).encode()
    if len(header) > limits.HEADER_BYTES:
        raise _unrecordable(kind, f"it concerns {len(subjects):,} candidates, more than a header can list")
    return leaf_hash(header), b"%s\t%s\n" % (header, body)


def _unrecordable(kind: str, why: str) -> InputError:
    return InputError(f"cannot record a {kind} event: {why}")
