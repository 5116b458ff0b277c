"""A link in a review. Nothing is fetched: it must name a commit or be pinned, and only a pin can show its lines."""

import re
from collections.abc import Sequence
from typing import NamedTuple
from urllib.parse import quote, unquote

from collectors.privacy.credentials import mask_text
from ledger.errors import InputError
from ledger.events.bodies.base import File
from ledger.events.bodies.pins import Lines, SourcePinned
from ledger.events.locator import COMMIT, GITHUB_HOST, SHORT_COMMIT, Locator

# As GitLab, Gitea and Bitbucket write a file's address, and any of them or GitHub a commit's or a folder's.
_AT_A_REVISION = re.compile(
    r"https?://[^/]+/[^/]+/.+?/(?:(?:blame|raw|src)/commit|blame|blob|raw|tree|commit|src)/([^/]+)(?:/(.*))?"
)
_AS_A_FILES_LINES = re.compile(r":[0-9]+(?:-[0-9]+)?$")


class Link(NamedTuple):
    address: str
    """Without a login. It has the lines."""
    lines: Lines | None
    files: Sequence[File]
    """The pinned copies of what it leads to, which are all of the same bytes."""
    names_a_commit: bool


def read(written: str, pins: Sequence[SourcePinned]) -> Link:
    locator = Locator.remote(written)
    if not locator or locator.source == "image" or not written.lower().startswith(("http://", "https://")):
        raise InputError("a link starts with https:// and has no space in its host")
    address, revision, path = _parts(locator)
    if revision and COMMIT.fullmatch(revision.lower()):
        if ".." in (path or "").split("/"):
            raise InputError("`..` may lead out of the commit: write the file's own path")
        if _AS_A_FILES_LINES.search(path or ""):
            raise InputError("a link has its lines after #: write #L10 or #L10-L20")
        if path and written.partition("#")[2] and not locator.lines:
            raise InputError("what follows # names no lines: write #L10 or #L10-L20")
        files = [file for pin in pins if pin.revision == revision.lower() and (file := _copy_of(path, pin))]
        return Link(mask_text(f"{address}{locator.lines or ''}"), locator.lines, files, True)
    if revision:
        raise InputError(_why_it_can_move(revision, locator, pins))
    page = mask_text(locator.name)
    files = [pin.file for pin in pins if (pin.source, pin.name) == ("web", page) and pin.file]
    if len({file.object for file in files}) > 1:
        raise InputError("its pins differ: cite the stored object that was reviewed, as blake3:HEX or blake3:HEX:LINE")
    return Link(f"{page}{locator.lines or ''}", locator.lines, files, False)


def _parts(locator: Locator) -> tuple[str, str | None, str | None]:
    """Its address without lines or a query, the revision that it names, and the path in that revision."""
    if locator.source == "git":
        return f"https://{locator.name}/blob/{locator.asked}/{quote(locator.path or '')}", locator.asked, locator.path
    if locator.source == "hub":
        return f"https://huggingface.co/{locator.name}/tree/{locator.asked}", locator.asked, None
    address = locator.name.partition("?")[0]
    found = _AT_A_REVISION.fullmatch(address)
    if not found or not SHORT_COMMIT.fullmatch(found[1].lower()):  # any page may have such words in its path
        return address, None, None
    return address, found[1], unquote(found[2] or "")


def _copy_of(path: str | None, pin: SourcePinned) -> File | None:
    """A commit fixes a file's bytes in every clone, so any clone's pin will do. A model's folder may be edited."""
    if pin.source == "hub":
        return next((each.file for each in pin.files if each.path == path), None)
    return pin.file if pin.source == "git" and pin.path == path else None


def _why_it_can_move(revision: str, locator: Locator, pins: Sequence[SourcePinned]) -> str:
    name = f"'{mask_text(revision)[:60]}'"
    if SHORT_COMMIT.fullmatch(revision.lower()):
        why = f"{name} is only the start of a commit, or a branch: link to the whole commit"
    else:
        why = f"{name} is a branch or a tag, which can move: link to a commit"
    pinned = [pin for pin in pins if pin.source == locator.source and locator.finds(pin.changed(lines=locator.lines))]
    if pinned:
        return f"{why}, such as the pinned {pinned[-1].revision}"
    return why + (" (on GitHub's page, press y)" if locator.name.startswith(f"{GITHUB_HOST}/") else "")
