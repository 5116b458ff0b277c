"""The ways in which people ask for an upstream source, and which pins answer them."""

import posixpath
import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal
from urllib.parse import unquote

from ledger.events.bodies.pins import Lines, Source, SourcePinned
from ledger.model import digest_of
from ledger.patterns import LazyPattern
from ledger.plan.plan import Candidate
from ledger.plan.wrappers import unwrapped

HUB_HOST = "huggingface.co"
GITHUB_HOST = "github.com"
DOCKER_HUB = "docker.io"

COMMIT = LazyPattern(r"[0-9a-f]{40}|[0-9a-f]{64}")
SHORT_COMMIT = LazyPattern(r"[0-9a-f]{7,64}")
_LINES = LazyPattern(r"#L([1-9][0-9]{0,8})(?:C[0-9]{1,8})?(?:-L?([1-9][0-9]{0,8})(?:C[0-9]{1,8})?)?$")
_ADDRESS = LazyPattern(r"(?i:(https?)://)(?:[^/?#]*@)?([^/?#@\s]+)((?:/[^?#]*)?)(\?[^#]*)?(?:#.*)?")
_PARAMETER = LazyPattern(r"(?<=[?&])([^?&=]*)=[^&]*")
_SECRET_PARAMETER = LazyPattern(
    r"auth(?!or$)|code|credential|jwt|key|pass|secret|session|sig|ticket|token", re.IGNORECASE
)
_KNOWN_HOST = LazyPattern(r"(?:www\.)?(?:github\.com|raw\.githubusercontent\.com|huggingface\.co|hf\.co)/")
_WORD = r"\w[\w.-]{0,99}"
_HUB = rf"(?:huggingface\.co|hf\.co)/(?!(?:api|blog|collections|datasets|docs|learn|papers|spaces)/)({_WORD}/{_WORD})"
_AT_FILE = r"(?:refs/(?:heads|tags)/)?(refs/pr/[0-9]+|[^/]+)/(.*[^/])"
_HOSTED_FILES = {
    LazyPattern(rf"github\.com/({_WORD}/[\w.-]{{1,100}})/(?:blob|raw)/{_AT_FILE}"): GITHUB_HOST,
    LazyPattern(rf"raw\.githubusercontent\.com/({_WORD}/[\w.-]{{1,100}})/{_AT_FILE}"): GITHUB_HOST,
    LazyPattern(rf"{_HUB}/(?:blob|raw|resolve)/{_AT_FILE}"): HUB_HOST,
}
_HUB_PAGE = LazyPattern(rf"{_HUB}(?:/(?:tree|commit)/(refs/pr/[0-9]+|[^/]+))?/?")
_MODEL = LazyPattern(rf"(?:hf://(?:models/)?)?({_WORD}(?:/{_WORD})?)/?(?:@([^\s:#?]+))?", re.ASCII)
_IMAGE = LazyPattern(
    r"(?:([A-Za-z0-9-]+(?:\.[A-Za-z0-9-]+)+(?::[0-9]{1,5})?|[A-Za-z0-9-]+:[0-9]{1,5}|localhost)/)?"
    r"([a-z0-9][a-z0-9._-]*(?:/[a-z0-9][a-z0-9._-]*)*)(?::(\w[\w.-]{0,127}))?(?:@(sha256:[0-9a-f]{64}))?",
    re.ASCII,
)


def declared_revision(candidate: Candidate) -> str | None:
    """A plan may name it only among the server's own options."""
    command = (
        unwrapped(candidate).command if any(each.server for each in candidate.files.values()) else candidate.command
    )
    words = [part for word in command for part in word.split("=", 1)]
    named = [candidate.revision, candidate.settings.get("revision"), dict(pairwise(words)).get("--revision")]
    if (configured := (candidate.config or {}).get("revision")) is not None:
        named.append(str(configured))
    return next((each for each in named if each and isinstance(each, str)), None)


def spelling(path: str) -> str:
    return digest_of(posixpath.normpath(path))


@dataclass(frozen=True)
class Locator:
    """What a text asks for, told from its spelling alone, so that a plan and a pin meet however each was written."""

    source: Source | Literal["local"]
    name: str
    asked: str | None = None
    path: str | None = None
    lines: Lines | None = None

    @classmethod
    def remote(cls, text: str) -> "Locator | None":
        if address := _ADDRESS.fullmatch(f"https://{text}" if _KNOWN_HOST.match(text) else text):
            scheme, host, path, query = address.groups("")
            place = host.lower().removeprefix("www.") + unquote(path)
            for pattern, home in _HOSTED_FILES.items():
                if found := pattern.fullmatch(place):
                    return cls("git", f"{home}/{found[1]}", found[2], found[3], _lines(text)[1])
            if found := _HUB_PAGE.fullmatch(place):
                return cls.model(found[1], found[2])
            query = _PARAMETER.sub(lambda p: f"{p[1]}=[masked]" if _SECRET_PARAMETER.search(p[1]) else p[0], query)
            return cls("web", f"{scheme.lower()}://{host.lower()}{path or '/'}{query}", lines=_lines(text)[1])
        if text.startswith(("oci://", "docker://")):
            return cls.image(text.partition("://")[2])
        if found := _MODEL.fullmatch(text):
            return cls.model(found[1], found[2])
        return cls.image(text) if ":" in text.rpartition("/")[2] else None

    @classmethod
    def local(cls, text: str) -> list["Locator"]:
        """A path may have an `@` of its own, so a text with one has two readings."""
        whole, lines = _lines(text)
        path, _, asked = whole.rpartition("@")
        at_revision = [cls("local", path, asked, lines=lines)] if path and asked else []
        return [cls("local", whole, lines=lines), *at_revision]

    @classmethod
    def model(cls, name: str, revision: str | None) -> "Locator":
        return cls("hub", name, revision or "main")

    @classmethod
    def image(cls, reference: str) -> "Locator | None":
        """Read as Docker reads it: a digest outweighs a tag."""
        if not (found := _IMAGE.fullmatch(reference)):
            return None
        host, name, tag, digest = found.groups()
        if host in (None, DOCKER_HUB, f"index.{DOCKER_HUB}", f"registry-1.{DOCKER_HUB}"):
            host, name = DOCKER_HUB, name if "/" in name else f"library/{name}"
        return cls("image", f"{host.lower()}/{name}", digest or tag or "latest")

    def finds(self, pin: SourcePinned) -> bool:
        """Whether the pin is an answer to this locator. A hub model is also found by a snapshot of it."""
        if self.lines != pin.lines:
            return False
        if self.source == "local":
            return spelling(self.name) in pin.spellings and (pin.source == "folder" or self._at(pin, "HEAD"))
        if self.source == "web":
            return (pin.source, pin.name) == ("web", self.name)
        source = "hub" if pin.source == "folder" and pin.revision else pin.source
        if (source, pin.name.casefold()) != (self.source, self.name.casefold()):
            return False
        # An address does not show where a branch's name ends and the file's path begins.
        is_split_otherwise = pin.asked and pin.path and f"{pin.asked}/{pin.path}" == f"{self.asked}/{self.path}"
        return bool(is_split_otherwise) or (self.path == pin.path and self._at(pin, ""))

    def _at(self, pin: SourcePinned, default: str) -> bool:
        asked, revision = self.asked or default, pin.revision or ""
        is_prefix = self.source != "image" and SHORT_COMMIT.fullmatch(asked.lower())
        return asked in (pin.asked, pin.revision) or bool(is_prefix and revision.startswith(asked.lower()))


def _lines(text: str) -> tuple[str, Lines | None]:
    if not (found := _LINES.search(text)):
        return text, None
    first, last = sorted((int(found[1]), int(found[2] or found[1])))
    return text[: found.start()], Lines(first=first, last=last)
