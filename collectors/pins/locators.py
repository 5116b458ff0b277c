"""From what someone typed to the source that it names."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from collectors.pins import hub_cache
from collectors.pins.errors import Unreachable
from collectors.pins.found import Found
from collectors.pins.origins import folders
from collectors.pins.origins.timeouts import USUAL, Timeouts
from collectors.privacy.credentials import mask_text
from ledger.disk.os_errors import storage_error
from ledger.errors import InputError
from ledger.events.bodies.pins import SourcePinned
from ledger.events.locator import GITHUB_HOST, Locator

LOCATOR_CHARACTERS = 4096
FORMS = "give an https address, hf://ORG/MODEL@REVISION, oci://REGISTRY/NAME:TAG, ./FILE@COMMIT or a model's folder"
_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://|git@[\w.-]+:")
_USER = re.compile(r"(?<=://)[^/?#]*@")


@dataclass(frozen=True)
class Request:
    locator: Locator
    typed: str
    base: Path = field(default_factory=Path.cwd)
    """Where a relative path starts."""
    platform: str | None = None

    @property
    def shown(self) -> str:
        return self.locator.name if self.locator.source == "web" else shown(self.typed)

    @property
    def path(self) -> Path:
        return path_in(self.base, self.locator.name)


def shown(text: str) -> str:
    """Fit to print: an address loses its user and its query."""
    return mask_text(_USER.sub("", text[:300].partition("?")[0]) if "://" in text else text[:300])


def path_in(base: Path, text: str) -> Path:
    return base / os.path.expanduser(text)  # noqa: PTH111 (Path's raises for an unknown user)


def check_locator(text: str) -> None:
    """Raises InputError for a text that could name no source, wherever it is read. Touches no disk and no network."""
    text = text.strip()
    if not text or len(text) > LOCATOR_CHARACTERS or not text.isprintable():
        raise InputError(f"a locator is one line of at most {LOCATOR_CHARACTERS:,} characters: {FORMS}")
    locator = Locator.remote(text)
    if not locator and _SCHEME.match(text):
        raise InputError(f"'{shown(text)}' is no locator: {FORMS}")
    if locator and locator.source == "web":
        from collectors.pins.origins import fetching

        fetching.address(locator.name)
    if locator and {".", ".."} & {*f"{locator.asked}/{locator.path}".split("/")}:
        raise InputError(f"'{shown(text)}' has `.` or `..` in its path: give the file's own address")


def request_for(text: str, base: Path, platform: str | None = None) -> Request:
    """As in vLLM, a path that exists outweighs a hub model of the same name."""
    check_locator(text)
    text = text.strip()
    readings = [] if _SCHEME.match(text) else Locator.local(text)
    present = next((each for each in readings if os.path.lexists(path_in(base, each.name))), None)
    locator = present or Locator.remote(text) or readings[-1]
    if locator.source == "web":
        locator = replace(locator, name=mask_text(locator.name))
    return Request(locator, text, base, platform)


def read(request: Request, timeouts: Timeouts = USUAL, known: Sequence[SourcePinned] = ()) -> Found:
    """Raises InputError or Unreachable. `known` are pins that may stand for a source which shows no change."""
    try:
        return _read(request, timeouts, known)
    except OSError as error:
        raise Unreachable(str(storage_error(error))) from None


def _read(request: Request, timeouts: Timeouts, known: Sequence[SourcePinned]) -> Found:
    locator = request.locator
    if locator.source == "local" and request.path.is_dir():
        if locator.asked or locator.lines:
            raise InputError(
                "a folder is pinned as it is now, with no revision or lines: leave them out, or name a file"
            )
        return folders.read(request.path, locator.name, request.base, known=known)
    if locator.source == "hub" and hub_cache.is_offline(os.environ) and (snapshot := hub_cache.cached(locator)):
        return folders.read(snapshot, str(snapshot), request.base, locator.asked, known)
    from collectors.pins.origins import github, hub, pages, registries, repositories

    match locator.source:
        case "web":
            return pages.read(locator, request.typed, timeouts)
        case "image":
            return registries.read(locator, request.platform, timeouts)
        case "git":
            return (github.read if locator.name.startswith(GITHUB_HOST) else hub.read_file)(locator, timeouts)
        case "hub":
            return hub.read(locator, timeouts, known)
    return repositories.read(locator, request.path, request.base)
