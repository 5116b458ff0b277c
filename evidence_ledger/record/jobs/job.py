"""What a job does on its node: take its key, conduct the run that was submitted, and get the evidence to the remote."""

import os
import shlex
import shutil
import tempfile
import time
from contextlib import AbstractContextManager, ExitStack, suppress
from pathlib import Path
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from collectors.ingest.plan_file import PlanFile
from collectors.live.interruption import Interrupted, Interruption
from collectors.live.runs.background import repeated
from collectors.live.servers.server import Server
from collectors.plans import reading
from collectors.privacy.credentials import mask_text
from evidence_ledger.base.errors import as_ledger_error
from evidence_ledger.base.handle import Handle
from evidence_ledger.base.notes import Notify
from evidence_ledger.record.jobs import ports, returns, tickets
from evidence_ledger.record.jobs.tickets import Order, Ticket
from evidence_ledger.record.live import launches
from evidence_ledger.record.live.starter import Starter, Watcher
from ledger.disk.folder import FOLDER_NAME
from ledger.disk.home import Home
from ledger.errors import InputError, LedgerError, StorageError
from ledger.events.bodies.runs import RunFinished
from ledger.plan.containers import parse_port
from ledger.state.run import PlannedCandidate, Run
from store.remote import Remote
from store.remote_url import open_remote

_LONGEST_PAUSE_S = 300
_LAST_PAUSES_S = (1, 5, 15, 60)


class _JobHome(Home):
    """Its key is in this process's memory, and neither in a file nor in the environment."""

    def __init__(self, path: Path, key: bytes) -> None:
        super().__init__(path)
        self._key = Ed25519PrivateKey.from_private_bytes(key)

    def keys(self) -> list[Ed25519PrivateKey]:
        return [self._key]


def work(order: Order, notify: Notify, watcher: Watcher) -> bool:
    """Whether the run was completed. A remote that is a folder is written to as any ledger is, so that no commit is
    lost with the job. A bucket is pulled to the node, and pushed to as the run goes on."""
    remote, interruption = open_remote(order.via), Interruption(reaches_servers=True)
    with interruption.caught(), ExitStack() as cleanup:
        ticket = tickets.take(remote, order)
        scratch = Path(tempfile.mkdtemp(prefix="evidence-job-"))
        cleanup.callback(shutil.rmtree, scratch, ignore_errors=True)
        ledger = Handle(remote.folder or scratch / FOLDER_NAME, notify)
        ledger.home = _JobHome(scratch / "home", ticket.key)
        os.environ["EVIDENCE_HOME"] = str(ledger.home.path)  # or a probe's `evidence` would sign as the user
        returns.fetch(ledger, remote)
        try:
            with _sending_meanwhile(ledger, remote):
                return _conduct(ledger, ticket, _submitted(ledger, order.run), interruption, watcher)
        finally:
            if error := _send_at_last(ledger, remote):
                cleanup.pop_all()
                by_hand = shlex.join(["evidence", "--ledger", str(ledger.path), "push", remote.url])
                raise StorageError(f"{error}. The evidence stays on {os.uname().nodename}; run there: {by_hand}")


def _submitted(ledger: Handle, run_id: str) -> Run:
    with ledger.index() as index:
        started = index.events_starting_with(run_id)
        run = index.history(started[0].subjects).runs.get(run_id) if started else None
    if not run or run.retracted:
        raise InputError(f"nothing is started: the run {'was retracted' if run else 'is no longer in the ledger'}")
    return run


def _conduct(ledger: Handle, ticket: Ticket, run: Run, interruption: Interruption, watcher: Watcher) -> bool:
    entry = PlannedCandidate(run.entry.revision, ticket.name)
    with ExitStack() as held:
        try:
            loaded = _as_submitted(ticket)
            launches.require_programs(loaded)
            starter = Starter(ledger, loaded, interruption, watcher)
            with interruption.allowed():
                server = _with_its_ports(held, loaded, ticket.name, ledger.notify)
            image_digest = starter.prepare(entry, server)
            why = starter.objection(entry, server, starter.assess(entry).views)
        except Interrupted:
            why = "the job was told to stop"
        except (LedgerError, OSError) as error:
            why = mask_text(str(as_ledger_error(error)), ())
        if not why:
            return starter.start(entry, server, image_digest, submitted=run.id)
    ledger.notify(note := f"its server was not started: {why}", "error")
    with ledger.writer.commit() as commit:
        commit.add(RunFinished(candidate=entry.candidate.id, run=run.id, status="interrupted", notes=[note]))
    return False


def _as_submitted(ticket: Ticket) -> PlanFile:
    loaded = reading.load(Path(os.fsdecode(ticket.plan_path)), ticket.plan_text)
    for path, _ in sorted(ticket.inputs.items() - tickets.digests_of_inputs(loaded).items()):
        raise InputError(f"{path} has changed since the job was submitted")
    return loaded


def _with_its_ports(held: ExitStack, loaded: PlanFile, name: str, notify: Notify) -> Server:
    published = [parse_port(port).outer for port in loaded.as_written.candidates[name].ports]
    is_told = False
    while True:
        server = launches.server_of(loaded, name)  # where any port will do, it chooses another each time
        if ports.reserve(held, [port := urlsplit(server.url).port or 0, *published]):
            return server
        if not is_told:
            notify(f"{name} waits for another job on this node to give up the port {port}", "note")
        is_told = True
        time.sleep(0.5)


def _sending_meanwhile(ledger: Handle, remote: Remote) -> AbstractContextManager[None]:
    """A push reads the whole ledger, so slow ones are made seldom."""
    due = 0.0

    def keep_up() -> None:
        nonlocal due
        if (began := time.monotonic()) >= due:
            with suppress(LedgerError, OSError):  # the last push says why, if the cause lasts
                returns.send(ledger, remote)
            due = began + min(20 * (time.monotonic() - began), _LONGEST_PAUSE_S)

    return repeated(keep_up)


def _send_at_last(ledger: Handle, remote: Remote) -> LedgerError | None:
    failure = None
    for pause in (0, *_LAST_PAUSES_S):
        time.sleep(pause)
        try:
            returns.send(ledger, remote)
        except (LedgerError, OSError) as error:
            failure = as_ledger_error(error)
        else:
            return None
    return failure
