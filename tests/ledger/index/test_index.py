import random
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.workspace import failed_log, files_under, good_log


@pytest.fixture
def rejected(workspace):
    workspace.plan()
    workspace.collect(log=failed_log())
    workspace.collect(log=good_log(), score={"value": 12})
    workspace.expected = workspace.run("gates", "--json", code=1).json
    [workspace.index] = workspace.home.glob("index/*.sqlite")
    return workspace


def test_it_lies_outside_the_ledger_and_is_rebuilt_when_absent(rejected):
    assert not any(data.startswith(b"SQLite") for data in files_under(rejected.ledger).values())
    shutil.rmtree(rejected.home / "index")
    assert rejected.run("gates", "--json", code=1).json == rejected.expected


@pytest.mark.parametrize(
    "statement",
    [
        "delete from topics where number in (2, 3, 4)",
        "delete from events where number in (2, 3, 4)",
        "update events set offset = offset + 1 where number = 3",
        "update events set id = 'ab' where number = 3",
        "update segments set nodes = 'ab'",
        "delete from segments",
        "update topics set number = 0 where number = 3",
        "drop table topics",
        "alter table events drop column offset",
    ],
)
def test_changed_rows_cannot_hide_a_failure(rejected, statement):
    with closing(sqlite3.connect(rejected.index)) as connection, connection:
        connection.execute(statement)
    damaged = rejected.index.read_bytes()
    assert len(rejected.events()) == 9
    rejected.index.write_bytes(damaged)
    assert rejected.run("gates", "--json", code=1).json == rejected.expected


def test_garbled_bytes_change_no_answer(rejected):
    whole, generator = rejected.index.read_bytes(), random.Random(1)
    in_use = [at for at, byte in enumerate(whole) if byte]
    for _ in range(60):
        garbled = bytearray(whole)
        garbled[generator.choice(in_use)] ^= generator.randrange(1, 256)
        rejected.index.write_bytes(garbled[: generator.choice([len(whole), len(whole), 5000])])
        assert rejected.run("gates", "--json", code=1).json == rejected.expected


def test_it_follows_a_ledger_that_was_replaced_by_another_copy(workspace):
    workspace.plan()
    workspace.collect(log=good_log(), score={"value": 12})
    shutil.copytree(workspace.ledger, workspace.folder / "earlier")
    workspace.collect(log=failed_log())
    assert workspace.verdict() == "rejected"
    shutil.copytree(workspace.folder / "earlier", workspace.ledger, dirs_exist_ok=True)
    assert len(workspace.candidate()["runs"]) == 1


def test_a_log_changed_after_it_was_indexed_is_not_believed(rejected):
    rejected.segment.write_bytes(rejected.segment.read_bytes().replace(b'"value":"failed"', b'"value":"ready"'))
    for command in (["gates"], ["log"], ["explain", "a", "started"]):
        result = rejected.run(*command, code=1)
        assert (result.out, "does not verify" in result.err) == ("", True)


def test_a_home_that_cannot_be_written_does_not_stop_a_reader(rejected):
    home = rejected.folder / rejected.write("a file, where a folder should be") / "home"
    assert rejected.run("gates", "--json", code=1, home=home).json == rejected.expected


def test_a_candidates_events_are_found_across_segments(rejected):
    rejected.run("append", stdin='{"kind": "x.note", "body": {}}\n' * 4200)
    rejected.retract(rejected.expected["candidates"]["a"]["runs"][0]["id"][:8])
    assert rejected.verdict() == "qualified"
    assert len(rejected.run("log", "a").out.splitlines()) == 9
