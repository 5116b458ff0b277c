"""The rows and the launch, straight from events."""

import pytest

from ledger.events.bodies.pins import SourcePinned
from ledger.events.bodies.runs import FactsObserved, Parser
from ledger.events.facts import Citation, Fact
from projections.exports import rows
from projections.exports.launch import launch_of
from tests.support.in_memory import Events, digest, file_of

GATES = {"started": {"require": ["engine.outcome == 'ready'"]}}
RAN, ID = (f"sha256:{digest(each)}" for each in ("ran", "id"))


def test_a_run_without_a_fact_has_a_row():
    events = Events(GATES)
    run = events.run(log=None, mode="launched", status=None)
    [row] = rows.facts(events.history(), [events.entry])
    assert (row["run"], row["fact"], row["status"], row["verdict"]) == (run, None, "unfinished", "incomplete")


@pytest.mark.parametrize(
    ("pin", "image"),
    [
        ({"sha256": digest("manifest")}, f"acme/server:1@{RAN}"),
        ({"image_id": ID}, f"acme/server:1@{RAN}"),
        ({"sha256": digest("manifest"), "name": "ghcr.io/up/stream"}, f"ghcr.io/up/stream@{RAN}"),
        ({"image_id": RAN}, "acme/server:1"),
        ({"sha256": digest("manifest"), "revision": ID}, "acme/server:1"),
    ],
    ids=["registry", "pulled", "retagged", "built here", "moved on"],
)
def test_an_image_is_pinned_only_to_a_digest_that_ran_and_can_be_pulled(pin, image):
    events = Events(GATES, {"image": "acme/server:1"})
    run = events.run(mode="launched", status=None)
    about = {"candidate": events.candidate, "run": run, "plan": events.plan, "role": "server", "file": file_of("s")}
    seen = {"image_digest": RAN, "ready": True, "owns_port": True, "unchanged": True}
    facts = [Fact(name=f"server.{name}", value=value, citations=[Citation(line=1)]) for name, value in seen.items()]
    parser = Parser(name="server-record", version=2)
    events.add(
        FactsObserved(
            **about,
            parser=parser,
            definition=events.entry.definition("server", "launched"),
            fingerprint=digest(),
            facts=facts,
        )
    )
    usual = {"source": "image", "name": "docker.io/acme/server", "locator": "urn:x", "revision": RAN, "assertor": "a"}
    events.add(SourcePinned(**usual | pin, retrieved_at="2026-01-01T00:00:00Z", mutability="immutable"))
    launch = launch_of(events.history(), events.assess(), contained=False)
    assert launch.candidate.image == image
    assert any("is not pinned" in warning for warning in launch.warnings) == ("@" not in image)
