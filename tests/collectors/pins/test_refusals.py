"""What `pin` and `fit` say when the hub, a registry or something in between does not give what was asked."""

import json
import socket
from types import SimpleNamespace

import httpx
import pytest

from collectors.forecasts.model_config import ModelConfig
from collectors.pins.errors import Unreachable
from collectors.pins.origins import fetching, rate_limits
from collectors.pins.origins.timeouts import BRIEF, USUAL
from tests.collectors.pins.sites import CONFIG, FILES, FIRST, MODEL, SECOND, cache_snapshot, pinned, publish

TOKEN = "not-a-real-one"
NOON = "Tue, 01 Sep 2026 12:00:00 GMT"


@pytest.fixture
def waits(monkeypatch):
    waited = []
    monkeypatch.setattr(fetching, "time", SimpleNamespace(monotonic=lambda: 0, sleep=waited.append))
    return waited


@pytest.fixture(params=["pin", "pin a file", "fit"])
def told(request, workspace, hub):
    """What each caller of the hub says when that is the answer for config.json."""

    def ask(page):
        for revision in ("main", FIRST):
            hub.pages[f"/{MODEL}/resolve/{revision}/config.json"] = page
        if request.param == "fit":
            return workspace.refused("fit", "--config", MODEL, "--context", "512", "--kv-gib", "1")
        locator = MODEL if request.param == "pin" else f"https://huggingface.co/{MODEL}/blob/main/config.json"
        return pinned(workspace, locator, code=3)["reason"]

    return ask


def gated(status, message=""):
    return status, {"X-Error-Code": "GatedRepo", "X-Error-Message": message}, b""


@pytest.mark.parametrize(
    ("token", "page", "words"),
    [
        (None, gated(401), "is gated, and no token was sent"),
        (None, (401, {}, b""), "set HF_TOKEN"),
        (TOKEN, gated(401), "does not accept the token from HF_TOKEN"),
        (TOKEN, (401, {"X-Error-Message": f"Invalid credentials {TOKEN}"}, b""), "does not accept the token"),
        (TOKEN, gated(403, "you are not in the authorized list"), "access was not granted"),
        (TOKEN, gated(403, "Your request is awaiting a review from the repo authors."), "not granted yet"),
        (TOKEN, (403, {"X-Error-Message": "enable it in your fine-grained token settings"}, b""), "in its settings"),
        (TOKEN, (403, {"X-Error-Message": "Access to this resource is disabled."}, b""), "has disabled"),
        (TOKEN, (403, {}, b""), "has not granted access"),
        ("caf\N{LATIN SMALL LETTER E WITH ACUTE}", b"{}", "copy it again"),
    ],
)
def test_no_token_a_bad_token_and_access_not_granted_are_told_apart(told, monkeypatch, token, page, words):
    monkeypatch.setenv("HF_TOKEN", token or "")
    said = told(page)
    assert words in said and TOKEN not in said
    assert ("set HF_TOKEN" in said) == (token is None)


def test_a_saved_token_and_a_withheld_one_are_named(told, tmp_path, monkeypatch):
    (tmp_path / "token").write_text(TOKEN)
    assert "the token from `hf auth login`" in told(gated(403))
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    assert "unset HF_HUB_DISABLE_IMPLICIT_TOKEN" in told(gated(401))


def test_a_token_that_cannot_be_read_is_no_fault_of_ours(told, tmp_path):
    (tmp_path / "token").write_bytes(b"\xff\xfe")
    assert "cannot get the token" in told(b"{}")


def test_a_refusal_by_the_host_that_the_hub_sends_us_to_is_not_blamed_on_the_token(told, elsewhere, monkeypatch):
    monkeypatch.setenv("HF_TOKEN", TOKEN)
    elsewhere.otherwise = (403, {}, b"")
    said = told((302, {"Location": f"{elsewhere.url}/blob?signature=hunter2"}, b""))
    assert "127.0.0.2 refuses access" in said and "token" not in said and "hunter2" not in said
    assert elsewhere.credentials == set()


@pytest.mark.parametrize(
    ("page", "words"),
    [
        ((200, {"Content-Length": 999}, b'{"half'), "was cut off"),
        ((200, {"Content-Length": None, "Transfer-Encoding": "chunked"}, b"ff\r\n{"), "was cut off"),
        ((200, {"Content-Encoding": "gzip"}, b"not gzip"), "DecodingError"),
        ((200, {"Content-Type": "text/html"}, b"<html>Log in</html>"), "proxy's login page"),
        ((511, {}, b""), "proxy's login page"),
        ((502, {}, b""), "a fault of its own (HTTP 502): try again later"),
        ((302, {"Location": "config.json"}, b""), "redirects more than"),
        ((429, {"RateLimit": '"resolvers";r=0;t=55'}, b""), "is reached (HTTP 429): try again in 55 s"),
    ],
)
def test_a_download_that_fails_is_named_for_what_it_is(told, page, words):
    assert words in told(page)


def test_a_mirror_that_calls_every_file_a_web_page_is_still_read(workspace, hub):
    hub.pages[f"/{MODEL}/resolve/{FIRST}/config.json"] = (200, {"Content-Type": "text/html"}, FILES["config.json"])
    assert pinned(workspace, MODEL)["state"] == "pinned"


def test_a_hub_that_falls_silent_is_given_up(told, monkeypatch):
    monkeypatch.setitem(vars(USUAL), "attempts", 1)
    with socket.create_server(("127.0.0.1", 0)) as silent:

        def onward(request):
            monkeypatch.setitem(vars(USUAL), "silence_s", 0.05)
            return 302, {"Location": f"http://127.0.0.1:{silent.getsockname()[1]}/"}, b""

        assert "stopped answering" in told(onward)


@pytest.mark.parametrize("proxy", ["socks4://127.0.0.1:1", "ftp://127.0.0.1:1"])
def test_a_proxy_that_cannot_be_used_is_named(workspace, site, monkeypatch, proxy):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("https_proxy", "all_proxy"):
        monkeypatch.setenv(name, proxy)
    assert "HTTPS_PROXY" in pinned(workspace, f"https://{site.host}/", code=3)["reason"]
    assert pinned(workspace, MODEL)["state"] == "pinned"


def test_a_bad_endpoint_is_not_taken_for_drift(workspace, monkeypatch):
    workspace.run("pin", MODEL)
    monkeypatch.setenv("HF_ENDPOINT", "nonsense")
    assert "HF_ENDPOINT cannot be used" in pinned(workspace, "--check", code=3)["reason"]


@pytest.mark.parametrize(
    ("status", "headers", "seconds"),
    [
        (429, {"Retry-After": "7"}, 7),
        (429, {"RateLimit": '"api";r=0;t=4'}, 4),
        (503, {"Retry-After": "2"}, 2),
        (429, {}, 0),
    ],
)
def test_a_short_wait_is_honoured(workspace, hub, waits, status, headers, seconds):
    path = f"/api/models/{MODEL}/revision/main"
    answers = iter([(status, headers, b""), hub.pages[path]])
    hub.pages[path] = lambda _: next(answers)
    assert (pinned(workspace, MODEL)["state"], waits) == ("pinned", [seconds])


@pytest.mark.parametrize(("asked", "waited", "when"), [("21600", [], "in 6 hours"), ("10", [10, 10], "in 10 s")])
@pytest.mark.parametrize("at_token_service", [False, True])
def test_a_registrys_rate_limit_is_waited_for_within_bounds(
    workspace, site, waits, asked, waited, when, at_token_service
):
    site.otherwise = site.pages["/token"] = (429, {"Retry-After": asked}, b"")
    if at_token_service:
        site.otherwise = (401, {"WWW-Authenticate": f'Bearer realm="{site.url}/token"'}, b"")
    reason = pinned(workspace, f"{site.host}/acme/busy:v1", code=3)["reason"]
    assert (reason, waits) == (f"the rate limit of 127.0.0.1 is reached (HTTP 429): try again {when}", waited)


def test_a_run_waits_for_no_rate_limit(site, waits):
    site.otherwise = (429, {"Retry-After": "1"}, b"")
    with pytest.raises(Unreachable, match="try again in 1 s"):
        fetching.get(httpx.URL(site.url), BRIEF)
    assert waits == []


def test_githubs_spent_allowance_is_a_rate_limit(workspace, hub):
    hub.otherwise = (403, {"X-RateLimit-Remaining": 0, "X-RateLimit-Reset": 9_999_999_999}, b"")
    assert "rate limit" in pinned(workspace, "https://github.com/o/r/blob/main/a.py", code=3)["reason"]


@pytest.mark.parametrize(
    ("headers", "when"),
    [
        ({"retry-after": "Tue, 01 Sep 2026 12:10:00 GMT", "date": NOON}, "in 10 minutes"),
        ({"retry-after": "Tue Sep  1 12:00:30 2026", "date": NOON}, "in 30 s"),
        ({"x-ratelimit-remaining": "0", "x-ratelimit-reset": "1788264090", "date": NOON}, "in 90 s"),
        ({"retry-after": "Tue, 01 Sep 2026 11:00:00 GMT", "date": NOON}, "later"),
        ({"ratelimit": '"api";r=400;t=55'}, "later"),
        *(({"retry-after": odd}, "later") for odd in ("-5", "nan", "inf", "soon", "9" * 5000, "1 Jan 99999 00:00 GMT")),
    ],
)
def test_the_forms_in_which_a_wait_is_stated(headers, when):
    assert rate_limits.when(rate_limits.asked_wait_s(headers)) == when


def test_fit_takes_the_hubs_config_and_leaves_the_cache_as_it_was(hub, tmp_path):
    cache_snapshot(tmp_path / "cache", FIRST)
    before = sorted((tmp_path / "cache").rglob("*"))
    publish(hub, SECOND, {"config.json": b'{"newer": true}'})
    assert ModelConfig.from_hub(MODEL, None).values == {"newer": True}
    assert sorted((tmp_path / "cache").rglob("*")) == before
    hub.asked.clear()
    assert (ModelConfig.from_hub(MODEL, FIRST).values, hub.asked) == (CONFIG, [])


@pytest.mark.parametrize("page", [(200, {"Content-Length": 999}, b"{"), (429, {}, b""), gated(401), b"<html>"])
def test_fit_falls_back_on_the_cache(hub, tmp_path, page):
    cache_snapshot(tmp_path / "cache", FIRST)
    hub.pages[f"/{MODEL}/resolve/main/config.json"] = page
    assert ModelConfig.from_hub(MODEL, None).content == FILES["config.json"]


def test_fit_masks_what_it_fetches_and_escapes_a_revision(hub):
    secret, paths = "hf_" + "Zq7" * 12, []
    hub.otherwise = lambda request: paths.append(request.path) or json.dumps({"token": secret}).encode()
    config = ModelConfig.from_hub(MODEL, "refs/pr/1")
    assert secret.encode() not in config.content and config.masked_lines == [1]
    assert paths == [f"/{MODEL}/resolve/refs%2Fpr%2F1/{name}" for name in ("config.json", "hf_quant_config.json")]


def test_a_mirror_without_tls_serves_fit_and_no_pin(workspace, monkeypatch):
    monkeypatch.setattr(fetching, "is_loopback", lambda url: False)
    monkeypatch.setenv("no_proxy", "*")
    assert ModelConfig.from_hub(MODEL, None).values == CONFIG
    assert "use https" in pinned(workspace, MODEL, code=3)["reason"]
