"""`make demo`, and the recorded campaign that it shows."""

import re
import subprocess

from tests.support.pages import on_path
from tests.support.shared_data import FIXTURES, REPOSITORY
from tests.support.workspace import files_under


def test_the_demo_shows_a_choice_and_leaves_the_recording_as_it_was(tmp_path, monkeypatch):
    on_path(tmp_path, monkeypatch)
    before = files_under(FIXTURES / "tuning")
    demo = ["sh", REPOSITORY / "examples/demo.sh", "a folder"]
    printed = subprocess.check_output(demo, cwd=tmp_path, encoding="utf-8")
    assert re.findall(r"^  (\S+) +(qualified|incomplete|rejected) ", printed, re.MULTILINE) == [
        ("seqs-16-float32", "qualified"),
        ("current", "qualified"),
        ("seqs-8-float32", "incomplete"),
        ("seqs-16-bfloat16", "rejected"),
        ("seqs-8-bfloat16", "rejected"),
    ]
    assert "best; PROMOTED" in printed
    assert re.search(r"output_tokens_per_s .* 1\.647 to 3\.332", printed)
    assert re.search(r"same_outputs +failed .* 0\.0179", printed)
    assert len(printed.splitlines()) <= 100
    assert "seqs-16-float32" in (tmp_path / "a folder/report.html").read_text(encoding="utf-8")
    assert files_under(FIXTURES / "tuning") == before


def test_the_plan_beside_the_recording_is_the_one_that_it_holds():
    assert (FIXTURES / "tuning.toml").read_bytes() in files_under(FIXTURES / "tuning/objects").values()
