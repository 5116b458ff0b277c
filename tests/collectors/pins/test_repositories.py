import os
import subprocess

import pytest

from tests.collectors.pins.sites import in_ledger, pinned, sha256

TEXT = b"one\r\ntwo\r\nthree"


def git(folder, *arguments):
    settings = ["-c", "user.name=Test", "-c", "user.email=test@example.org"]
    environment = {"PATH": os.environ["PATH"], "GIT_CONFIG_NOSYSTEM": "1"}
    return subprocess.check_output(["git", *settings, *arguments], cwd=folder, env=environment, text=True).strip()


def commit(repository, files):
    for name, data in files.items():
        (repository / name).parent.mkdir(exist_ok=True)
        (repository / name).write_bytes(data)
    git(repository, "add", ".")
    git(repository, "commit", "-qm", "A change")
    return git(repository, "rev-parse", "HEAD")


@pytest.fixture
def repository(workspace):
    repository = workspace.folder / "suite"
    git(workspace.folder, "init", "-q", "-b", "main", "suite")
    commit(repository, {"src/bench.py": TEXT, "a@b *.txt": b"odd\n"})
    git(repository, "tag", "-a", "release/1", "-m", "An annotated tag")
    return repository


def test_a_tag_is_recorded_apart_from_its_commit_and_the_path_is_not_kept(workspace, repository):
    first = git(repository, "rev-parse", "HEAD")
    git(repository, "rm", "-qr", "src")
    commit(repository, {})
    outcome = pinned(workspace, f"{repository}/src/bench.py@release/1#L2-L3")
    pin = outcome["pin"]
    assert (pin["name"], pin["path"], pin["asked"], pin["revision"]) == ("suite", "src/bench.py", "release/1", first)
    assert (pin["sha256"], pin["size"], pin["lines"]) == (sha256(TEXT), len(TEXT), {"first": 2, "last": 3})
    assert workspace.run("cat", outcome["object"]).raw == TEXT
    assert not in_ledger(workspace, workspace.folder)


def test_the_same_file_spelled_otherwise_changes_nothing(workspace, repository):
    first, head = pinned(workspace, "suite/src/bench.py"), git(repository, "rev-parse", "HEAD")
    for text in ("./suite/src/bench.py", f"{repository}/src/bench.py", f"suite/src/bench.py@{head[:8]}"):
        again = pinned(workspace, text)
        assert (again["state"], again["event"]) == ("unchanged", first["event"])


def test_a_branch_drifts_and_a_commit_does_not_even_in_a_moved_clone(workspace, repository):
    head = git(repository, "rev-parse", "HEAD")
    workspace.run("pin", "suite/src/bench.py@main", f"suite/src/bench.py@{head}#L1")
    later = commit(repository, {"src/bench.py": b"other\n"})
    assert later in pinned(workspace, "--check", "suite/src/bench.py@main", code=1)["reason"]
    (workspace.folder / "moved").mkdir()
    repository.rename(workspace.folder / "moved/suite")
    assert pinned(workspace, "--check", f"moved/suite/src/bench.py@{head}#L1")["state"] == "holds"
    assert "give it again" in workspace.run("pin", "--check", code=3).out


def test_the_committed_bytes_are_pinned_whatever_the_working_copy_or_a_replacement_says(
    workspace, repository, monkeypatch
):
    (repository / "a@b *.txt").write_bytes(b"edited\n")
    blobs = git(repository, "rev-parse", "HEAD:a@b *.txt", "HEAD:src/bench.py").split()
    git(repository, "replace", *blobs)
    monkeypatch.setenv("GIT_DIR", str(workspace.folder / "another"))
    outcome = pinned(workspace, "suite/a@b *.txt")
    assert outcome["pin"]["sha256"] == sha256(b"odd\n")
    assert "working copy differs" in outcome["notes"][0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("suite/src/bench.py@nope", "no commit, branch or tag 'nope'"),
        ("suite/src/bench.py@--all", "no commit, branch or tag '--all'"),
        ("suite/src/bench.py@^main", "no commit, branch or tag"),
        ("suite/src/bench.py#L2-L4", "ends at line 3"),
        ("./suite/new.py", "has no file new.py"),
        ("suite/src@main", "a folder is pinned as it is now"),
        ("./nowhere/file", "no such file or folder"),
        ("evidence/ledger.json", "no repository"),
    ],
)
def test_one_bad_locator_refuses_all(workspace, repository, text, message):
    assert message in workspace.refused("pin", "suite/src/bench.py", text)
