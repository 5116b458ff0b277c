"""Which pins are a candidate's. A pin of another revision never is, nor one that merely might be the right one."""

from collections.abc import Sequence
from dataclasses import dataclass

from ledger.events.bodies.pins import SourcePinned
from ledger.events.event import Signed
from ledger.events.locator import COMMIT, SHORT_COMMIT, Locator, declared_revision, spelling
from ledger.plan.hub_names import hub_identity
from ledger.state.history import History
from ledger.state.run import PlannedCandidate, Run

Pin = Signed[SourcePinned]


@dataclass(frozen=True)
class Pins:
    model: Pin | None
    """The hub's pin, else the folder's."""
    folder: Pin | None
    """The model's files as they were hashed on a machine. Mind its `discrepancies`."""
    image: Pin | None
    listed: dict[str, Pin]
    """By the locator as the plan has it, in the plan's order."""
    unpinned: list[str]
    """One line for each thing that the plan names and that has no pin."""

    def all(self) -> list[Pin]:
        pins = (self.model, self.folder, self.image, *self.listed.values())
        return list({pin.id: pin for pin in pins if pin}.values())


def pins_for(history: History, entry: PlannedCandidate) -> Pins:
    """`history` must hold the pins: an index gives them under the topic `PINS`."""
    candidate = entry.candidate
    pins = sorted(history.pins(candidate.id), key=lambda pin: pin.body.retrieved_at)
    runs = [run for run in history.runs_of(entry) if not run.retracted]

    of_model = _of_model(pins, entry, runs)
    if len({pin.body.revision for pin in of_model}) > 1:
        of_model = [] if runs else [pin for pin in of_model if pin.body.revision == of_model[-1].body.revision]
    hub = _settled([pin for pin in of_model if pin.body.source == "hub"], runs)
    folder = _settled([pin for pin in of_model if pin.body.source == "folder"], runs)
    image = _settled(_of_image(pins, candidate.image, runs), runs) if candidate.image else None
    listed = {text: pin for text in candidate.pins if (pin := _listed(pins, text))}

    wanted = [("its model", hub or folder), *([("its image", image)] if candidate.image else [])]
    wanted += [(f"entry {number} of its `pins`", listed.get(text)) for number, text in enumerate(candidate.pins, 1)]
    unpinned = [
        f"no pin is known to be of {what}: run `evidence pin`, and name an exact revision if it has moved"
        for what, pin in wanted
        if not pin
    ]
    return Pins(hub or folder, folder, image, listed, unpinned)


def _settled(pins: Sequence[Pin], runs: Sequence[Run]) -> Pin | None:
    """The latest. Where pins differ and there are runs, nothing says which of them the runs used."""
    return pins[-1] if pins and not (runs and any(_differ(pin.body, pins[-1].body) for pin in pins)) else None


def _differ(one: SourcePinned, other: SourcePinned) -> bool:
    """A snapshot that has gained files of its commit is the same model still."""
    if one.source != "folder" or not one.revision:
        return one.substance != other.substance
    digests = {file.path: file.sha256 for file in other.files}
    return any(digests.get(file.path) != file.sha256 for file in one.files)


def _of_model(pins: Sequence[Pin], entry: PlannedCandidate, runs: Sequence[Run]) -> list[Pin]:
    candidate = entry.candidate
    name, cached = hub_identity(candidate.model)
    by_path = [pin for pin in pins if pin.body.source == "folder" and spelling(candidate.model) in pin.body.spellings]
    if not name or (by_path and not cached):
        declared = (candidate.revision or "").lower()
        commit = declared if SHORT_COMMIT.fullmatch(declared) else ""
        by_path = [pin for pin in by_path if (pin.body.revision or commit).startswith(commit)]
        as_run = [pin for pin in by_path if pin.body.in_run]
        return as_run if as_run and runs and all(run.mode != "asserted" for run in runs) else by_path
    asked = cached or declared_revision(candidate) or "main"
    served = {revision for run in runs for revision in _served_revisions(run)}
    revisions = served | {asked} if SHORT_COMMIT.fullmatch(asked.lower()) or not served else served
    return [pin for pin in pins if all(Locator.model(name, each).finds(pin.body) for each in revisions)]


def _served_revisions(run: Run) -> set[str]:
    """The commits that it shows, else the branches."""
    cached = filter(None, (hub_identity(model)[1] for model in _values(run, "engine.model")))
    named = {*cached, *_values(run, "engine.revision", "requested.revision")}
    return set(filter(COMMIT.fullmatch, named)) or named


def _of_image(pins: Sequence[Pin], image: str, runs: Sequence[Run]) -> list[Pin]:
    images = [pin for pin in pins if pin.body.source == "image"]
    if started := {digest for run in runs for digest in _values(run, "server.image_digest")}:
        found = [
            pin for pin in images if started <= {pin.body.revision, pin.body.image_id, f"sha256:{pin.body.sha256}"}
        ]
    else:
        locator = Locator.image(image)
        found = [pin for pin in images if locator and locator.finds(pin.body)]
    if started and (pulled := {pin.body.image_id for pin in found if pin.body.in_run} - {None}):
        found = [pin for pin in found if pin.body.image_id in pulled]
    from_registry = {pin.body.image_id for pin in found if pin.body.sha256}
    return [pin for pin in found if pin.body.sha256 or pin.body.image_id not in from_registry]


def _listed(pins: Sequence[Pin], text: str) -> Pin | None:
    for locator in filter(None, (*Locator.local(text.strip()), Locator.remote(text.strip()))):
        if found := [pin for pin in pins if locator.finds(pin.body)]:
            return ([pin for pin in found if pin.body.source == locator.source] or found)[-1]
    return None


def _values(run: Run, *names: str) -> list[str]:
    facts = (fact for evidence in run.evidence.values() for fact in evidence.body.facts)
    return [fact.value for fact in facts if fact.name in names and isinstance(fact.value, str)]
