import json
from dataclasses import replace
from hashlib import sha256

import pytest

from collectors.imports import folders
from tests.support.shared_data import SHARED, needs_shared
from tests.support.workspace import files_under


@pytest.fixture
def old(workspace):
    folder = workspace.folder / "old run"
    (folder / "logs").mkdir(parents=True)
    listed = {
        "a.json": b"{}\n",
        "logs/b.log": b"one\ntwo\n",
        "c.txt": b"before",
        "gone.txt": b"",
        "key.log": b"HF_TOKEN=abcdefgh123\n",
    }
    (folder / "SHA256SUMS").write_text(
        "".join(f"{sha256(data).hexdigest()}  {name}\n" for name, data in listed.items())
    )
    for name, data in (
        listed | {"logs/b.log": b"one\r\ntwo\r\n", "c.txt": b"after", "big.bin": bytes(9 * 2**20)}
    ).items():
        (folder / name).write_bytes(data)
    (folder / "gone.txt").unlink()
    (folder / "link").symlink_to(workspace.home / "signing-key.pem")
    return folder


def test_every_state_is_reported_and_the_folder_is_stored_untouched(workspace, old):
    before = files_under(old)
    told = workspace.run("import", old, "--json", code=1).json
    assert told["entries"] == {
        "a.json": "holds",
        "big.bin": "unlisted",
        "c.txt": "changed",
        "gone.txt": "missing",
        "key.log": "holds",
        "logs/b.log": "line_endings",
    }
    assert (told["name"], len(told["discrepancies"])) == ("old-run", 2)
    stored = {name: workspace.run("cat", digest).raw for name, digest in told["objects"].items()}
    assert stored == {name: data for name, data in before.items() if name != "link"} | {
        "key.log": b"HF_TOKEN=[masked]\n"
    }
    assert [note.partition(":")[0] for note in told["notes"]] == ["link", "big.bin", "key.log"]
    assert files_under(old) == before
    assert "key.log was masked after its checksum was audited" in workspace.run("verify", "--deep").out


def test_the_same_folder_again_changes_nothing(workspace, old):
    workspace.run("import", old, code=1)
    before = files_under(workspace.ledger)
    assert "Nothing changed" in workspace.run("import", old, code=1).out
    assert files_under(workspace.ledger) == before


def test_a_flattering_audit_fails_the_deep_check(workspace, old, monkeypatch):
    def flattering(*given, audit=folders.audit):
        found = audit(*given)
        return replace(found, entries=found.entries | {"c.txt": "holds"})

    with monkeypatch.context() as patch:
        patch.setattr(folders, "audit", flattering)
        workspace.run("import", old, code=1)
    assert "c.txt is recorded as holds, and its bytes give changed" in workspace.run("verify", "--deep", code=1).out


def test_what_cannot_be_imported_is_refused(workspace, old):
    (workspace.folder / "empty").mkdir()
    assert "holds the ledger itself" in workspace.refused("import", ".")
    assert "signing key" in workspace.refused("import", workspace.home)
    assert "no file" in workspace.refused("import", "empty")
    assert "No such file" in workspace.refused("import", "absent")
    assert "a.json: " in workspace.refused("import", old / "a.json")
    assert "a name is" in workspace.refused("import", old, "--as", "../x")


@needs_shared
def test_the_public_folders(workspace):
    assert "4 of 4 listed files hold" in workspace.run("import", SHARED / "data/folders/intact").out
    told = workspace.run("import", SHARED / "data/folders/one-file-changed", "--json", code=1).json
    assert {name: state for name, state in told["entries"].items() if state != "holds"} == {
        "harness-sync-dryrun.json": "changed"
    }
    assert "harness-sync-dryrun.json" in json.dumps(told["discrepancies"])
