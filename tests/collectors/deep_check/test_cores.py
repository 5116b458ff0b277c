"""`verify --deep` says the same on any number of cores."""

import os
import pty
import signal
import sys
import tracemalloc
from collections import Counter
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from dataclasses import replace
from functools import partial
from io import StringIO
from unittest import mock

import psutil
import pytest

from cli import main
from cli.views import activity
from collectors.deep_check import facts
from collectors.parsers import formats
from evidence_ledger import Ledger, LedgerError
from ledger import limits
from ledger.disk import folder
from ledger.disk.folder import LedgerFolder
from ledger.disk.spread import spread
from ledger.errors import DamageError
from ledger.verify.full_scan import full_scan
from tests.support.releases import next_parser
from tests.support.workspace import STARTED, Workspace, failed_log, good_log, plan_text

pytestmark = [
    pytest.mark.skipif(sys.platform != "linux", reason="only there is work forked"),
    pytest.mark.xdist_group("deep on cores"),
]


@pytest.fixture(scope="module", autouse=True)
def short_segments():
    with mock.patch.object(limits, "EVENTS_PER_SEGMENT", 4):
        yield


@contextmanager
def on(count):
    """Every file is worth a worker of its own."""
    with (
        mock.patch("store.cores.cores", lambda: count),
        mock.patch.object(facts, "spread", partial(spread, share=1)),
        mock.patch.object(folder, "_COST_OF_A_FILE", 2**40),
    ):
        yield


@contextmanager
def logs_read_by(parse):
    real = formats.ALL_FORMATS["vllm"]
    with mock.patch.dict(formats.ALL_FORMATS, vllm=replace(real, parse=lambda *given: parse(real.parse(*given)))):
        yield


def begun(path):
    workspace = Workspace(path)
    workspace.run("init")
    workspace.plan()
    workspace.collect(log=failed_log(1) + failed_log(2) + good_log(3), score={"value": 12})
    workspace.collect(log=good_log(4), score={"value": 13})
    return workspace


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    return begun(tmp_path_factory.mktemp("honest"))


def answers(workspace, *arguments, code):
    """Which must be the same on one core and on three."""
    found = []
    for count in (1, 3):
        with on(count):
            found.append(workspace.run("verify", "--deep", "--json", *arguments, code=code).json)
    assert found[0] == found[1]
    return found[0]


def test_findings_come_in_the_order_of_the_runs_whatever_the_sizes_of_their_files(tmp_path):
    workspace = begun(tmp_path)
    with logs_read_by(lambda starts: [replace(start, fingerprint=f"{start.first_line:064}") for start in starts[-2:]]):
        workspace.collect(log=good_log(5))
        workspace.collect(log="\n" * 9 + failed_log(6) + failed_log(7) + good_log(8))
    details = answers(workspace, code=1)["supported"]["details"]
    assert details == sorted(details, key=lambda detail: detail.partition(": ")[0])
    assert Counter("in no run" in detail for detail in details) == {False: 3, True: 1}
    workspace.run("bundle", "a", "--out", "a.zip")
    assert answers(workspace, "a.zip", code=1)["supported"]["details"] == details


def test_what_a_newer_parser_reads_in_a_worker_reaches_the_judge(honest):
    with next_parser("vllm", lambda starts: [replace(each, fingerprint="0" * 64, notes=["new"]) for each in starts]):
        assert "earlier parsers read" in answers(honest, code=0)["supported"]["details"][-1]


def test_a_start_that_only_a_worker_finds_changes_the_verdict(workspace):
    workspace.plan(STARTED)
    workspace.collect(log=good_log(1))
    with logs_read_by(lambda starts: starts[-1:]):
        workspace.collect(log=failed_log(2) + good_log(3))
    with next_parser("vllm"):
        assert "would be rejected, not qualified" in answers(workspace, code=3)["supported"]["details"][1]


def test_damage_is_named_alike(tmp_path):
    workspace = begun(tmp_path)
    for path in workspace.ledger.glob("objects/*/*"):
        path.chmod(0o600)
        path.write_bytes(path.read_bytes() + b" ")
    assert len(answers(workspace, code=1)["objects"]["details"]) == 5
    for path in sorted(workspace.log_folder.glob("*.events"))[1:]:
        path.write_bytes(path.read_bytes().replace(b'"value":"ready"', b'"value":"Ready"'))
    assert "does not match the digest" in answers(workspace, code=1)["authentic"]["details"][0]


def test_a_log_is_parsed_once_for_all_its_runs_and_plans_and_never_by_the_parent(tmp_path):
    workspace = begun(tmp_path)
    workspace.run("plan", workspace.write(plan_text(name="other").replace("candidates.a", "candidates.b")))
    workspace.collect(candidate="b", log=failed_log(1) + failed_log(2) + good_log(3))

    def noting(starts):
        with (tmp_path / "parsed").open("a") as notes:
            print(len(starts), os.getpid() == own, file=notes)
        return starts

    own = os.getpid()
    with on(3), logs_read_by(noting):
        workspace.run("verify", "--deep")
    assert sorted((tmp_path / "parsed").read_text().splitlines()) == ["1 False", "3 False"]


def test_a_worker_that_is_killed_gives_no_answer_and_advances_no_pin(honest, monkeypatch):
    monkeypatch.setenv("EVIDENCE_HOME", str(honest.home))
    own = os.getpid()
    with on(3):
        assert Ledger(honest.ledger).verify(deep=True) == answers(honest, code=0)
        with logs_read_by(lambda starts: starts if os.getpid() == own else os.kill(os.getpid(), signal.SIGKILL)):
            assert "a worker process ended" in honest.refused("verify", "--deep", "--pin", "seen.pin")
            with pytest.raises(LedgerError, match="a worker process ended"):
                Ledger(honest.ledger).verify(deep=True)
    assert not (honest.folder / "seen.pin").exists()


@pytest.mark.parametrize("folded", [False, True])
def test_no_worker_keeps_our_locks_while_a_program_keeps_the_error(tmp_path, folded):
    workspace = Workspace(tmp_path)
    workspace.run("init")
    workspace.run("append", "-", stdin='{"kind": "x.note", "body": {}}\n' * 64)
    workspace.segment.write_bytes(workspace.segment.read_bytes() + b"one more\n")
    before = psutil.Process().children()
    with on(3), pytest.raises(DamageError, match="more than 4 events") as kept:
        full_scan(LedgerFolder(workspace.ledger), folded)
    assert kept.traceback and psutil.Process().children() == before


def test_ctrl_c_while_the_workers_parse_ends_it_with_no_answer(honest):
    def interrupting(starts):
        if len(starts) == 3:
            os.kill(own, signal.SIGINT)
            signal.pause()
        return starts

    own, handler = os.getpid(), signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with on(3), logs_read_by(interrupting):
            result = honest.run("verify", "--deep", code=130)
    finally:
        signal.signal(signal.SIGINT, handler)
    assert (result.out, result.err.strip()) == ("", "")


def test_a_terminal_sees_progress_and_starts_no_thread_that_would_stop_the_forking(honest, monkeypatch):
    monkeypatch.setenv("EVIDENCE_HOME", str(honest.home))
    monkeypatch.setattr(activity, "_QUIET_S", 0)
    screen, terminal = pty.openpty()
    with (
        on(3),
        mock.patch("threading.Thread.start", autospec=True) as threads,
        mock.patch("os.fork", wraps=os.fork) as forks,
        os.fdopen(terminal, "w") as err,
        redirect_stderr(err),
        redirect_stdout(StringIO()),
    ):
        assert main.run(["verify", "--deep", str(honest.ledger)]) == 0
        assert b"working: " in os.read(screen, 4096)
    os.close(screen)
    assert (threads.call_count, forks.call_count) == (0, 9)


def test_a_scan_for_verify_holds_the_same_facts_in_a_fraction_of_the_memory(honest):
    def held(folded):
        tracemalloc.start()
        try:
            runs = full_scan(LedgerFolder(honest.ledger), folded).history.runs.values()
            return [run.evidence["log"].body for run in runs], tracemalloc.get_traced_memory()[0]
        finally:
            tracemalloc.stop()

    with on(1):
        held(False)  # the models are built
        (whole, more), (folded, less) = held(False), held(True)
    assert [body.facts for body in whole] == [list(body.facts) for body in folded]
    assert [body.by_name for body in whole] == [body.by_name for body in folded]
    assert less < more / 2
