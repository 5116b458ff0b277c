"""A power cut at every file operation of a command, in the ledger and in the home alike."""

import re
from functools import partial
from random import Random

import pytest

from tests.crashes import scenarios, system
from tests.crashes.disk import Recording, restore
from tests.crashes.scenarios import SCENARIOS, Trial


def recorded(trial):
    recording = Recording(trial.root)
    with recording.watching():
        assert trial.run().code == 0
    return recording


def violations(trial, exposures, end):
    random = Random(0)
    for moment, exposure in exposures:
        for choice, image in exposure.images(random, mixtures=6 if moment is end else 2):
            if found := trial.violation_in(image, acknowledged=moment is end):
                yield *found, f"a cut after {moment.after}: {choice}"


def place_of(recording, moment):
    """Of the synced file or folder when it was last seen, without what is random in it."""
    name = recording.names.get(moment.synced, ".").removeprefix("workspace/evidence/")
    return re.sub(r"log-\w{32}|(?<=objects/)\w\w|\w{62}|\d{12}", "*", name)


def removals(trial):
    """For each sync in turn, its place and the latest violation that its removal gives, if any.

    objects/ is synced for each new folder in it, and the last does the work of all. So those are removed together.
    """
    recording, groups = recorded(trial), {}
    for sync in (moment for moment in recording.moments if moment.synced):
        place = place_of(recording, sync)
        groups.setdefault((place, place == "objects" or sync), []).append(sync)
    for (place, _), syncs in groups.items():
        found = violations(trial, reversed(list(recording.exposures(without=syncs))), recording.moments[-1])
        yield place, next(found, [None])[0]


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_a_power_cut_at_any_operation_does_no_harm(tmp_path, scenario):
    trial = Trial(tmp_path, scenario)
    recording = recorded(trial)
    for violation in violations(trial, recording.exposures(), recording.moments[-1]):
        pytest.fail("\n".join(map(str, violation)))


DAMAGE = "the ledger does not verify"
EVERY_COMMIT = {
    ("logs/*/*.events", DAMAGE),
    ("logs/*/checkpoint", DAMAGE),
    ("logs/*", "an acknowledged event is lost"),
    ("home/signed/*", "the key's record is behind, so an old copy would be signed"),
}


@pytest.mark.parametrize(
    ("scenario", "its_own"),
    [
        (scenarios.collect, {("objects/*/*", DAMAGE), ("objects/*", DAMAGE), ("objects", DAMAGE)}),
        (scenarios.append, {("logs/*", DAMAGE)}),
    ],
)
def test_the_simulation_catches_the_removal_of_any_sync_of_a_commit(tmp_path, scenario, its_own):
    assert set(removals(Trial(tmp_path, scenario))) == EVERY_COMMIT | its_own


@pytest.mark.parametrize(
    "scenario", [scenarios.init, scenarios.collect, scenarios.append, scenarios.redact_object, scenarios.redact_event]
)
def test_what_is_built_on_a_dead_commands_unsynced_work_survives_a_power_cut(tmp_path, scenario):
    """The second attempt finds the first one's folders and checkpoint there, though they are not yet on the disk."""
    trial, found = Trial(tmp_path, scenario), []
    for sync in (call for call in trial.calls() if call.name in system.SYNCS):
        trial.reset()
        recording, handlers = Recording(trial.root), [partial(system.lost_disk, sync.number)]
        with recording.watching(lambda call, handlers=handlers: handlers[-1](call)):
            trial.run()
            handlers.append(lambda call: call.make())
            assert trial.run().code == 0
        *_, (_, exposure) = recording.exposures()
        acknowledged = trial.workspace.events()
        restore(trial.root, exposure.dropped())
        if trial.workspace.run("verify", code=None).code:
            found.append(f"dead before {sync}: the ledger does not verify")
        elif trial.workspace.events() != acknowledged or scenarios.holding_the_secret(trial.workspace):
            found.append(f"dead before {sync}: what the second attempt acknowledged is undone")
    assert not found, "\n".join(found)
