"""The report in headless Chromium."""

import shutil

import pytest

from tests.projections.report.pages import Page
from tests.support.workspace import CANDIDATE, failed_log, good_log

pytestmark = pytest.mark.service

MARKUP = "</script><img src=x onerror=alert(1)><script>alert(2)</script>"
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium, which .ci/install-browser installs")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def tab(workspace, browser):
    others = "".join(f"[candidates.{name}]\n{CANDIDATE}settings.seed = {seed}\n" for seed, name in enumerate("bc"))
    workspace.plan(candidate=f"{CANDIDATE}{others}settings.label = '{MARKUP}'\n")
    log = failed_log().replace("ValueError: To serve", "ValueError: <img src=x onerror=alert(1)> To serve")
    workspace.collect(log=log)
    workspace.retract(workspace.collect(candidate="b", log=good_log()), MARKUP)
    address, tab = Page(workspace).path.as_uri(), browser.new_page()
    requests, complaints = [], []
    tab.on("request", lambda request: requests.append(request.url))
    for kind in ("dialog", "pageerror", "console"):
        tab.on(kind, lambda what: complaints.append(what))
    tab.goto(address)
    yield tab
    assert (requests, complaints) == ([address], [])
    tab.close()


def test_a_failed_gate_opens_its_log_line(workspace, tab):
    [told] = workspace.run("explain", "a", "engine.outcome", "--json").json["facts"]
    tab.click(".matrix a.failed")
    steps = tab.locator("dialog .over").all_text_contents()
    assert steps[:4] == ["Gate", "Fact", "Signed event", "Cited in the log"]
    assert told["event"] in tab.inner_text("dialog")
    line = tab.locator("dialog .cited").first
    assert line.is_visible()
    assert line.inner_text().startswith(f"▶ {told['citations'][0]['line']}")
    assert "ValueError: <img src=x onerror=alert(1)> To serve at least one request" in line.inner_text()


def test_markup_stays_text_in_every_chain(tab):
    assert MARKUP in tab.inner_text("#record")
    tab.select_option("#compare select >> nth=1", "c")
    assert MARKUP in tab.inner_text("#compare")
    opened = tab.evaluate("""() => Object.keys(chains).map((key) => {
        open(key);
        return [document.querySelectorAll("img, script").length, dialog.querySelectorAll("li").length > 0];
    })""")
    assert {tuple(each) for each in opened} == {(2, True)}


def test_the_keyboard_opens_a_chain_and_returns(tab):
    for _ in range(40):
        tab.keyboard.press("Tab")
        if tab.evaluate("document.activeElement.textContent") == "started failed":
            break
    tab.keyboard.press("Enter")
    assert tab.inner_text("dialog h2") == "a, gate started"
    tab.keyboard.press("Escape")
    assert not tab.is_visible("dialog")
    assert tab.evaluate("document.activeElement.textContent") == "started failed"


def test_any_two_candidates_are_compared(tab):
    tab.select_option("#compare select >> nth=0", "c")
    assert tab.locator("#compare thead th").all_text_contents() == ["c", "b"]
    assert tab.locator("#compare tbody th[scope=row]:visible").all_text_contents() == [
        "settings seed",
        "settings label",
    ]


def test_the_policy_refuses_a_request(workspace, browser):
    tab = browser.new_page()
    tab.goto(Page(workspace).path.as_uri())
    refused = tab.evaluate("""() => new Promise((resolve) => {
        addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
        fetch("data:,").then(() => resolve("fetched"), () => {});
    })""")
    assert refused == "connect-src"
