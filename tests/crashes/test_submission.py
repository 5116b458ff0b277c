"""A fault, a kill or a power cut at every file operation of `run --on`, and then `--resume`.

The scheduler is a list of the jobs that it was given, none of which starts by itself.
"""

import os
from functools import partial
from itertools import groupby

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from evidence_ledger.record.jobs import cluster, following, tickets
from evidence_ledger.record.jobs.scheduler import Listed
from ledger.errors import InputError
from ledger.tlog.note import VerifierKey
from store.remote_url import open_remote
from tests.crashes import system
from tests.crashes.disk import Recording, image_of, restore
from tests.support.live import live_plan
from tests.support.workspace import STARTED, Workspace

RUN = ("run", "plan.toml", "--on", "queue", "--repeat", "2")


class Queue:
    """Its file lies on another machine, and is written with calls that are not intercepted."""

    title = "The queue"

    def __init__(self, file):
        self.file = file
        self.file.write_text("")

    def orders(self):
        return [tickets.Order.model_validate_json(line) for line in self.file.read_text().splitlines()]

    def check(self, job):
        return []

    def submit(self, job):
        with self.file.open("a") as stream:
            print(job.script.splitlines()[1], file=stream)
        return str(len(self.orders()))

    def jobs(self):
        return {each.run[:8]: Listed(str(n), "queued", False, False, False) for n, each in enumerate(self.orders(), 1)}

    def cancelling(self, ids):
        return "cancel"


@pytest.fixture
def queue(tmp_path, monkeypatch):
    queue = Queue(tmp_path / "queue")
    monkeypatch.setitem(cluster.SCHEDULERS, "queue", lambda loaded: queue)
    monkeypatch.setattr(following.Following, "until_over", lambda self, interruption: None)
    return queue


@pytest.fixture
def submitter(tmp_path):
    workspace = Workspace(tmp_path / "root")
    workspace.run("init")
    workspace.run("plan", live_plan(workspace, STARTED))
    return workspace


def resume_and_check(submitter, queue):
    """Each run has one job, which can take the run's own key once. The home keeps no key of a job."""
    submitter.run(*RUN, "--resume", code=3)
    keys = {event["id"]: event["body"]["job"] for event in submitter.events("run.started")}
    assert len(keys) == 2 and sorted(order.run for order in queue.orders()) == sorted(keys)
    left = b"".join(path.read_bytes() for path in submitter.home.glob("jobs/*/*"))
    for order in queue.orders():
        private = Ed25519PrivateKey.from_private_bytes(tickets.take(open_remote(order.via), order).key)
        assert str(VerifierKey.of(VerifierKey.parse(keys[order.run]).name, private)) == keys[order.run]
        assert order.password.encode() not in left
        with pytest.raises(InputError, match="another job has started it"):
            tickets.take(open_remote(order.via), order)


def test_after_an_error_or_a_kill_at_any_operation_each_run_gets_one_job(submitter, queue):
    root = submitter.folder.parent
    before = image_of(root)
    with system.intercepted(lambda call: call.make()) as calls:
        submitter.run(*RUN, code=3)
    assert any(call.path.endswith(".ticket") or ".ticket" in str(call.arguments) for call in calls)

    def look():
        return image_of(root), queue.file.read_text()

    def put_back(image, jobs):
        restore(root, image)
        queue.file.write_text(jobs)

    def is_a_change(call):
        return call.name != "open" or call.arguments[1] & os.O_CREAT

    for call in filter(is_a_change, calls):
        put_back(before, "")
        with system.intercepted(partial(system.io_error, call.number)):
            assert submitter.run(*RUN, code=None).code in (2, 3, 74), call
        resume_and_check(submitter, queue)
    put_back(before, "")
    left = system.left_by_kills(partial(submitter.run, *RUN, code=3), look, is_a_change)
    for state, _ in groupby(state for _, state in left):
        put_back(*state)
        resume_and_check(submitter, queue)


def test_after_a_power_cut_at_any_operation_each_run_gets_one_job(submitter, queue):
    root, queued = submitter.folder.parent, {}
    recording = Recording(root)

    def noting(call):
        queued[len(recording.moments) - 1] = queue.file.read_text()
        return call.make()

    with recording.watching(noting):
        submitter.run(*RUN, code=3)
    seen, at_the_end = [], queue.file.read_text()
    for number, (_, exposure) in enumerate(recording.exposures()):
        jobs = queued.get(number, at_the_end)
        image = {name: data for name, data in exposure.dropped().items() if "/index" not in name}
        if (image, jobs) not in seen:
            seen.append((image, jobs))
            restore(root, image)
            queue.file.write_text(jobs)
            resume_and_check(submitter, queue)
    assert len(seen) > 10


def test_a_job_that_has_taken_its_key_and_been_forgotten_is_not_submitted_again(submitter, queue, monkeypatch):
    def submit_and_die(job):
        Queue.submit(queue, job)
        raise OSError("the submitter goes no further")

    with monkeypatch.context() as patched:
        patched.setattr(queue, "submit", submit_and_die)
        assert "2 runs without a job yet" in submitter.run(*RUN, code=3).err
    [first] = queue.orders()
    tickets.take(open_remote(first.via), first)
    queue.file.write_text("")
    submitter.run(*RUN, "--resume", code=3)
    assert [order.run != first.run for order in queue.orders()] == [True]
