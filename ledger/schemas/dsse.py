"""A DSSE 1.0 envelope, signed with Ed25519."""

import base64

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from pydantic import Field, JsonValue

from ledger.model import Model


class Signature(Model):
    keyid: str = Field(description="The signer's public key, as `--trust` takes it.")
    sig: str = Field(description="The Ed25519 signature, in base64.")


class Envelope(Model):
    """A signed statement, as DSSE 1.0 wraps it."""

    payloadType: str = Field(description="The statement's media type.")
    payload: str = Field(description="The statement, in base64.")
    signatures: list[Signature]


def signed_bytes(payload_type: str, payload: bytes) -> bytes:
    """The pre-authentication encoding. Its first line is no log's origin, so it can never pass for a checkpoint."""
    kind = payload_type.encode()
    return b"DSSEv1 %d %s %d %s" % (len(kind), kind, len(payload), payload)


def envelope(payload_type: str, payload: bytes, key_id: str, key: Ed25519PrivateKey) -> dict[str, JsonValue]:
    signature = key.sign(signed_bytes(payload_type, payload))
    return Envelope(
        payloadType=payload_type,
        payload=base64.b64encode(payload).decode(),
        signatures=[Signature(keyid=key_id, sig=base64.b64encode(signature).decode())],
    ).stored()


def decoded(text: str) -> bytes:
    """DSSE allows either of base64's alphabets. Raises ValueError."""
    return base64.b64decode(text.replace("-", "+").replace("_", "/"), validate=True)


def is_signed(signed: Envelope, signature: Signature, public: bytes) -> bool:
    try:
        data = signed_bytes(signed.payloadType, decoded(signed.payload))
        Ed25519PublicKey.from_public_bytes(public).verify(decoded(signature.sig), data)
    except (InvalidSignature, ValueError):
        return False
    return True
