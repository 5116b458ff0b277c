"""The quick pass over a file of events, which another process can make.

It settles only users' own events, in the form in which we write them, since those are the ones that come by the
million. Every other line is handed back for `event.decode` to accept or to name the fault in.
"""

import re
from collections.abc import Callable
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import NamedTuple

from ledger import limits, strict_json
from ledger.events.event import TIME, USER_KIND
from ledger.tlog.merkle import subtree_root

LINE_BYTES = limits.HEADER_BYTES + limits.BODY_BYTES + 2


class SegmentRange(NamedTuple):
    """`length` events of one segment, from the index `first`, which lies at `offset`."""

    path: Path
    origin: str
    first: int
    length: int
    offset: int


class SegmentHashes(NamedTuple):
    leaves: bytes
    """Their hashes, one after another."""
    kinds: list[bytes]
    """Empty for a line that is not settled."""
    offsets: list[int]
    """Where each line starts, and last where the stretch ends."""
    unsettled: list[int]
    root: bytes | None
    """Of a whole segment."""
    has_more: bool


@cache
def _users_line(origin: str) -> Callable[[bytes], re.Match[bytes] | None]:
    header = (
        rf'\{{"body":"([0-9a-f]{{64}})","index":([1-9][0-9]{{0,17}}),"kind":"({USER_KIND.pattern})",'
        rf'"log":"{re.escape(origin)}","subjects":\[\],"time":"{TIME}"\}}'
    )
    return re.compile(rf'({header})\t\{{"v":1,"salt":"[0-9a-f]{{32}}","data":'.encode()).match


def skim(stretch: SegmentRange) -> SegmentHashes:
    """Stops early at a line that is absent or has no end, which is then the last of the unsettled."""
    match, leaves, kinds, offsets, unsettled = _users_line(stretch.origin), [], [], [stretch.offset], []
    with stretch.path.open("rb", buffering=limits.MIB) as stream:
        end = stream.seek(stretch.offset)
        for index in range(stretch.first, stretch.first + stretch.length):
            line = stream.readline(LINE_BYTES)
            offsets.append(end := end + len(line))
            if found := match(line):
                header, digest, number, kind = found.groups()
                body = line[len(header) + 1 : -1]
                if (
                    line.endswith(b"}\n")
                    and int(number) == index
                    and len(body) <= limits.BODY_BYTES
                    and sha256(body).hexdigest().encode() == digest
                    and strict_json.is_one_value(line[found.end() : -2])
                ):
                    leaves.append(sha256(b"\0" + header).digest())
                    kinds.append(kind)
                    continue
            leaves.append(sha256(b"\0" + line.removesuffix(b"\n").partition(b"\t")[0]).digest())
            kinds.append(b"")
            unsettled.append(index)
            if not line.endswith(b"\n"):
                break
        has_more = bool(stream.read(1))
    root = subtree_root(leaves) if len(leaves) == limits.EVENTS_PER_SEGMENT else None
    return SegmentHashes(b"".join(leaves), kinds, offsets, unsettled, root, has_more)
