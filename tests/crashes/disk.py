"""What a power cut may leave of a folder.

Only what POSIX promises is taken to last: a file's bytes once the file is synced, and a name's creation, change or
removal once its folder is. All else is kept, dropped or garbled, each piece regardless of the others. The folder is
read again after every call, so a change counts whichever library made it.
"""

import os
import shutil
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from io import FileIO

from tests.crashes.system import SYNCS, intercepted

_BLOCK_BYTES = 4096
_open = os.open


def image_of(root):
    """Each path's bytes, or None for a folder."""
    return dict(_entries(root, ""))


def _entries(folder, prefix):
    for entry in [*os.scandir(folder)]:
        yield prefix + entry.name, None if entry.is_dir() else _bytes_of(entry)
        if entry.is_dir():
            yield from _entries(entry, f"{prefix}{entry.name}/")


def _bytes_of(path):
    with FileIO(path) as file:
        return file.read()


def restore(root, image):
    for path in root.iterdir():
        shutil.rmtree(path)
    for name, data in sorted(image.items()):
        (root / name).mkdir() if data is None else (root / name).write_bytes(data)


@dataclass(frozen=True, eq=False)
class Moment:
    """`pieces` maps a file's inode to its bytes, and a folder's inode with a name to the inode that it leads to."""

    after: str
    pieces: dict
    synced: int | None = None


class Recording:
    def __init__(self, root):
        self._root, self._top = root, root.stat().st_ino
        self._held = set()
        self.moments = []
        self.names = {}
        """Where each inode was last seen."""

    @contextmanager
    def watching(self, handle=lambda call: call.make()):
        """All that is there at the start counts as synced."""

        def noting(call):
            result = handle(call)
            note(str(call), os.fstat(call.arguments[0]).st_ino if call.name in SYNCS else None)
            return result

        def note(after, synced=None):
            self.moments.append(Moment(after, dict(self._read(self._root, self._top, descriptors)), synced))

        with ExitStack() as descriptors:
            note("the start")
            with intercepted(noting):
                yield
            note("the end")

    def _read(self, folder, inode, descriptors):
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            child = entry.stat().st_ino
            if child not in self._held:  # open, so that its number is not given to another file
                self._held.add(child)
                descriptors.callback(os.close, _open(entry.path, os.O_RDONLY))
            self.names[child] = entry.path.removeprefix(f"{self._root}/")
            yield (inode, entry.name), child
            if entry.is_dir():
                yield from self._read(entry.path, child, descriptors)
            else:
                yield child, _bytes_of(entry)

    def exposures(self, without=()):
        """What is at stake at each moment, had the syncs of the moments `without` not been made."""
        versions = {piece: [value] for piece, value in self.moments[0].pieces.items()}
        for moment in self.moments:
            for piece in versions | moment.pieces:
                is_name = isinstance(piece, tuple)
                known = versions.get(piece, [None if is_name else b""])
                now = moment.pieces.get(piece, None if is_name else known[-1])
                if moment.synced == (piece[0] if is_name else piece) and moment not in without:
                    known = [now]
                versions[piece] = known if now == known[-1] else [*known, now]
            yield moment, Exposure(self._top, dict(versions))


@dataclass(frozen=True)
class Exposure:
    """For each piece, its synced value and then every value that it has had since."""

    top: int
    versions: dict

    def dropped(self):
        return self._image({})

    def images(self, random, mixtures):
        """The extremes, each unsynced piece as the one exception to them, and seeded mixtures."""
        unsynced = {piece: values for piece, values in self.versions.items() if len(values) > 1}
        kept = {piece: values[-1] for piece, values in unsynced.items()}
        garbled = {piece: _garbled(values, random) for piece, values in unsynced.items() if isinstance(piece, int)}
        yield "all dropped", self.dropped()
        yield "all kept", self._image(kept)
        yield "names kept, and bytes garbled", self._image(kept | garbled)
        for piece, values in unsynced.items():
            yield f"only {piece} dropped", self._image(kept | {piece: values[0]})
            yield f"only {piece} kept", self._image({piece: values[-1]})
        for number in range(mixtures):
            chosen = {piece: random.choice(values) for piece, values in unsynced.items()}
            spoiled = {piece: _garbled(unsynced[piece], random) for piece in garbled if random.random() < 0.5}
            yield f"mixture {number}", self._image(chosen | spoiled)

    def _image(self, chosen):
        pieces, folders = {piece: values[0] for piece, values in self.versions.items()} | chosen, {}
        for piece, child in pieces.items():
            if isinstance(piece, tuple) and child is not None:
                folders.setdefault(piece[0], {})[piece[1]] = child

        def under(inode, prefix):
            for name, child in folders.get(inode, {}).items():
                yield prefix + name, pieces.get(child)
                yield from under(child, f"{prefix}{name}/")

        return dict(under(self.top, ""))


def _garbled(values, random):
    """Noise or zeros in the bytes that were added, which may also stop short, or in a block that was overwritten."""
    synced, latest = values[0], values[-1]
    blocks = [slice(start, start + _BLOCK_BYTES) for start in range(0, len(synced), _BLOCK_BYTES)]
    spans = [
        range(len(latest))[block] for block in blocks if not latest[block].startswith(synced[: len(latest)][block])
    ]
    spans = [span for span in (*spans, range(len(synced), len(latest))) if span]
    if not spans:
        return latest
    span = random.choice(spans)
    first = random.choice(span)
    stop = random.randint(first + 1, span.stop)
    noise = random.choice([random.randbytes, bytes])(stop - first)
    return latest[:first] + noise + (b"" if first >= len(synced) and random.random() < 0.5 else latest[stop:])
