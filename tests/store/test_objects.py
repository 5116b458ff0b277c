import errno
import fcntl
import hashlib
import itertools
import os
import random
import sys
from unittest import mock

import pytest
from blake3 import blake3
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from store import objects
from store.objects import ObjectStore

BLOCK = 2**14


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(objects, "_BLOCK_BYTES", BLOCK)
    monkeypatch.setattr(objects, "_LARGE_BYTES", BLOCK)
    (tmp_path / "tmp").mkdir()
    return ObjectStore(tmp_path / "objects", tmp_path / "tmp")


def digests_of(data):
    return blake3(data).hexdigest(), hashlib.sha256(data).hexdigest(), len(data)


@settings(max_examples=40, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    blocks=st.integers(0, 11), rest=st.sampled_from([0, 1, 512, BLOCK - 1]), most=st.sampled_from([700, 4096, BLOCK])
)
@example(blocks=0, rest=0, most=BLOCK)
@example(blocks=0, rest=1, most=BLOCK)
def test_a_files_digests_are_those_of_all_that_was_copied(store, tmp_path, blocks, rest, most):
    """Also where the system takes less of a write than it was given."""
    data, write = random.Random(blocks).randbytes(blocks * BLOCK + rest), os.write
    (tmp_path / "given").write_bytes(data)
    with mock.patch.object(os, "write", lambda descriptor, part: write(descriptor, part[:most])):
        digests, staged = store.stage_file(tmp_path / "given")
    assert digests == digests_of(data) == store.stage([data])[0]
    assert staged.read_bytes() == data


def test_the_digests_are_the_copys_where_the_source_changes_meanwhile(store, tmp_path, monkeypatch):
    source, write = tmp_path / "given", os.write
    source.write_bytes(bytes(12 * BLOCK))

    def meddling(descriptor, part):
        with source.open("r+b") as stream:
            stream.write(os.urandom(12 * BLOCK))
        return write(descriptor, part)

    monkeypatch.setattr(os, "write", meddling)
    digests, staged = store.stage_file(source)
    assert digests == digests_of(staged.read_bytes()) != digests_of(source.read_bytes())


def test_a_file_system_that_writes_only_through_its_cache_takes_a_large_file(store, tmp_path, monkeypatch):
    (tmp_path / "given").write_bytes(data := os.urandom(3 * BLOCK))

    def refusing(descriptor, command, flags):
        if flags:
            raise OSError(errno.EINVAL, "not here")

    monkeypatch.setattr(fcntl, "fcntl", refusing if sys.platform == "linux" else fcntl.fcntl)
    assert store.stage_file(tmp_path / "given")[1].read_bytes() == data


@pytest.mark.parametrize("failing", [1, 5, 10])
def test_a_write_that_fails_beside_the_hashing_is_reported(store, tmp_path, monkeypatch, failing):
    (tmp_path / "given").write_bytes(bytes(10 * BLOCK))
    write, calls = os.write, itertools.count(1)

    def failing_once(descriptor, part):
        if next(calls) == failing:
            raise OSError(errno.EIO, "lost")
        return write(descriptor, part)

    monkeypatch.setattr(os, "write", failing_once)
    with pytest.raises(OSError, match="lost"):
        store.stage_file(tmp_path / "given")
    assert list((tmp_path / "tmp").iterdir()) == []


def test_a_sync_that_fails_is_reported_and_not_tried_again(store, tmp_path, monkeypatch):
    (tmp_path / "given").write_bytes(bytes(10 * BLOCK))
    tries = []

    def failing_once(descriptor):
        tries.append(descriptor)
        if len(tries) == 1:
            raise OSError(errno.EIO, "lost")

    monkeypatch.setattr(os, "fsync", failing_once)
    with pytest.raises(OSError, match="lost"):
        store.stage_file(tmp_path / "given")
    assert (len(tries), list((tmp_path / "tmp").iterdir())) == (1, [])
