"""`verify --deep`: whether each pin says what its kept bytes say. No source is asked."""

from collections.abc import Iterator, Mapping

from collectors.pins import manifests, model_files
from collectors.pins.found import lines_problem, sha256
from collectors.pins.manifests import Manifest
from ledger.disk.folder import LedgerFolder
from ledger.errors import LedgerError
from ledger.events.bodies.base import File
from ledger.events.bodies.pins import SourcePinned
from ledger.state.history import History


def rederive(folder: LedgerFolder, history: History) -> tuple[list[str], list[str]]:
    """What the bytes contradict, and what they cannot settle."""
    bodies = {pin.id: pin.body for pin in history.of(SourcePinned)}
    problems, unsettled = [], []
    for pin in history.of(SourcePinned):
        body, place = pin.body, pin.event.place
        config = next((each.file for each in body.files if each.path == model_files.CONFIG), None)
        data, index, settings = (_exact(folder, file) for file in (body.file, body.index, config))
        try:
            wrong = [*_of_bytes(body, data), *_of_model(body, settings, bodies)]
            wrong += _of_image(body, data, index) if body.source == "image" and data is not None else ()
        except LedgerError:
            wrong = ["its kept bytes are not those of what it pins"]
        problems += [f"{place}: {problem}" for problem in wrong]
        if body.files:
            unsettled.append(
                f"{place}: could not be checked: the files of {body.name} are not kept, only their digests"
            )
        elif data is None or (body.index and index is None):
            unsettled.append(f"{place}: could not be checked: the exact bytes of {body.label} are not kept")
    return problems, unsettled


def _exact(folder: LedgerFolder, file: File | None) -> bytes | None:
    if file is None or file.masked_lines or folder.object_problem(file.object):
        return None
    with folder.open_object(file.object) as stream:
        return stream.read()


def _of_bytes(body: SourcePinned, data: bytes | None) -> Iterator[str]:
    if data is not None and (sha256(data), len(data)) != (body.sha256, body.size):
        yield "its digest and size are not those of its kept bytes"
    if data is not None and body.lines and (problem := lines_problem(body.lines, data)):
        yield problem
    if body.sha256 and body.claimed_sha256 not in (None, body.sha256) and not body.discrepancies:
        yield "the claimed digest is not the computed one, and it records no discrepancy"


def _of_model(body: SourcePinned, config: bytes | None, bodies: Mapping[str, SourcePinned]) -> Iterator[str]:
    if body.source in ("hub", "folder") and sha256(model_files.listing(body.files)) != body.sha256:
        yield "its digest is not that of the files it lists"
    for each in (each for each in body.files if each.path == model_files.QUANT_CONFIG):
        if each.file and not each.file.masked_lines and each.file.object.sha256 != each.sha256:
            yield f"the kept {each.path} is not the one it lists"
    if config is not None:
        if not any(each.path == model_files.CONFIG and each.sha256 == sha256(config) for each in body.files):
            yield "the kept config.json is not the one it lists"
        derived = model_files.config_claims(config)
        for claim in model_files.CONFIG_CLAIMS:
            if getattr(body.claims, claim) != derived.get(claim):
                yield f"its {claim} is not what the kept config.json says"
    hub = bodies.get(body.compared_with or "")
    can_be_compared = body.source == "folder" and (hub or not body.compared_with)
    if can_be_compared and body.discrepancies != model_files.discrepancies(body.files, hub.files if hub else None):
        yield "its discrepancies are not those that its files' digests give"


def _of_image(body: SourcePinned, data: bytes, index: bytes | None) -> Iterator[str]:
    config = manifests.parse(Manifest, data).config
    if not config or config.digest != body.image_id:
        yield "its image id is not the one in the kept manifest"
    named = index if body.index else data
    if named is not None and body.revision != f"sha256:{sha256(named)}":
        yield "its revision is not the digest of the kept index or manifest"
    entry = manifests.parse(Manifest, index).choose(body.platform or "") if index else None
    if entry and entry.digest != f"sha256:{body.claimed_sha256}":
        yield f"the kept index names another manifest for {body.platform}"
