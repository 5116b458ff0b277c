"""An upstream source as it was when we looked."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import NonNegativeInt, PositiveInt, StringConstraints

from ledger.events.bodies.base import Body, File, ObjectRef
from ledger.model import Digest, Model

PINS = "pins"
"""The topic under which the index files every pin."""

Source = Literal["git", "hub", "image", "web", "folder"]
Timestamp = Annotated[str, StringConstraints(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}Z$")]


class Lines(Model):
    first: PositiveInt
    last: PositiveInt

    def __str__(self) -> str:
        return f"#L{self.first}" + (f"-L{self.last}" if self.last != self.first else "")


class ModelFile(Model):
    path: str
    size: NonNegativeInt
    sha256: Digest | None = None
    """Computed by us, from the bytes."""
    claimed_sha256: Digest | None = None
    """As the hub, or its cache, states it."""
    file: File | None = None
    """Only config.json and hf_quant_config.json are kept."""


class ModelClaims(Model):
    """What the publisher says, on the hub or in config.json. None of it was measured."""

    license: str | None = None
    architecture: str | None = None
    model_type: str | None = None
    dtype: str | None = None
    quantization: str | None = None
    context_tokens: PositiveInt | None = None
    experts: PositiveInt | None = None
    """Where there are any, fewer parameters are active than there are in all."""
    parameters: PositiveInt | None = None
    task: str | None = None
    base_models: list[str] = []
    created_at: Timestamp | None = None
    """Of the repository."""
    committed_at: Timestamp | None = None
    """Of this revision."""
    gated: bool = False


class SourcePinned(Body):
    kind = "source.pinned"

    source: Source
    name: str
    """Whatever the revision: HOST/OWNER/REPO, ORG/MODEL, REGISTRY/NAME, an address, or a local folder's last part."""
    path: str | None = None
    """Of a file in a git repository."""
    lines: Lines | None = None
    locator: str
    """The address of what was read, at its revision; a `urn:` for what has none."""
    asked: str | None = None
    """The branch or tag, where one was resolved."""
    revision: str | None = None
    """A commit, or the `sha256:` digest that an image's reference names. A web page and a plain folder have none."""
    retrieved_at: Timestamp
    mutability: Literal["immutable", "mutable"]
    assertor: str
    media_type: str | None = None
    sha256: Digest | None = None
    """Computed by us: of the whole file, the platform's manifest, or a model's list of files in sha256sum's form."""
    size: NonNegativeInt | None = None
    """Of the same bytes. An image known only from the Docker engine has no digest of ours, size or media type."""
    claimed_sha256: Digest | None = None
    file: File | None = None
    """Those bytes, with any credential masked."""
    platform: str | None = None
    index: File | None = None
    """The image index, where `revision` names one and the platform's manifest was chosen from it."""
    image_id: str | None = None
    in_run: bool = False
    """Whether this is the image or the folder as a live run found it."""
    files: list[ModelFile] = []
    claims: ModelClaims = ModelClaims()
    spellings: list[Digest] = []
    """Digests of the ways to write a local source's path, by which a plan finds it. The path itself is not kept."""
    stamp: Digest | None = None
    """Of a folder's names, sizes and times. While it holds, a run does not hash the folder again."""
    compared_with: Digest | None = None
    """The hub's pin that a folder was compared with."""
    discrepancies: list[str] = []

    def objects(self) -> Sequence[ObjectRef]:
        return [file.object for file in (self.file, self.index, *(each.file for each in self.files)) if file]

    def topics(self) -> Sequence[str]:
        return (PINS,)

    @property
    def substance(self) -> tuple[str | None, ...]:
        """What two pins of one source differ in when it has drifted."""
        return self.revision, self.sha256, self.image_id

    @property
    def label(self) -> str:
        asked = f"{':' if self.source == 'image' else '@'}{self.asked}" if self.asked else ""
        return "/".join(filter(None, [self.name, self.path])) + asked + str(self.lines or "")

    def summary(self) -> str:
        at = (self.revision or self.sha256 or "").removeprefix("sha256:")[:12]
        return f"{self.label} at {at}" + (f" for {self.platform}" if self.platform else "")
