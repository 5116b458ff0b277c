"""A profile's `engine`: its version and build, how it loaded the model, and the kernels that it chose."""

import re
from dataclasses import replace
from typing import Any

from ledger.events.locator import Locator
from ledger.plan.comparison import KERNELS
from ledger.schemas.kingdom.parts import MOST_TEXTS
from projections.documents.capsule.evidence_list import pin_descriptor
from projections.documents.capsule.field_resolver import FieldResolver, SourcedValue, combined
from projections.documents.capsule.setup import Setup, pinned
from projections.documents.capsule.wording import line
from projections.judge.trace import Traced
from projections.privacy import WITHHELD

_VERSION_TAG = re.compile(r"v?[0-9]+\.[0-9]+\.[0-9]+[\w.-]*")


def engine(setup: Setup, sheet: FieldResolver) -> dict[str, Any]:
    name, image = setup.engine.title, setup.pins.image
    container = pin_descriptor(image) if image else None
    reference = Locator.image(setup.candidate.image or "")
    asked = (reference and reference.asked) or ""
    digest = container["digest"] if container else image and (image.body.revision or image.body.image_id)
    image_digests = (
        setup.observed("server.image_digest", lambda started: f"image {started}"),
        pinned(image, digest and f"image {digest}"),
        setup.declared(f"image {asked}" if asked.startswith("sha256:") else None),
    )
    version = sheet.fill(
        "engine.version",
        "capsule.engine_version",
        setup.observed("engine.version", lambda text: None if text == WITHHELD else text),
        setup.declared(setup.table.engine_version, line),
        setup.declared(setup.candidate.engine_version, line),
        setup.expected("engine.version", lambda value: line(str(value))),
        setup.declared(f"image tag {asked}" if _VERSION_TAG.fullmatch(asked) else None),
        *image_digests,
    )
    revision = sheet.fill(
        "engine.source_revision",
        "capsule.engine_revision",
        setup.declared(setup.table.engine_revision, line),
        *image_digests,
        setup.observed("engine.commit"),
        otherwise=line(f"commit not recorded; version {version.value}"),
    )
    described = {
        "name": name,
        "version": version,
        "implementation": _implementation(setup),
        "loader": sheet.fill("engine.loader", None, _loader(setup), otherwise="unknown"),
        "source_revision": revision,
        **_custom_code(setup),
        "kernels": _kernels(setup, sheet, version, revision),
    }
    return described | ({"container": Traced(container, [image.event])} if image and container else {})


def _implementation(setup: Setup) -> SourcedValue:
    title = f"{setup.engine.title} in a container" if setup.candidate.image else setup.engine.title
    details = [
        setup.observed("engine.architecture"),
        setup.observed("engine.model_runner", lambda version: f"model runner {version}"),
    ]
    known = [SourcedValue(title, [setup.plan]), *(each for each in details if each and each.value)]
    return combined(line(", ".join(each.value for each in known)), *known)


def _loader(setup: Setup) -> SourcedValue | None:
    loader = setup.observed("engine.loader", lambda name: f"{setup.engine.title}'s {name} loader")
    files = setup.observed("engine.checkpoint_format")
    if loader and files:
        return combined(f"{loader.value}, reading {files.value}", loader, files)
    return loader or (files and files.saying(f"{setup.engine.title}'s loader for {files.value}"))


def _custom_code(setup: Setup) -> dict[str, Traced]:
    """The model's own Python files, where the engine was allowed to run them."""
    pin, trusts = setup.pins.model, setup.observed("engine.trust_remote_code")
    if not (pin and trusts and trusts.value and any(file.path.endswith(".py") for file in pin.body.files)):
        return {}
    return {"custom_code_revision": Traced(pin.body.revision or f"sha256:{pin.body.sha256}", [pin.event], trusts.facts)}


def _kernels(setup: Setup, sheet: FieldResolver, version: SourcedValue, revision: SourcedValue) -> list[Traced]:
    """The log gives no kernel's own version, so each has that of the engine which brought it."""
    facts = {"attention": "engine.attention_backend"}
    facts |= {name.removeprefix(KERNELS): name for name in setup.logged_names(KERNELS)}
    chosen = {role: known for role, fact in facts.items() if (known := setup.observed(fact))}
    brought_by = replace(version, value=line(f"as in {setup.engine.title} {version.value}"))
    kernels = []
    for role, seen in list(chosen.items())[:MOST_TEXTS]:
        name = line(f"{role}: {sheet.fill(f'kernels.{role}', None, seen, otherwise='').value}")
        kernels.append(Traced({"name": name, "version": brought_by, "source_revision": revision}, facts=seen.facts))
    return kernels
