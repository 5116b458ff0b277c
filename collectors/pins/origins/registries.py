"""An image's manifest in an OCI registry. No layer is fetched."""

import re

from collectors.pins import manifests
from collectors.pins.errors import Absent
from collectors.pins.found import Found, sha256
from collectors.pins.manifests import Manifest, Platform
from collectors.pins.origins import fetching
from collectors.pins.origins.fetching import Response
from collectors.pins.origins.registry_logins import Login
from collectors.pins.origins.timeouts import Timeouts
from ledger import limits
from ledger.events.locator import DOCKER_HUB, Locator

DOCUMENT_BYTES = 8 * limits.MIB
_DIGEST = re.compile(r"sha256:([0-9a-f]{64})")


class _Repository:
    def __init__(self, name: str, timeouts: Timeouts) -> None:
        self.registry, _, self._name = name.partition("/")
        host = f"registry-1.{DOCKER_HUB}" if self.registry == DOCKER_HUB else self.registry
        url = fetching.address(f"https://{host}/v2/{self._name}/")
        self.url = url.copy_with(scheme="http") if fetching.is_loopback(url) else url
        self._timeouts = timeouts
        self._login = Login(self.registry, self.url, timeouts)
        self._authorization: str | None = None

    def get(self, kind: str, reference: str) -> Response:
        url, accept = self.url.join(f"{kind}/{reference}"), ", ".join(manifests.MEDIA_TYPES)
        answer = fetching.get(url, self._timeouts, self._authorization, accept, DOCUMENT_BYTES)
        if answer.status == 401 and not self._authorization:
            self._authorization = self._login.meet(answer.headers.get("www-authenticate", ""), self._name)
            answer = fetching.get(url, self._timeouts, self._authorization, accept, DOCUMENT_BYTES)
        return answer.required(f"'{reference}' in {self._name}", self._login.advice)


def read(locator: Locator, platform: str | None, timeouts: Timeouts) -> Found:
    repository, reference = _Repository(locator.name, timeouts), locator.asked or "latest"
    wanted, is_digest = manifests.platform_named(platform), _DIGEST.fullmatch(reference)
    top = answer = repository.get("manifests", reference)
    claim = reference if is_digest else top.headers.get("docker-content-digest", "")
    discrepancies = _against(top.data, claim, "the manifest")

    manifest, built_for = manifests.parse(Manifest, top.data), None
    if manifest.manifests is not None:
        entry = manifest.choose(wanted)
        answer, claim, built_for = repository.get("manifests", entry.digest), entry.digest, entry.platform
        discrepancies += _against(answer.data, claim, f"the manifest for {built_for}")
        manifest = manifests.parse(Manifest, answer.data)
    if manifest.config is None:
        raise Absent("it is neither an OCI image nor one of Docker's schema 2: push it again with a current Docker")
    if built_for is None:
        config = repository.get("blobs", manifest.config.digest).data
        discrepancies += _against(config, manifest.config.digest, "the configuration")
        built_for = manifests.parse(Platform, config)
        if platform and not built_for.serves(wanted):
            raise Absent(f"it is built for {built_for} alone, not for {wanted}")

    claimed = _DIGEST.fullmatch(claim)
    return Found.of(
        answer.data,
        index=top.data if top is not answer else None,
        source="image",
        name=locator.name,
        locator=f"{repository.url}manifests/sha256:{sha256(answer.data)}",
        asked=None if is_digest else reference,
        revision=f"sha256:{sha256(top.data)}",
        mutability="immutable",
        assertor=repository.registry,
        media_type=manifest.mediaType or answer.media_type,
        claimed_sha256=claimed[1] if claimed else None,
        platform=str(built_for),
        image_id=manifest.config.digest,
        discrepancies=discrepancies,
    )


def _against(data: bytes, claim: str, what: str) -> list[str]:
    if not _DIGEST.fullmatch(claim) or claim == f"sha256:{sha256(data)}":
        return []
    return [f"{what} is served as {claim}, and its bytes hash to sha256:{sha256(data)}"]
