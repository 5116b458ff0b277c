"""One ledger and this user's home, which is what an operation works on."""

import shlex
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from evidence_ledger.base.notes import Notify
from ledger.disk import git
from ledger.disk.folder import MARKER, LedgerFolder, locate, named_ledger
from ledger.disk.home import Home
from ledger.errors import InputError

if TYPE_CHECKING:
    from ledger.index.index import Index
    from ledger.write.writer import Writer


class Handle:
    """Nothing is opened or imported until it is used: some operations need no ledger, and `verify` no writer."""

    def __init__(self, given: Path | None, notify: Notify) -> None:
        self.named = named_ledger(given)
        """The place that the user or the environment named. Without one, the nearest ledger is meant."""
        self.home = Home()
        self.notify = notify

    @cached_property
    def path(self) -> Path:
        return locate(self.named)

    @cached_property
    def folder(self) -> LedgerFolder:
        return git.opened(self.path)

    @cached_property
    def writer(self) -> "Writer":
        from ledger.write.writer import Writer

        return Writer(self.folder, self.home)

    def open_now(self) -> LedgerFolder:
        """For a handle that is kept: it stays with this ledger when the working directory changes."""
        self.path = self.path.absolute()
        return self.folder

    def refuse_conflict(self) -> None:
        """Opening the folder does it too, but a handle that is kept may have been opened before a merge."""
        if "folder" in vars(self):
            git.refuse_conflict(self.path)

    def index(self) -> AbstractContextManager["Index"]:
        from ledger.index.index import open_index

        return open_index(self.folder, self.home)

    def folder_if_any(self) -> LedgerFolder | None:
        """Only a ledger that was asked for by name has to exist."""
        try:
            return self.folder
        except InputError:
            if self.named:
                raise
            return None

    def exists(self) -> bool:
        try:
            return self.path.is_file() or (self.path / MARKER).exists()
        except InputError:
            return False

    @property
    def command(self) -> str:
        """How a command on this ledger begins."""
        return shlex.join(["evidence", *(["--ledger", str(self.named)] if self.named else [])])
