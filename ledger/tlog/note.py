"""Signed notes (c2sp.org/signed-note) with Ed25519 keys, and the checkpoints written in them (tlog-checkpoint).

Everything here raises ValueError for bytes that are malformed or wrongly signed.
"""

import base64
import re
from dataclasses import dataclass
from functools import cached_property, lru_cache
from hashlib import sha256

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

_ED25519 = b"\x01"
_MOST_SIGNATURES = 100
_KEY = re.compile(r"([^\s+]+)\+([0-9a-f]{8})\+(\S+)")
_SIGNATURE = re.compile(r"— ([^\s+]+) (\S+)")
_CHECKPOINT = re.compile(r"([^\n]+)\n(0|[1-9][0-9]{0,18})\n([^\n]{44})\n")


def _encode(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


def _decode(text: str) -> bytes:
    raw = base64.b64decode(text, validate=True)
    if _encode(raw) != text:  # stray padding bits would give one signature several spellings
        raise ValueError("base64 is not in its canonical form")
    return raw


@dataclass(frozen=True)
class VerifierKey:
    name: str
    public: bytes

    @classmethod
    def of(cls, name: str, private: Ed25519PrivateKey) -> "VerifierKey":
        return cls(name, private.public_key().public_bytes_raw())

    @classmethod
    def parse(cls, text: str) -> "VerifierKey":
        match = _KEY.fullmatch(text)
        if not match:
            raise ValueError("a verifier key has the form NAME+HASH+KEY")
        raw = _decode(match[3])
        if len(raw) != 33 or raw[:1] != _ED25519:
            raise ValueError("it is not an Ed25519 key")
        key = cls(match[1], raw[1:])
        if key.hint.hex() != match[2]:
            raise ValueError("its hash does not match its name and key")
        return key

    @cached_property
    def hint(self) -> bytes:
        return sha256(self.name.encode() + b"\n" + _ED25519 + self.public).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.hint.hex()}+{_encode(_ED25519 + self.public)}"


def sign_note(text: str, key: VerifierKey, private: Ed25519PrivateKey) -> bytes:
    signature = key.hint + private.sign(text.encode())
    return f"{text}\n— {key.name} {_encode(signature)}\n".encode()


@lru_cache(maxsize=64)
def open_note(note: bytes, key: VerifierKey) -> str:
    """The text of a note that `key` signed exactly once. Signatures by other keys are passed over."""
    if re.search(rb"[\x00-\x09\x0b-\x1f]", note):
        raise ValueError("it holds a control character, such as the CR of converted line ends")
    text, separator, signatures = note.decode().rpartition("\n\n")
    lines = signatures.split("\n")
    if not separator or lines.pop() or len(lines) > _MOST_SIGNATURES:
        raise ValueError("it is not a signed note")
    ours = []
    for line in lines:
        match = _SIGNATURE.fullmatch(line)
        if not match or len(signature := _decode(match[2])) < 5:
            raise ValueError("a signature line is malformed")
        if match[1] == key.name and signature[:4] == key.hint:
            ours.append(signature[4:])
    if len(ours) != 1:
        raise ValueError(f"it has {len(ours)} signatures by the expected key, not one")
    try:
        Ed25519PublicKey.from_public_bytes(key.public).verify(ours[0], f"{text}\n".encode())
    except InvalidSignature:
        raise ValueError("its signature is wrong") from None
    return f"{text}\n"


@dataclass(frozen=True)
class Checkpoint:
    """A log's size and root, with the note that signs them. A key signs only for the log that bears its name."""

    origin: str
    size: int
    root: bytes
    note: bytes

    @classmethod
    def sign(cls, key: VerifierKey, size: int, root: bytes, private: Ed25519PrivateKey) -> "Checkpoint":
        return cls(key.name, size, root, sign_note(f"{key.name}\n{size}\n{_encode(root)}\n", key, private))

    @classmethod
    def open(cls, note: bytes, key: VerifierKey) -> "Checkpoint":
        match = _CHECKPOINT.fullmatch(open_note(note, key))
        if not match or len(root := _decode(match[3])) != 32:
            raise ValueError("its text is not an origin, a size and a root")
        if match[1] != key.name:
            raise ValueError("it is another log's checkpoint")
        return cls(match[1], int(match[2]), root, note)

    @classmethod
    def verified_before(cls, note: bytes) -> "Checkpoint":
        """For the very bytes that `open` has taken."""
        origin, size, root, _ = note.split(b"\n", 3)
        return cls(origin.decode(), int(size), base64.b64decode(root), note)
