import hashlib
import os

import pytest

from ledger.errors import InputError
from ledger.schemas import kingdom
from tests.ledger.schemas.kingdom.samples import PROFILE, edited
from tests.support.shared_data import SHARED, needs_shared
from tests.support.workspace import Workspace

KIMI, QWEN, UBUNTU = "kimi-k3-hf-9f62e4e9", "qwen3-0.6b-hf-c1899de2", "qwen3-0.6b-gh-ubuntu-abad124"
PUBLISHED = {
    f"{KIMI}/local-reference-profile": "4c7db259e57e23daf31fa694e11415d7b554a5db620f83ef751d499e432f7293",
    f"{KIMI}/release": "8bcd75586ee4446155caf8a25e49fff680d3918424e1b0ceaf313990c9f303ea",
    f"{KIMI}/hosted-documented-profile": "80b4d4d1a26855a37540c4fbcdf7fd804bf2bd67d68f21a92046fd2fa73700b6",
    f"{QWEN}/release": "46de80335e22b537777430fc0e8dd131a45950e55b4b022ddd8c120ff3b43fc4",
    f"{QWEN}/executed-cpu-profile": "b5020e7d2aad0b9a83f6e3aced8b397aa0ee550edb5db5ffe1fafee1a89b0894",
    f"{UBUNTU}/ubuntu-x64-profile": "0d1e5ba4c89a42897b1706f24654261954c1d6ee631aba3cafabdc5d8f15a7d3",
    f"{QWEN}/evaluation-attestation": "e828b8bf02b6ea1675c8ee388a032e916369a90ea1fa17d7e7662d64bebd5c68",
    f"{QWEN}/release-signature-attestation": "cdf6e65710d4c634ccd3ba490d3f1d997b6a7c40bbfef86acbac73a41da1371d",
    "schema": "36b428ac4a890a6960ca06683ec9b758aa709ac4a0da3428bbd4344969318f87",
}


@pytest.fixture
def no_ledger(tmp_path):
    return Workspace(tmp_path)


@needs_shared
@pytest.mark.parametrize("name", PUBLISHED)
def test_every_published_digest_comes_out(no_ledger, name):
    result = no_ledger.run("digest", SHARED / f"data/documents/kingdom/{name}.json")
    assert (result.out, result.err) == (f"sha256:{PUBLISHED[name]}\n", "")


def test_keys_are_in_code_point_order_and_a_line_feed_ends_it(no_ledger):
    form = '{"a":[2,1,"é\\n"],"\uffee":true,"😀":null}\n'.encode()
    saved = '{ "😀": null,\r\n "\uffee": true, "a": [2, 1, "\\u00e9\\n"] }'
    assert kingdom.canonical(kingdom.parse(saved.encode())) == form
    digest = no_ledger.run("digest", no_ledger.write(saved), "--json").json["digest"]
    assert digest == f"sha256:{hashlib.sha256(form).hexdigest()}"


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        pytest.param(b"{}" + b" " * 524_287, "524,288", id="large"),
        pytest.param(b'{"a":' * 100_000, "too deep", id="deep"),
        pytest.param(b'{"a": %s}' % (b"9" * 5000), "64 bits", id="long"),
        (b"\xef\xbb\xbf{}", "byte-order mark"),
        ("{}".encode("utf-16"), "UTF-8"),
        (b'{"a": "\xff"}', "UTF-8"),
        (b"[]", "JSON object"),
        (b"", "not JSON"),
        (b'{"a": {"b": 1, "b": 1}}', "'b' is repeated"),
        *((b'{"a": %s}' % number, "not an integer") for number in (b"1.0", b"1e3", b"NaN", b"-Infinity")),
        *((b'{"a": %d}' % number, "64 bits") for number in (2**63, -(2**63) - 1)),
    ],
)
def test_the_parse_is_strict(no_ledger, data, cause):
    with pytest.raises(InputError, match=cause):
        kingdom.parse(data)
    assert cause in no_ledger.refused("digest", no_ledger.write(data))


def test_what_is_just_within_the_limits_is_read():
    data = b'{"a": [%d, %d]}' % (2**63 - 1, -(2**63))
    assert kingdom.parse(data.ljust(524_288)) == {"a": [2**63 - 1, -(2**63)]}


def test_a_lone_surrogate_has_no_canonical_form(no_ledger):
    assert "no canonical form" in no_ledger.refused("digest", no_ledger.write(rb'{"a": "\ud800"}'))


def test_only_a_regular_file_is_a_record(no_ledger):
    (no_ledger.folder / "link").symlink_to(no_ledger.write({}))
    os.mkfifo(no_ledger.folder / "pipe")
    for name in ("link", "pipe", "."):
        assert "regular file" in no_ledger.refused("digest", name)
    assert "absent" in no_ledger.refused("digest", "absent")


def test_a_record_that_breaks_a_rule_has_a_digest_and_a_warning(no_ledger):
    record = edited(PROFILE, {"/resolved/dtype": "auto"})
    name = no_ledger.write(record)
    result = no_ledger.run("digest", name)
    assert result.out == f"{kingdom.digest(record)}\n"
    assert "not a valid profile: /resolved/dtype" in result.err
    assert no_ledger.run("digest", name, "--json").json["problems"][0]["pointer"] == "/resolved/dtype"
