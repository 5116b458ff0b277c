"""The way between this ledger and the remote that jobs write to, which may be this ledger's own folder."""

from contextlib import suppress
from pathlib import Path

from evidence_ledger.base.handle import Handle
from ledger.disk.folder import MARKER
from ledger.errors import InputError, LedgerError
from ledger.sync.outcome import SyncResult
from ledger.sync.pull import pull
from ledger.sync.push import push
from ledger.wording import short
from ledger.write.erasure import OUTPUT_ENDING
from store.remote import Remote
from store.remote_url import open_remote


def url_for_jobs(ledger: Handle, given: str | None) -> str:
    """One that means the same in any working folder."""
    remote = open_remote(str(ledger.folder.path) if given is None else given)
    if (url := str(remote.folder or remote.url)) != url.encode(errors="replace").decode():
        raise InputError(f"jobs cannot write to {url!a}, as its name is not UTF-8: give another folder with --via")
    return url


def send(ledger: Handle, remote: Remote) -> None:
    if not _is_own(ledger, remote):
        _require_whole(remote, push(ledger.folder, remote, ledger.home))


def fetch(ledger: Handle, remote: Remote) -> None:
    """From a remote that nothing was sent to yet, there is nothing."""
    if not _is_own(ledger, remote) and remote.get(MARKER):
        _require_whole(remote, pull(ledger.path.absolute(), remote, ledger.home))


def output_of(run: str, via: str, plan_folder: Path) -> Path:
    """A job cannot start unless its node has the folder of its output."""
    folder = open_remote(via).folder
    return (folder / "tmp" if folder else plan_folder) / f"evidence-job-{short(run)}{OUTPUT_ENDING}"


def lines_after(output: str, offset: int) -> tuple[list[str], int]:
    """The whole lines that a job has printed since, and where they end. None where the file is not shared."""
    with suppress(OSError), Path(output).open("rb") as stream:
        stream.seek(offset)
        whole, newline, _ = stream.read(2**20).rpartition(b"\n")
        return whole.decode(errors="replace").splitlines(), offset + len(whole + newline)
    return [], offset


def _is_own(ledger: Handle, remote: Remote) -> bool:
    return remote.folder == ledger.path.resolve()


def _require_whole(remote: Remote, result: SyncResult) -> None:
    for problem in (*result.forks.values(), *result.held_back.values()):
        raise LedgerError(f"{remote.url} and this ledger do not merge: {problem}")
