"""An error or a kill at every file operation of a command in turn."""

import errno
import os
import signal
from functools import partial
from itertools import product

import pytest

from cli.options import Exit
from tests.crashes import system
from tests.crashes.disk import image_of
from tests.crashes.scenarios import SCENARIOS, Trial, append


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


ERRORS = {
    "EIO": partial(after_an_error, system.io_error, errno.EIO),
    "ENOSPC": partial(after_an_error, system.full_disk, errno.ENOSPC),
}


def outcomes(trial):
    calls = trial.calls()
    for call, name in product(calls, ERRORS):
        trial.reset()
        yield name, call, ERRORS[name](trial, call)
    trial.reset()
    left = system.left_by_kills(trial.run, partial(image_of, trial.root))
    assert len(left) == len(calls)
    for call, image in left:
        yield "a kill", call, trial.violation_in(image)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_fault_at_any_operation_is_told_truly_and_does_no_harm(tmp_path, scenario):
    found = [f"{name} at {call}: {harm}" for name, call, harm in outcomes(Trial(tmp_path, scenario)) if harm]
    assert not found, "\n".join(found)


def test_a_real_kill_leaves_what_was_seen_at_its_call(tmp_path):
    """But for the note of the lock's holder, which has its process id."""

    def look():
        return {name: data for name, data in image_of(trial.workspace.ledger).items() if ".holder" not in name}

    def run(call):
        with system.intercepted(partial(system.kill, call.number)):
            trial.run()

    trial = Trial(tmp_path, append)
    for call, image in system.left_by_kills(trial.run, look):
        trial.reset()
        assert system.exit_code(system.forked(partial(run, call))) == -signal.SIGKILL
        assert look() == image, call
