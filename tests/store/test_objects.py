import errno
import hashlib
import os
import random

import pytest
from blake3 import blake3

from store import objects
from store.objects import ObjectStore

MIB = 2**20


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(objects, "_AHEAD_BYTES", 9 * MIB)
    return ObjectStore(tmp_path / "objects", tmp_path / "tmp")


@pytest.mark.parametrize("size", [0, 1, 8 * MIB, 9 * MIB, 18 * MIB + 1])
def test_a_files_digests_are_those_of_all_that_was_copied(store, tmp_path, size):
    data = random.Random(size).randbytes(size)
    (tmp_path / "given").write_bytes(data)
    digests, staged = store.stage_file(tmp_path / "given")
    assert digests == (blake3(data).hexdigest(), hashlib.sha256(data).hexdigest(), size)
    assert staged.read_bytes() == data


def test_a_sync_that_fails_beside_the_hashing_is_reported_and_not_tried_again(store, tmp_path, monkeypatch):
    (tmp_path / "given").write_bytes(bytes(10 * MIB))
    (tmp_path / "tmp").mkdir()
    tries = []

    def failing_once(descriptor):
        tries.append(descriptor)
        if len(tries) == 1:
            raise OSError(errno.EIO, "lost")

    monkeypatch.setattr(os, "fsync", failing_once)
    with pytest.raises(OSError, match="lost"):
        store.stage_file(tmp_path / "given")
    assert (len(tries), list((tmp_path / "tmp").iterdir())) == (1, [])
