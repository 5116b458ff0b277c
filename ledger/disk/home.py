"""What belongs to this user on this machine and never to a ledger: the key, what it last signed, and indexes."""

import os
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from ledger.errors import InputError
from ledger.tlog.note import VerifierKey
from store import durable, locks

PRIVATE_FILE = 0o600
PRIVATE_FOLDER = 0o700


def default_path() -> Path:
    if named := os.environ.get("EVIDENCE_HOME"):
        return Path(os.path.expanduser(named)).absolute()  # noqa: PTH111
    from platformdirs import user_config_path

    return user_config_path("evidence-ledger", appauthor=False)


def _load(pem: bytes, place: str) -> Ed25519PrivateKey:
    from cryptography.hazmat.primitives.serialization import load_pem_private_key  # with SSH and every cipher

    try:
        key = load_pem_private_key(pem, password=None)
    except (ValueError, TypeError):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        raise InputError(f"{place} is not an unencrypted Ed25519 key in PEM form")
    return key


def _make(path: Path) -> Ed25519PrivateKey:
    from cryptography.hazmat.primitives import serialization

    key = Ed25519PrivateKey.generate()
    pem = key.private_bytes(serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    durable.write(path, pem, PRIVATE_FILE)
    return key


class Home:
    def __init__(self, path: Path | None = None) -> None:
        self.path = path or default_path()
        self.key_path = self.path / "signing-key.pem"

    def keys(self) -> list[Ed25519PrivateKey]:
        """The one in EVIDENCE_KEY, this home's own, and those made for single logs."""
        paths = [path for path in (self.key_path, *sorted(self.path.glob("keys/*.pem"))) if path.exists()]
        given = [_load(text.encode(), "EVIDENCE_KEY")] if (text := os.environ.get("EVIDENCE_KEY")) else []
        return [*given, *(_load(path.read_bytes(), str(path)) for path in paths)]

    def by_public_key(self) -> dict[bytes, Ed25519PrivateKey]:
        return {key.public_key().public_bytes_raw(): key for key in self.keys()}

    def is_given(self, verifier: VerifierKey) -> bool:
        """Whether it is the key in EVIDENCE_KEY."""
        return bool(os.environ.get("EVIDENCE_KEY")) and VerifierKey.of(verifier.name, self.keys()[0]) == verifier

    def founding_key(self) -> Ed25519PrivateKey:
        """The key for a new ledger, made now if there is none."""
        durable.make_folder(self.path, PRIVATE_FOLDER)
        with locks.Lock(self.lock_path("key")):
            return self.keys()[0] if os.environ.get("EVIDENCE_KEY") or self.key_path.exists() else _make(self.key_path)

    def new_key(self, origin: str) -> Ed25519PrivateKey:
        durable.make_folder(self.path, PRIVATE_FOLDER)
        durable.make_folder(self.key_path_of(origin).parent, PRIVATE_FOLDER)
        return _make(self.key_path_of(origin))

    def key_path_of(self, origin: str) -> Path:
        return self.path / "keys" / f"{origin}.pem"

    def private_key(self, verifier: VerifierKey) -> Ed25519PrivateKey | None:
        return self.by_public_key().get(verifier.public)

    def lock_path(self, name: str) -> Path:
        return self.path.joinpath("locks", name)

    def last_signed_path(self, origin: str) -> Path:
        return self.path.joinpath("signed", origin)
