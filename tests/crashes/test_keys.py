"""The writes of delegation and recovery, cut short at every file operation."""

import shutil
from unittest import mock

import pytest

from ledger.disk.folder import LedgerFolder
from ledger.disk.home import Home
from ledger.disk.last_signed import last_signed
from ledger.verify.full_scan import full_scan
from tests.crashes import test_faults, test_power_cuts
from tests.crashes.scenarios import State, Trial, Violation, notes
from tests.support.team import delegate, key_elsewhere
from tests.support.workspace import good_log


class WithSeveralLogs(Trial):
    def _state(self):
        """A job that dies after opening its log leaves one with nothing else in it, which does no harm."""
        founder = str(LedgerFolder(self.workspace.ledger).founder)
        if (verified := self.workspace.run("verify", "--trust", founder, code=None)).code:
            raise Violation("the ledger does not verify", verified.out + verified.err)
        events = [each for each in self.workspace.events() if each["kind"] != "log.opened"]
        return State([each["id"] for each in events], [(e["kind"], e["body"].get("text")) for e in events])

    def _write(self, *command, **options):
        """A recovery that was kept is refused the second time."""
        if command[:2] != ("owner", "recover") or not self.workspace.events("owner.recovered"):
            super()._write(*command, **options)

    def _check_finished(self):
        """Only a log that stands as recorded is continued, so the one that was written last must."""
        state = full_scan(LedgerFolder(self.workspace.ledger)).state
        origin = max(self.workspace.events(), key=lambda each: (each["time"], each["kind"] == "x.note"))["log"]
        last = last_signed(Home(self.workspace.home), state.trust.logs[origin].key)
        if not last or last.checkpoint != state.scans[origin].checkpoint:
            raise Violation("the key's record is behind, so an old copy would be signed")


def _hold_only(workspace, secret):
    shutil.rmtree(workspace.home)
    workspace.home.mkdir()
    Home(workspace.home).key_path.write_text(secret)


def add_a_delegating_key(workspace):
    workspace.run("init")
    return ["writer", "add", key_elsewhere(workspace, "ci")[0], "--delegating"]


def open_a_jobs_log(workspace):
    workspace.run("init")
    workspace.plan()
    _hold_only(workspace, delegate(workspace))
    return ["collect", "a", f"log={workspace.write(good_log())}"]


def revoke_a_delegating_key(workspace):
    workspace.run("init")
    delegate(workspace)
    workspace.run("append", stdin=notes(1), home=workspace.folder.parent / "home-of-ci")
    return ["writer", "revoke", "ci", "--reason", "leaked"]


def add_a_recovery_key(workspace):
    workspace.run("init")
    return ["owner", "add-recovery", key_elsewhere(workspace, "safe")[0]]


def recover(workspace):
    workspace.run("init")
    key, secret = key_elsewhere(workspace, "safe")
    workspace.run("owner", "add-recovery", key)
    _hold_only(workspace, secret)
    return ["owner", "recover"]


@pytest.mark.parametrize(
    "scenario", [add_a_delegating_key, open_a_jobs_log, revoke_a_delegating_key, add_a_recovery_key, recover]
)
@pytest.mark.parametrize(
    "check",
    [
        test_faults.test_a_fault_at_any_operation_is_told_truly_and_does_no_harm,
        test_power_cuts.test_a_power_cut_at_any_operation_does_no_harm,
    ],
    ids=["a fault or a kill", "a power cut"],
)
def test_it_is_recorded_whole_or_not_at_all_and_work_goes_on(tmp_path, scenario, check):
    with mock.patch.dict(check.__globals__, Trial=WithSeveralLogs):
        check(tmp_path, scenario)
