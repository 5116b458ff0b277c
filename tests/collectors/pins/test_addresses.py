import base64
import socket

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st

from collectors.pins.errors import Unreachable
from collectors.pins.locators import check_locator
from collectors.pins.origins import fetching
from collectors.pins.origins.timeouts import BRIEF, Timeouts
from ledger.errors import InputError
from ledger.events.bodies.pins import Lines
from ledger.events.locator import Locator
from tests.collectors.pins.sites import FIRST, SECOND, in_ledger, pinned, sha256

DIGEST = "sha256:" + "c" * 64
FILE = Locator("git", "github.com/o/r", "main", "a b/c.py", Lines(first=10, last=20))


@pytest.mark.parametrize(
    ("text", "locator"),
    [
        ("https://github.com/o/r/blob/main/a%20b/c.py?plain=1#L10-L20", FILE),
        ("www.github.com/o/r/raw/main/a%20b/c.py#L20C3-L10C1", FILE),
        ("https://raw.githubusercontent.com/o/r/refs/heads/main/a%20b/c.py?token=abc#L10-20", FILE),
        ("hf://o/m@refs/pr/1", Locator("hub", "o/m", "refs/pr/1")),
        ("https://huggingface.co/o/m/tree/refs%2Fpr%2F1", Locator("hub", "o/m", "refs/pr/1")),
        ("hf.co/o/m/", Locator("hub", "o/m", "main")),
        ("o/m-0.5B@v1", Locator("hub", "o/m-0.5B", "v1")),
        ("https://huggingface.co/o/m/blob/v1/LICENSE", Locator("git", "huggingface.co/o/m", "v1", "LICENSE")),
        ("https://huggingface.co/blog/post", Locator("web", "https://huggingface.co/blog/post")),
        ("vllm/vllm-openai:v1", Locator("image", "docker.io/vllm/vllm-openai", "v1")),
        ("docker://ubuntu", Locator("image", "docker.io/library/ubuntu", "latest")),
        (f"oci://ghcr.io/o/i:v1@{DIGEST}", Locator("image", "ghcr.io/o/i", DIGEST)),
        (f"o/i@{DIGEST}", Locator("image", "docker.io/o/i", DIGEST)),
        ("localhost:5000/i:1", Locator("image", "localhost:5000/i", "1")),
        ("HTTPS://u:p@Example.org?v=1&key=abc#top", Locator("web", "https://example.org/?v=1&key=[masked]")),
    ],
)
def test_the_forms_that_people_type(text, locator):
    check_locator(text)
    assert Locator.remote(text) == locator


@pytest.mark.parametrize(
    "text",
    [
        *("", "a\nb", "x" * 5000, "ftp://example.org/a", "git@example.org:o/r", "hf://a/b/c", "oci://UPPER/Case"),
        *("http://example.org/a", "https://", "https://example.org:port/", "https://github.com/o/r/blob/main/../x"),
    ],
)
def test_what_could_name_no_source_is_refused(text):
    with pytest.raises(InputError):
        check_locator(text)


@given(st.lists(st.sampled_from(["https://", "hf://", "oci://", "#L", "%", "[", "xn--", *"a1./@:?-é "])).map("".join))
def test_any_text_is_taken_or_refused_in_one_line(text):
    try:
        check_locator(text)
    except InputError as error:
        assert "\n" not in str(error)


def test_a_page_is_mutable_and_drifts_until_it_is_pinned_again(workspace, site):
    url, old = f"{site.url}/terms", (200, {"Content-Type": "text/html; charset=utf-8"}, b"old")
    site.pages["/terms"] = old
    pin = pinned(workspace, url)["pin"]
    assert (pin["mutability"], pin["media_type"], pin["sha256"]) == ("mutable", "text/html", sha256(b"old"))
    assert [pinned(workspace, url)["state"], pinned(workspace, "--check")["state"]] == ["unchanged", "holds"]
    for page in (b"new", old):
        site.pages["/terms"] = page
        assert pinned(workspace, "--check", code=1)["state"] == "drifted"
        assert [pinned(workspace, url)["state"], pinned(workspace, "--check", url)["state"]] == ["pinned", "holds"]
    del site.pages["/terms"]
    assert "gone" in pinned(workspace, "--check", code=1)["reason"]
    site.pages["/terms"] = (503, {}, b"")
    assert pinned(workspace, "--check", code=3)["state"] == "unreachable"
    assert "no pin to check" in workspace.refused("pin", "--check", f"{site.url}/other")


def test_credentials_are_used_at_their_own_host_and_never_kept(workspace, site, elsewhere):
    secret = "hf_" + "Zq7" * 12
    site.pages["/a"] = (302, {"Location": f"{elsewhere.url}/b"}, b"")
    elsewhere.pages["/b"] = data = f"HF_TOKEN={secret}\n".encode()
    url = f"http://reader:open-sesame@{site.host}/a?jwt=letmein"
    result = workspace.run("pin", url, "--json")
    assert site.asked == [("/a?jwt=letmein", "Basic " + base64.b64encode(b"reader:open-sesame").decode())]
    assert elsewhere.asked == [("/b", None)]
    assert result.json["pins"][0]["pin"]["sha256"] == sha256(data)
    for private in (secret, "open-sesame", "letmein"):
        assert not in_ledger(workspace, private) and private not in result.out
    assert "give the whole address again" in pinned(workspace, "--check", code=3)["reason"]
    assert pinned(workspace, "--check", url)["state"] == "holds"


def test_retries_and_redirects_are_bounded_and_the_other_locators_are_recorded(workspace, site):
    flaky = iter([(503, {}, b""), b"at last"])
    site.pages |= {"/flaky": lambda _: next(flaky), "/down": (503, {}, b""), "/loop": (302, {"Location": "/loop"}, b"")}
    outcomes = workspace.run("pin", *(site.url + path for path in site.pages), "--json", code=3).json["pins"]
    assert [each["state"] for each in outcomes] == ["pinned", "unreachable", "unreachable"]
    assert [[path for path, _ in site.asked].count(path) for path in site.pages] == [2, 3, 6]


@pytest.mark.parametrize("length", [11, None])
def test_a_page_past_the_limit_is_refused_whether_or_not_it_says_so(site, length):
    site.pages["/"] = (200, {"Content-Length": length}, b"x" * 11)
    with pytest.raises(InputError, match="larger than the limit"):
        fetching.get(httpx.URL(site.url), BRIEF, most_bytes=10)


def test_a_cut_off_page_and_a_silent_server_are_unreachable(workspace, site):
    site.pages["/"] = (200, {"Content-Length": 100}, b"half")
    assert pinned(workspace, site.url, code=3)["event"] is None
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(Unreachable, match="ReadTimeout"):
        fetching.get(httpx.URL(f"http://127.0.0.1:{silent.getsockname()[1]}"), Timeouts(1, 0.05, 1))


@pytest.mark.parametrize("target", ["http://example.org/", "https://127.0.0.1/", "file:///a"])
def test_an_outside_server_cannot_send_us_to_plain_http_or_to_this_machine(target):
    with pytest.raises(Unreachable):
        fetching.onward(httpx.URL("https://example.org/"), target)


def test_a_github_branch_with_a_slash_is_resolved_and_found_again(workspace, hub, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "not-a-real-one")
    hub.pages["/github/repos/o/r/commits/release"] = (422, {}, b"")
    hub.pages["/github/repos/o/r/commits/release/1"] = FIRST.encode()
    hub.pages[f"/raw/o/r/{FIRST}/src/a.py"] = hub.pages[f"/raw/o/r/{SECOND}/src/a.py"] = b"1\n2\n"
    blob = "https://github.com/o/r/blob/release/1/src/a.py#L1-L2"
    pin = pinned(workspace, blob)["pin"]
    assert (pin["asked"], pin["revision"], pin["path"]) == ("release/1", FIRST, "src/a.py")
    assert pin["locator"] == f"https://github.com/o/r/blob/{FIRST}/src/a.py#L1-L2"
    assert pinned(workspace, f"https://raw.githubusercontent.com/o/r/{FIRST}/src/a.py#L1-L2")["state"] == "unchanged"
    assert hub.credentials == {"Bearer not-a-real-one"} and not in_ledger(workspace, "not-a-real-one")
    hub.pages["/github/repos/o/r/commits/release/1"] = SECOND.encode()
    assert "the bytes are the same" in pinned(workspace, "--check", blob, code=1)["reason"]
    assert "GitHub has no 'nope'" in workspace.refused("pin", "https://github.com/o/r/blob/nope/a.py")
