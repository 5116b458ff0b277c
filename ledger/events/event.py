"""One line of a log: a header, a tab and a body. The stored bytes are what is hashed; a model is a view of them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from hashlib import sha256
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import ValidationError

from ledger import limits, strict_json
from ledger.events import versions
from ledger.events.bodies import KINDS
from ledger.events.bodies.base import EVERYONE, Body
from ledger.events.bodies.plans import PlanFrozen
from ledger.events.bodies.runs import FactsObserved
from ledger.events.facts import FoldedFacts
from ledger.tlog.merkle import leaf_hash

USER_KIND = re.compile(r"x\.[a-z0-9._-]{1,62}")

TIME = r"[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}:[0-9]{2}\.[0-9]{3}Z"

_HEADER = re.compile(
    rb'\{"body":"([0-9a-f]{64})","index":(0|[1-9][0-9]{0,17}),"kind":"([a-z][a-z0-9._-]{0,63})",'
    rb'"log":"([a-z0-9-]{1,64})","subjects":\[((?:"[0-9a-f]{64}"(?:,"[0-9a-f]{64}")*)?)\],'
    rb'"time":"(%s)"\}' % TIME.encode()
)
SALT_BYTES = 16
_SALT = re.compile(rf"(?:[0-9a-f]{{2}}){{{SALT_BYTES},}}")

B = TypeVar("B", bound=Body, covariant=True)


def segment_of(index: int) -> int:
    """The index of the first event in the file that holds this one."""
    return index - index % limits.EVENTS_PER_SEGMENT


def segment_name(index: int) -> str:
    return f"{segment_of(index):012}.events"


def place_of(log: str, index: int) -> str:
    return f"logs/{log}/{segment_name(index)} line {index - segment_of(index) + 1}"


class Event(NamedTuple):
    id: str
    log: str
    number: int
    """The header's `index`."""
    kind: str
    subjects: Sequence[str]
    time: str
    content: dict[str, Any] | None
    """The body's keys other than its version and salt. None where the body is erased."""
    body: Body | None
    """The content's model, for a kind and version that this release knows."""
    version: int = 1
    """That of its body, where it has one."""

    @property
    def place(self) -> str:
        return place_of(self.log, self.number)

    @property
    def is_users(self) -> bool:
        return USER_KIND.fullmatch(self.kind) is not None

    @property
    def shown(self) -> dict[str, Any] | None:
        """The content as a user knows it: of their own event, what they appended."""
        data = self.content.get("data") if self.content and self.is_users else None
        return data if isinstance(data, dict) else self.content

    @property
    def is_opaque(self) -> bool:
        """Whether it may bear on a verdict in a way that we cannot read."""
        if self.body is not None or self.is_users:
            return False
        return bool(self.content is not None or self.subjects or not self.is_erasable)

    @property
    def is_newer(self) -> bool:
        """Whether its body is there, and of a kind or version that only a newer release can read."""
        return self.content is not None and self.is_opaque

    @property
    def is_erasable(self) -> bool:
        return self.is_users or (self.kind in KINDS and KINDS[self.kind].erasable)

    def erased(self) -> "Event":
        return self._replace(content=None, body=None)

    def folded(self) -> "Event":
        """For a reader of all runs that looks at each one's facts once, if at all. It cannot be stored or shown."""
        if not (self.content and isinstance(self.body, FactsObserved)):
            return self
        facts = {"facts": FoldedFacts.of(self.content["facts"])}
        return self._replace(content=self.content | facts, body=self.body.model_copy(update=facts))

    def topics(self) -> set[str]:
        """What it is to be found by: its subjects, what its body names, and EVERYONE where it bears on all."""
        if self.is_opaque and not self.subjects:
            return {EVERYONE}
        if self.is_newer and self.kind == PlanFrozen.kind:
            return {EVERYONE, *self.subjects}
        return {*self.subjects, *(self.body.topics() if self.body else ())}


@dataclass(frozen=True)
class Signed(Generic[B]):
    """An event whose body is known to be of one kind."""

    event: Event
    body: B

    @property
    def id(self) -> str:
        return self.event.id


def decode(line: bytes) -> Event:
    """Check all that one line can show by itself. Raises ValueError."""
    if not line.endswith(b"\n"):
        raise ValueError("the line is cut off or too long")
    header, tab, raw = line[:-1].partition(b"\t")
    match = _HEADER.fullmatch(header) if len(header) <= limits.HEADER_BYTES else None
    if not match:
        raise ValueError("the header is malformed")
    digest, index, kind, log, listed, time = map(bytes.decode, match.groups())
    subjects = listed.replace('"', "").split(",") if listed else []
    content, body, version = None, None, 1
    if tab:
        if sha256(raw).hexdigest() != digest:
            cause = " (its line ends were converted to CRLF)" if raw.endswith(b"\r") else ""
            raise ValueError(f"the body does not match the digest in its header{cause}")
        content, version = _read_content(raw)
        body = None
        if model := versions.model_of(kind, version):
            body = _plan_in(raw) if model is PlanFrozen else _read_body(model, version, content)
        if body is not None and list(body.subjects()) != subjects:
            raise ValueError("the header's subjects are not the body's")
    return Event(leaf_hash(header).hex(), log, int(index), kind, subjects, time, content, body, version)


def _read_content(raw: bytes) -> tuple[dict[str, Any], int]:
    content = strict_json.loads(raw.decode()) if len(raw) <= limits.BODY_BYTES else None
    if not isinstance(content, dict):
        raise ValueError("the body is not a JSON object within the size limit")
    version, salt = content.pop("v", None), content.pop("salt", None)
    if type(version) is not int or not isinstance(salt, str) or not _SALT.fullmatch(salt):
        raise ValueError("the body lacks its version or its salt")
    return content, version


@lru_cache(maxsize=8)
def _plan_in(raw: bytes) -> Body:
    """A command reads the plans each time that it opens the ledger, and `run` does so for every start."""
    content, version = _read_content(raw)
    return _read_body(PlanFrozen, version, content)


def _read_body(model: type[Body], version: int, content: dict[str, Any]) -> Body:
    kind = model.kind
    try:
        body = model.model_validate(content)
    except ValidationError as error:
        problem = error.errors()[0]
        raise ValueError(f"the body is no {kind}: {'.'.join(map(str, problem['loc']))}: {problem['msg']}") from None
    if not versions.holds(version, body):
        raise ValueError(
            f"the body is no {kind} of version {version}: it uses what version {body.lowest_version()} added"
        )
    return body
