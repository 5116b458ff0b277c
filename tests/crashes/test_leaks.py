"""`redact --containing`, cut short at every file operation."""

import shutil

import pytest

from ledger import limits
from tests.crashes import scenarios, test_faults, test_power_cuts
from tests.crashes.scenarios import SECRET, notes
from tests.support.workspace import Workspace


def in_files_and_bodies(workspace):
    scenarios.redact_object(workspace)
    workspace.run("append", stdin=notes(1, SECRET))
    return ["redact", "--containing", workspace.write(SECRET), "--mask", "--reason", "private", "--yes"]


def where_no_index_looks(workspace):
    """In a body that its writer's checkpoint does not cover yet, and in a torn write that has a file to itself."""
    workspace.run("init")
    other = Workspace(workspace.folder.parent.parent / "other")
    shutil.copytree(workspace.ledger, other.ledger)
    made = other.run("writer", "new", "--json").json
    log = f"logs/{made['log']}"
    shutil.copytree(other.ledger / log, workspace.ledger / log)
    workspace.run("writer", "add", made["key"])
    shutil.copytree(workspace.ledger, other.ledger, dirs_exist_ok=True)
    other.run("append", stdin=notes(1, SECRET))
    shutil.copy(other.ledger / log / "000000000000.events", workspace.ledger / log)
    (workspace.ledger / log / f"{limits.EVENTS_PER_SEGMENT:012}.events").write_text(SECRET)
    return ["redact", "--containing", workspace.write(SECRET), "--reason", "private", "--yes"]


@pytest.mark.parametrize("scenario", [in_files_and_bodies, where_no_index_looks])
@pytest.mark.parametrize(
    "check",
    [
        test_faults.test_a_fault_at_any_operation_is_told_truly_and_does_no_harm,
        test_power_cuts.test_a_power_cut_at_any_operation_does_no_harm,
        test_power_cuts.test_what_is_built_on_a_dead_commands_unsynced_work_survives_a_power_cut,
    ],
    ids=["a fault or a kill", "a power cut", "a power cut after a second attempt"],
)
def test_it_is_recorded_whole_or_not_at_all_and_a_second_attempt_finishes_it(tmp_path, scenario, check):
    check(tmp_path, scenario)
