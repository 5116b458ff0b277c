"""What this user's home notes of each run that was handed to a job, until the run is completed or retracted.

It lets a later command pick the job up. No verdict rests on it: without it the run is simply unfinished.
"""

from contextlib import AbstractContextManager, suppress
from pathlib import Path

from pydantic import BaseModel, ValidationError

from evidence_ledger.base.handle import Handle
from ledger.disk.home import PRIVATE_FILE, PRIVATE_FOLDER
from ledger.errors import InputError
from ledger.model import digest_of
from ledger.wording import short
from store import durable, locks


class Submission(BaseModel, frozen=True):
    run: str
    plan: str
    name: str
    recipe: str
    via: str
    """The URL of the remote through which its evidence returns."""
    output: str = ""
    order: int = 0
    after: list[str] = []
    """The runs whose jobs must end first."""
    ticket: str = ""
    password: str = ""
    """Together they give the job's key, and are kept only until the scheduler has the job."""
    is_left: bool = False
    """Whether the ticket has been left at the remote. It is left once, or a job that took it could be started again."""
    job: str = ""
    ending: str = ""
    """What the scheduler said of a job that is over."""

    @property
    def tag(self) -> str:
        return short(self.run)

    def changed(self, **values: str) -> "Submission":
        return self.model_copy(update={"ticket": "", "password": "", **values})


class Submissions:
    def __init__(self, ledger: Handle) -> None:
        self._home = ledger.home
        self._name = digest_of([ledger.folder.id, ledger.folder.path.resolve().as_uri()])[:32]
        self._folder = ledger.home.path / "jobs" / self._name

    def locked(self) -> AbstractContextManager[None]:
        """So that two commands do not both submit what is needed once."""
        durable.make_folder(self._home.path, PRIVATE_FOLDER)
        return locks.Lock(self._home.lock_path(f"jobs-{self._name}"))

    def all(self) -> list[Submission]:
        """In the order of their submission."""
        found = []
        for path in self._folder.glob("*.json"):
            try:
                with suppress(FileNotFoundError):
                    found.append(Submission.model_validate_json(path.read_bytes()))
            except ValidationError:
                raise InputError(f"{path} is not the note of a job that it should be; remove it") from None
        return sorted(found, key=lambda each: each.order)

    def save(self, submission: Submission) -> Submission:
        """Under the lock. What a killed command had staged may hold a key."""
        durable.make_folder(self._folder, PRIVATE_FOLDER)
        durable.discard_staged(self._folder)
        durable.write(self._path(submission), submission.model_dump_json().encode(), PRIVATE_FILE)
        return submission

    def remove(self, submission: Submission) -> None:
        durable.remove(self._path(submission))

    def _path(self, submission: Submission) -> Path:
        return self._folder / f"{submission.run}.json"
