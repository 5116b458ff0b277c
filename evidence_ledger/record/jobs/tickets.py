"""How a job gets its key and its plan: encrypted at the remote, with the password in the job's script.

Either half is useless alone, so it does no harm that a scheduler keeps scripts, or that others read the remote.
The job empties the ticket as it takes it, so that no run is started twice, whatever is submitted or requeued.
"""

import tempfile
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken
from pydantic import BaseModel

from collectors.ingest.plan_file import PlanFile
from ledger.errors import InputError
from ledger.write.erasure import TICKET_ENDING
from store.remote import ConflictError, Remote


class Order(BaseModel, frozen=True):
    """All that a job's script holds."""

    run: str
    via: str
    password: str


class Ticket(BaseModel, frozen=True, ser_json_bytes="base64", val_json_bytes="base64"):
    key: bytes
    name: str
    plan_path: bytes
    plan_text: bytes
    """As it was when the job was submitted, credentials included."""
    inputs: dict[str, str]
    """The SHA-256 of each file that a probe names."""

    def sealed(self) -> tuple[str, str]:
        """With its password."""
        password = Fernet.generate_key()
        return Fernet(password).encrypt(self.model_dump_json().encode()).decode(), password.decode()


def digests_of_inputs(loaded: PlanFile) -> dict[str, str]:
    return {path: sha256(data).hexdigest() for files in loaded.inputs.values() for path, data in files.items()}


def leave(remote: Remote, run: str, sealed: str) -> None:
    """One that lies there already stays, taken or not."""
    with remote.writing(), suppress(ConflictError):
        _put(remote, run, sealed.encode(), None)


def is_waiting(remote: Remote, run: str) -> bool:
    return bool(_read(remote, run)[0])


def take(remote: Remote, order: Order) -> Ticket:
    with remote.writing(), suppress(ConflictError, InvalidToken):
        sealed, version = _read(remote, order.run)
        ticket = Ticket.model_validate_json(Fernet(order.password).decrypt(sealed))
        _put(remote, order.run, b"", version)
        return ticket
    raise InputError(f"{remote.url} has no key for this job: its run was retracted, or another job has started it")


def withdraw(remote: Remote, run: str) -> None:
    with remote.writing():
        remote.delete(_name(run))


def _name(run: str) -> str:
    return f"tmp/{run}{TICKET_ENDING}"


def _read(remote: Remote, run: str) -> tuple[bytes, str | None]:
    found = remote.get(_name(run))
    return (b"".join(found.chunks), found.version) if found else (b"", None)


def _put(remote: Remote, run: str, data: bytes, replacing: str | None) -> None:
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(data)
        remote.put(_name(run), Path(file.name), replacing)
