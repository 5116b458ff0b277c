"""An error or a kill at every file operation of a command in turn."""

import errno
import os
import signal
from functools import partial

import pytest

from cli.options import Exit
from tests.crashes import system
from tests.crashes.disk import image_of
from tests.crashes.scenarios import SCENARIOS, Trial


def after_an_error(fault, number, trial, call):
    with system.intercepted(partial(fault, call.number)) as made:
        result = trial.run()
    assert len(made) > call.number
    if result.code:
        errors = [line for line in result.err.splitlines() if line.startswith("error: ")]
        is_told = len(errors) == 1 and os.strerror(number) in errors[0]
        if not is_told or result.code not in (Exit.BAD_INPUT, Exit.UNCERTAIN):
            return "the cause is not told", result.code, result.err
    return trial.violation_in(image_of(trial.root), result.code == Exit.HOLDS, result.code == Exit.BAD_INPUT)


def after_a_kill(trial, call):
    def run():
        with system.intercepted(partial(system.kill, call.number)):
            trial.run()

    assert system.exit_code(system.forked(run)) == -signal.SIGKILL
    return trial.violation_in(image_of(trial.root))


FAULTS = {
    "EIO": partial(after_an_error, system.io_error, errno.EIO),
    "ENOSPC": partial(after_an_error, system.full_disk, errno.ENOSPC),
    "a kill": after_a_kill,
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_fault_at_any_operation_is_told_truly_and_does_no_harm(tmp_path, scenario):
    trial, found = Trial(tmp_path, scenario), []
    for call in trial.calls():
        for name, outcome in FAULTS.items():
            trial.reset()
            if violation := outcome(trial, call):
                found.append(f"{name} at {call}: {violation}")
    assert not found, "\n".join(found)
