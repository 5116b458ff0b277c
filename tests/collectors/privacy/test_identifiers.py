import io

from hypothesis import given, settings
from hypothesis import strategies as st

from collectors.privacy.identifiers import identifiers
from tests.support.cues import by_cues, without_cues

UUID = "8f1c2d3e-1111-2222-3333-44445555abcd"
IDENTIFIERS = [
    *("http://gpu-7", "ssh://me@gpu-7", "host=gpu-7", "'HostName': 'gpu-7'", "node_name\n:\ngpu-7", "node\x1c=gpu-7"),
    *("ho\u017ft\u00a0=gpu-7", "é.b.internal", "a-1.local", "a.lan", "a.corp", "a.localdomain"),
    *("10.0.12.255", "\u0661.\u0662.\u0663.\u0664", "A:b:c:d:1:2:3:FFFF", "fe80::1", "1:2:3:4:5:6::7"),
    *("/home/me", "/Users/me", "/root/x", "C:\\Users\\me", "d:\\\\Users\\\\me", f"GPU-{UUID}", f"MIG-{UUID}"),
]
BETWEEN = [
    " ",
    " ",
    " ",
    "\n",
    ".",
    ":",
    "/",
    "@",
    "-",
    "?",
    "(",
    '"',
    "1",
    "a",
    "é",
    "127.0.0.1",
    "09:00:01",
    "a." * 9,
]


def listed(text):
    return identifiers([io.BytesIO(text.encode())])


def test_every_kind_of_identifier_has_a_cue():
    for text in IDENTIFIERS:
        expected = listed(text + "\n")
        with by_cues():
            assert listed(text + "\n") == expected
        assert any(expected.values()), text


@settings(derandomize=True, deadline=None, database=None, max_examples=300)
@given(st.lists(st.sampled_from(IDENTIFIERS) | st.sampled_from(BETWEEN), max_size=12), st.integers(0, 130))
def test_the_cues_lead_to_the_identifiers_that_a_search_of_everything_finds(parts, indent):
    text = " " * indent + "".join(parts)
    with without_cues():
        expected = listed(text)
    with by_cues():
        assert listed(text) == expected


def test_a_long_text_that_is_all_cues_is_searched_to_its_end():
    assert listed("://" * 2**18 + " /home/me\n")["home paths"] == ["/home/me"]


def test_only_the_first_thousand_of_a_kind_are_listed():
    addresses = [f"10.0.{number // 250}.{number % 250}" for number in range(1100)]
    with by_cues():
        found = listed("".join(f"{each} {each} 127.0.0.1\n" for each in addresses) + "host=last")
    assert (found["addresses"], found["host names"]) == (sorted(addresses[:1000]), ["last"])
