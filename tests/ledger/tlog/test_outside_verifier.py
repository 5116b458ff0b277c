import base64
import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from ledger.tlog import merkle
from tests.support.shared_data import FIXTURES
from tests.support.workspace import good_log

GOPATH = Path("/usr/share/gocode")


@pytest.fixture
def build(tmp_path, tmp_path_factory):
    """Compiles a Go file of this folder."""
    if not shutil.which("go") or not (GOPATH / "src/golang.org/x/mod/sumdb").is_dir():
        pytest.skip("needs Debian's golang-go and golang-golang-x-mod-dev")
    cache = tmp_path_factory.getbasetemp() / "go-cache"
    environment = {**os.environ, "GO111MODULE": "off", "GOPATH": str(GOPATH), "GOCACHE": str(cache)}

    def compiled(name):
        program = tmp_path / "program"
        subprocess.run(["go", "build", "-o", program, Path(__file__).with_name(name)], env=environment, check=True)
        return program

    return compiled


@pytest.mark.service
def test_go_still_gives_the_committed_vectors(build):
    assert subprocess.check_output([build("make_vectors.go")]) == (FIXTURES / "tlog-vectors.jsonl").read_bytes()


@pytest.mark.service
def test_go_accepts_our_checkpoints_and_proofs(workspace, build):
    program = build("outside_verifier.go")
    workspace.plan()
    checkpoints = []
    for start in range(5):
        checkpoints.append((workspace.log_folder / "checkpoint").read_text(encoding="utf-8"))
        workspace.collect(log=good_log(start))
    headers = [line.partition(b"\t")[0] for line in workspace.segment.read_bytes().split(b"\n")[:-1]]
    leaves = [merkle.leaf_hash(header) for header in headers]

    def encoded(proof):
        return [base64.b64encode(node).decode() for node in proof]

    request = {
        "Key": workspace.owner,
        "Checkpoint": (workspace.log_folder / "checkpoint").read_text(encoding="utf-8"),
        "Headers": [header.decode() for header in headers],
        "Inclusion": [encoded(merkle.prove_inclusion(leaves, index)) for index in range(len(leaves))],
        "Earlier": checkpoints,
        "Consistency": [encoded(merkle.prove_consistency(leaves, int(note.split("\n")[1]))) for note in checkpoints],
    }

    def ask(**changes):
        return subprocess.run(
            [program], input=json.dumps(request | changes), capture_output=True, text=True, check=False
        )

    assert ask().stdout.split() == ["17", "17", "5"], ask().stderr
    assert ask(Headers=[request["Headers"][0] + " "]).returncode == 1
    assert ask(Consistency=request["Consistency"][::-1]).returncode == 1
    assert ask(Checkpoint=request["Checkpoint"].replace("\n17\n", "\n16\n")).returncode == 1
