"""A DSSE 1.0 envelope, signed with Ed25519."""

import base64

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from pydantic import JsonValue


def signed_bytes(payload_type: str, payload: bytes) -> bytes:
    """The pre-authentication encoding. Its first line is no log's origin, so it can never pass for a checkpoint."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload)


def envelope(payload_type: str, payload: bytes, key_id: str, key: Ed25519PrivateKey) -> dict[str, JsonValue]:
    signature = key.sign(signed_bytes(payload_type, payload))
    return {
        "payloadType": payload_type,
        "payload": base64.b64encode(payload).decode(),
        "signatures": [{"keyid": key_id, "sig": base64.b64encode(signature).decode()}],
    }
