import json
from contextlib import nullcontext
from hashlib import sha256

import pytest
from blake3 import blake3

from ledger import limits, strict_json
from ledger.disk.segment import SegmentRange, skim
from ledger.events import event
from tests.support.workspace import good_log

SALT = '"salt":"' + "ab" * 16 + '"'
CANDIDATE = "c" * 64


def line(body, kind="x.note", subjects=(), spell=lambda header: header):
    raw = body if isinstance(body, bytes) else body.encode()
    header = {
        "body": sha256(raw).hexdigest(),
        "index": 3,
        "kind": kind,
        "log": "log-one",
        "subjects": list(subjects),
        "time": "2026-01-02T03:04:05.678Z",
    }
    return spell(json.dumps(header, separators=(",", ":"))).encode() + b"\t" + raw + b"\n"


def test_the_bytes_on_disk_are_the_documented_format(workspace):
    workspace.plan()
    workspace.collect(log=good_log())
    marker = json.loads((workspace.ledger / "ledger.json").read_bytes())
    ids = [each["id"] for each in workspace.events()]
    bodies = []
    for index, stored in enumerate(workspace.segment.read_bytes().split(b"\n")[:-1]):
        raw_header, raw_body = stored.split(b"\t")
        header, body = json.loads(raw_header), json.loads(raw_body)
        assert list(header) == ["body", "index", "kind", "log", "subjects", "time"]
        assert raw_header == json.dumps(header, separators=(",", ":"), sort_keys=True).encode()
        assert (header["body"], header["index"]) == (sha256(raw_body).hexdigest(), index)
        assert ids[index] == sha256(b"\0" + raw_header).hexdigest()
        assert body["v"] == 1
        assert len(bytes.fromhex(body["salt"])) == 16
        bodies.append(body)
    assert marker == {"format": 1, "id": bodies[0]["id"]}
    assert bodies[0]["owner"] == workspace.owner
    assert len({body["salt"] for body in bodies}) == len(bodies)
    data = good_log().encode()
    assert bodies[3]["file"]["object"] == {
        "blake3": blake3(data).hexdigest(),
        "sha256": sha256(data).hexdigest(),
        "size": len(data),
    }
    assert workspace.object_path(blake3(data).hexdigest()).read_bytes() == data


@pytest.mark.parametrize(
    "spell",
    [
        lambda header: header.replace(":", ": ", 1),
        lambda header: header.replace('"index":3', '"index":03'),
        lambda header: header.replace('"index":3', '"index":3.0'),
        lambda header: header.replace("x.note", "x\\u002enote"),
        lambda header: header.replace('"time"', '"note":"free text","time"'),
        lambda header: json.dumps(dict(reversed(json.loads(header).items())), separators=(",", ":")),
    ],
)
def test_a_header_has_one_spelling(spell):
    body = f'{{"v":1,{SALT}}}'
    assert event.decode(line(body)).number == 3
    with pytest.raises(ValueError, match="header is malformed"):
        event.decode(line(body, spell=spell))


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        (f'{{"v":1,{SALT},"a":NaN}}', "finite"),
        (f'{{"v":1,{SALT},"a":1e999}}', "finite"),
        (f'{{"v":1,{SALT},"a":1,"a":2}}', "repeated"),
        ('{"v":1,"salt":"abcd"}', "salt"),
        (f'{{"v":true,{SALT}}}', "version"),
        ("[]", "not a JSON object"),
        (f'{{"v":1,{SALT},"a":"{"x" * limits.BODY_BYTES}"}}', "size limit"),
        (b'{"a":"\xff"}', "decode"),
        ("[" * 100_000, "nested"),
        (f'{{"v":1,{SALT},"data":{"[" * 101}{"]" * 101}}}', "nested"),
    ],
    ids=range(10),
)
def test_a_body_that_readers_could_disagree_on_is_refused(body, complaint):
    with pytest.raises(ValueError, match=complaint):
        event.decode(line(body))


def test_subjects_must_agree_with_the_body():
    body = f'{{"v":1,{SALT},"candidate":"{CANDIDATE}","run":"{"d" * 64}","reason":"why"}}'
    assert event.decode(line(body, "run.retracted", [CANDIDATE])).body.reason == "why"
    for subjects in ([], ["e" * 64], [CANDIDATE, CANDIDATE]):
        with pytest.raises(ValueError, match="subjects"):
            event.decode(line(body, "run.retracted", subjects))


def test_a_known_kind_with_a_body_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"no run\.retracted: candidate"):
        event.decode(line(f'{{"v":1,{SALT}}}', "run.retracted"))


@pytest.mark.parametrize(
    "data",
    ['{"a":1,"a":2}', "[NaN]", "[1e999]", '{},"v":2', "{} ", "[" * 101 + "]" * 101, '"\\x"', "", "{}"],
    ids=range(9),
)
def test_the_quick_pass_settles_no_line_that_the_decoder_refuses(tmp_path, data):
    (tmp_path / "events").write_bytes(line(f'{{"v":1,{SALT},"data":{data}}}'))
    assert skim(SegmentRange(tmp_path / "events", "log-one", 3, 1, 0)).unsettled == ([] if data == "{}" else [3])


@pytest.mark.parametrize(("digits", "is_taken"), [(308, True), (310, False)])
def test_an_integer_beyond_a_double_is_refused_however_short_the_body(digits, is_taken):
    number = "9" * digits
    assert strict_json.is_one_value(number.encode()) is is_taken
    with nullcontext() if is_taken else pytest.raises(ValueError, match="beyond the range"):
        event.decode(line(f'{{"v":1,{SALT},"data":{number}}}'))
