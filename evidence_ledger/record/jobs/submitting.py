"""From the starts that were chosen to jobs in the queue. Each step can be taken again after a crash at any point:

1. One commit announces the runs. Before it ends, each job's ticket is noted in the home.
2. The ledger is pushed, and the ticket is left at the remote, which is noted too.
3. The scheduler is given the job, unless it lists it already or the ticket has been taken or has gone.
4. The note gives up the ticket for the job's id.
"""

import os
import shlex
import sys
import time
from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat

from collectors.ingest.plan_file import PlanFile
from collectors.live.runs.conducting import announcement
from evidence_ledger.base.handle import Handle
from evidence_ledger.record.jobs import returns, tickets
from evidence_ledger.record.jobs.scheduler import Job, Listed, Scheduler
from evidence_ledger.record.jobs.tickets import Order, Ticket
from evidence_ledger.record.live.needs import Needs
from evidence_ledger.record.submissions import Submission, Submissions
from ledger.actions import jobs
from ledger.disk.home import PRIVATE_FILE
from store.remote_url import open_remote

_OURS_ALONE = ("EVIDENCE_KEY", "EVIDENCE_HOME", "EVIDENCE_LEDGER", "EVIDENCE_TSA")


def announce(ledger: Handle, loaded: PlanFile, starts: Sequence[Needs], via: str) -> None:
    notes = Submissions(ledger)
    earlier = [each for each in notes.all() if not each.ending]
    path, text = bytes(loaded.path.absolute()), loaded.written
    inputs, first = tickets.digests_of_inputs(loaded), max([time.time_ns(), *(each.order + 1 for each in earlier)])
    with ledger.writer.commit() as commit:
        entries = {needs.entry.name: needs.entry for needs in starts}
        by_name = {name: announcement(ledger.writer, entry, "launched") for name, entry in entries.items()}
        bodies = [by_name[needs.entry.name] for needs in starts]
        for order, (needs, (run, _, key)) in enumerate(zip(starts, jobs.submit(commit, bodies), strict=True), first):
            entry = needs.entry
            ticket = Ticket(key=key.private_bytes_raw(), name=entry.name, plan_path=path, plan_text=text, inputs=inputs)
            sealed, password = ticket.sealed()
            submission = Submission(
                run=run,
                plan=entry.plan.name,
                name=entry.name,
                recipe=entry.candidate.id,
                via=via,
                output=str(returns.output_of(run, via, loaded.folder)),
                order=order,
                after=_waited_for(needs, earlier),
                ticket=sealed,
                password=password,
            )
            earlier.append(notes.save(submission))


def _waited_for(needs: Needs, earlier: Sequence[Submission]) -> list[str]:
    """Its baseline's starts so far. Without a baseline, a drift probe compares it with its own first start."""
    if needs.baseline:
        return [each.run for each in earlier if each.recipe == needs.baseline.candidate.id]
    own = [each.run for each in earlier if each.recipe == needs.entry.candidate.id]
    return own[:1] if needs.entry.plan.drift_probes else []


def hand_over(
    ledger: Handle, loaded: PlanFile, scheduler: Scheduler, waiting: Sequence[Submission], listed: Mapping[str, Listed]
) -> Iterator[Submission]:
    """Yields each once the scheduler has it."""
    notes, remotes = Submissions(ledger), {via: open_remote(via) for via in {each.via for each in waiting}}
    for remote in remotes.values():
        returns.send(ledger, remote)
    ids = {each.run: listed[each.tag].id for each in notes.all() if each.tag in listed}
    for each in waiting:
        if not each.is_left:
            tickets.leave(remotes[each.via], each.run, each.ticket)
            notes.save(each.model_copy(update={"is_left": True}))
        if each.run not in ids and tickets.is_waiting(remotes[each.via], each.run):
            output, after = Path(each.output), [ids[run] for run in each.after if run in ids]
            output.touch(PRIVATE_FILE)  # a server's message in it may repeat a prompt
            order = Order(run=each.run, via=each.via, password=each.password)
            ids[each.run] = scheduler.submit(job_for(ledger, loaded, each.name, each.tag, order, output, after))
        yield notes.save(each.changed(job=ids.get(each.run, "")))


def job_for(
    ledger: Handle, loaded: PlanFile, name: str, tag: str, order: Order, output: Path, after: Sequence[str] = ()
) -> Job:
    """The order is one line of JSON in a quoted here-document, which no shell reads. -P keeps the plan's folder from
    being searched for modules."""
    script = f"exec {shlex.quote(sys.executable)} -P -m cli.job <<'ORDER'\n{order.model_dump_json()}\nORDER\n"
    return Job(name, tag, script, loaded.folder, output, _without_keys(ledger), after)


def _without_keys(ledger: Handle) -> dict[str, str]:
    """The environment, less any variable that holds one of this user's keys, whatever its name."""
    held = ledger.home.keys()
    keys = [b64encode(key.private_bytes(Encoding.DER, PrivateFormat.PKCS8, NoEncryption())).decode() for key in held]
    kept = ((name, value) for name, value in os.environ.items() if name not in _OURS_ALONE)
    return {name: value for name, value in kept if not any(key in value for key in keys)}
