import socket
from pathlib import Path

import pytest

from collectors.live.probes.cleaning import TAIL_CHARACTERS, clean_tail
from tests.collectors.live.probes.probing import target

TARGET = target("http://rack9:8000", api_key="k7-quiet-otter-29", plan_folder=Path("/srv/Our Plans"))


@pytest.mark.parametrize(
    ("text", "cleaned"),
    [
        ("sent k7-quiet-\x1b[1motter-29 twice", "sent [masked] twice"),
        ("HF_TOKEN=abc123 run", "HF_TOKEN=[masked] run"),
        ("GET https://me:pw@box.example/a?b=1 failed", "GET [url] failed"),
        ('File "/home/some one/job.py", line 3', 'File "[path]", line 3'),
        ("no ~/models/a, ../b or c/d.txt", "no [path], [path] or [path]"),
        ("cache=/data/7 PATH=/a:/b [/c/d]", "cache=[path] PATH=[path] [path]"),
        (r"at C:\Users\someone\job.py", "at [path]"),
        ("read /srv/Our Plans/cases.jsonl", "read [path]"),
        ("peer 10.2.0.14:8000 and 10.2.0.0/16.", "peer [address] and [address]/16."),
        ("peer fd00::1:2, [::1]:80 and fe80::1%eth0", "peer [address], [[address]]:80 and [address]"),
        ("nic 02:42:ac:11:00:02", "nic [address]"),
        ("on GPU-0a1b2c3d-1111-2222-3333-444455556666.", "on [uuid]."),
        ("lost node4.lab.example. Retrying", "lost [host]. Retrying"),
        ("lost Node4.LAB.example:443", "lost [host]:443"),
        ("someone@node4: denied", "[host]: denied"),
        ("Pool(host='node4', port=80)", "Pool(host='[host]', port=80)"),
        ("cannot resolve host: node4", "cannot resolve host: [host]"),
        ("no route to node4 port 22, nor node5:8000", "no route to [host] port 22, nor [host]"),
        ("RACK9 is down", "[host] is down"),
    ],
)
def test_what_is_removed(text, cleaned):
    assert clean_tail(text, TARGET) == cleaned


@pytest.mark.parametrize(
    "text",
    [
        "12:30:45 step 3/10 took 1.5 s in v0.32.0",
        "1/2 [00:02<00:02, 2.10s/it] at 40.5 tokens/s",
        "httpx.ConnectError: see job.py:31 and answer.json",
        "json.loads(text) threw std::runtime_error",
    ],
)
def test_what_is_kept(text):
    assert clean_tail(text, TARGET) == text


@pytest.mark.parametrize(
    ("name", "text", "cleaned"),
    [("bench3", "bench3_1 [bench3] up", "[host]_1 [[host]] up"), ("path", "path /a/b", "[host] [path]")],
)
def test_this_machines_name_is_removed_and_the_marks_are_not(name, text, cleaned, monkeypatch):
    monkeypatch.setattr(socket, "gethostname", lambda: f"{name}.lab.example")
    assert clean_tail(text, TARGET) == cleaned


def test_no_cut_leaves_part_of_a_credential():
    for after in range(TAIL_CHARACTERS - 20, TAIL_CHARACTERS):
        assert "29" not in clean_tail(f"{TARGET.api_key} {'x' * after}", TARGET)


@pytest.mark.parametrize("unit", ["a", "a.", "1.", "a-", "'/", '"', "a:", "1/", "host ", "a@", "a..", "/'\""])
def test_a_hostile_line_ends(unit):
    assert len(clean_tail(unit * (2**17 // len(unit)), TARGET)) <= TAIL_CHARACTERS
