"""The report in headless Chromium."""

import pytest

from tests.projections.report.campaigns import MARKUP
from tests.projections.report.pages import Page
from tests.support.workspace import CANDIDATE, failed_log, good_log

pytestmark = [pytest.mark.service, pytest.mark.xdist_group("report")]

EVERY_PANEL = """() => Object.keys(chains).map((key) => {
    open(key);
    return [document.querySelectorAll("img, script").length, dialog.querySelectorAll("li").length > 0];
})"""


@pytest.fixture
def tab(workspace, show):
    others = "".join(f"[candidates.{name}]\n{CANDIDATE}settings.seed = {seed}\n" for seed, name in enumerate("bc"))
    workspace.plan(candidate=f"{CANDIDATE}{others}settings.label = '{MARKUP}'\n")
    log = failed_log().replace("ValueError: To serve", "ValueError: <img src=x onerror=alert(1)> To serve")
    workspace.collect(log=log)
    workspace.retract(workspace.collect(candidate="b", log=good_log()), MARKUP)
    return show(Page(workspace))


def test_a_failed_gate_opens_its_log_line(workspace, tab):
    [told] = workspace.run("explain", "a", "engine.outcome", "--json").json["facts"]
    tab.click(".matrix a.failed")
    steps = tab.locator("dialog .over").all_text_contents()
    assert steps[:4] == ["Gate", "Fact", "Signed event", "Cited in the log file"]
    assert told["event"] in tab.inner_text("dialog")
    line = tab.locator("dialog .cited").first
    assert line.is_visible()
    assert line.inner_text().startswith(f"▶ {told['citations'][0]['line']}")
    assert "ValueError: <img src=x onerror=alert(1)> To serve at least one request" in line.inner_text()


def test_markup_stays_text_in_every_chain(tab):
    assert MARKUP in tab.inner_text("#record")
    tab.select_option("#compare select >> nth=1", "c")
    assert MARKUP in tab.inner_text("#compare")
    assert {tuple(each) for each in tab.evaluate(EVERY_PANEL)} == {(2, True)}


def test_markup_stays_text_among_the_decisions(show, few):
    tab = show(few)
    for part in ("#gates", "#compare", "#record", "#runs"):
        assert MARKUP in tab.inner_text(part)
    assert tab.locator("#matrix thead th[scope=col]").all_text_contents() == ["auto", "fp8", "i"]
    assert {tuple(each) for each in tab.evaluate(EVERY_PANEL)} == {(2, True)}


def test_the_keyboard_opens_a_chain_and_returns(tab):
    for _ in range(40):
        tab.keyboard.press("Tab")
        if tab.evaluate("document.activeElement.textContent") == "started failed":
            break
    tab.keyboard.press("Enter")
    assert tab.inner_text("dialog h2") == "a, gate started"
    tab.keyboard.press("Escape")
    tab.wait_for_selector("dialog", state="hidden")
    assert tab.evaluate("document.activeElement.textContent") == "started failed"


def test_any_two_candidates_are_compared(tab):
    tab.select_option("#compare select >> nth=0", "c")
    assert tab.locator("#compare thead th").all_text_contents() == ["c", "b"]
    assert tab.locator("#compare tbody th[scope=row]:visible").all_text_contents() == [
        "settings seed",
        "settings label",
    ]


@pytest.mark.parametrize(
    ("link", "title"),
    [
        ("#verdicts svg a", "load.capacity.output_tokens_per_s = "),
        ("#matrix a.rejected", " is rejected"),
        ("#load svg a", ": TTFT p"),
        ("#baselines svg a", " against its baseline: "),
        ("#drift svg a", "outputs.top1_agreement = "),
    ],
)
def test_the_keyboard_reaches_a_point_and_opens_its_evidence(show, tuning, link, title):
    tab = show(tuning)
    is_there = "(link) => document.activeElement.matches(link)"
    tab.focus(f"nav a[href='{link.split()[0]}']")
    tab.keyboard.press("Enter")
    for _ in range(30):
        tab.keyboard.press("Tab")
        if tab.evaluate(is_there, link):
            break
    assert tab.evaluate("getComputedStyle(document.activeElement).outlineStyle") == "solid"
    tab.keyboard.press("Enter")
    assert title in tab.inner_text("dialog h2")
    if title == " is rejected":  # a verdict leads to its gates first
        tab.locator("dialog li:has(.failed) a").press("Enter")
    assert tab.locator("dialog .cited").first.is_visible()
    tab.keyboard.press("Escape")
    tab.wait_for_selector(f"{link}:focus")
    assert not tab.is_visible("dialog")


def test_the_keyboard_unfolds_the_rest_of_fifty(show, crowded):
    tab = show(crowded)
    assert tab.locator(".verdict:visible").count() == 10
    assert tab.inner_text("#verdicts summary").split()[:4] == ["41", "more", "28", "qualified"]
    tab.focus("#verdicts summary")
    tab.keyboard.press("Enter")
    assert tab.locator(".verdict:visible").count() == 51
    tab.click(".verdict h3 a >> nth=50")
    assert tab.locator("#of-51").is_visible()


def test_back_retraces_the_panel_and_then_closes_it(tab):
    address = tab.url
    tab.click(".verdict a.rejected")
    tab.click("dialog a:text('a, gate started')")
    tab.go_back()
    assert tab.inner_text("dialog h2") == "a is rejected"
    tab.go_back()
    assert (tab.is_visible("dialog"), tab.url) == (False, address)
    tab.go_forward()
    tab.click("dialog a:text('a, gate started')")
    tab.click("dialog button")
    tab.wait_for_selector("dialog", state="hidden")
    assert tab.url == address


def test_a_link_to_evidence_opens_it_and_close_stays_on_the_page(tab):
    address = tab.url
    tab.click(".verdict a.rejected")
    link = tab.url
    tab.goto("about:blank")
    tab.goto(link)
    tab.click("dialog a:text('a, gate started')")
    tab.keyboard.press("Escape")
    tab.wait_for_selector("dialog", state="hidden")
    assert tab.url == address


@pytest.mark.parametrize("away", ["about:blank", "#record"])
def test_after_back_compare_agrees_with_its_controls(tab, away):
    tab.select_option("#compare select >> nth=0", "c")
    tab.check("#compare input")
    tab.goto(away if away.startswith("about") else tab.url + away)
    tab.go_back()
    chosen = [tab.input_value(f"#compare select >> nth={side}") for side in (0, 1)]
    assert tab.locator("#compare thead th").all_text_contents() == chosen == ["c", "b"]
    assert tab.is_checked("#compare input")
    assert tab.locator("#compare .same:visible").count() > 0


def test_the_policy_refuses_a_request(workspace, browser):
    tab = browser.new_page()
    tab.goto(Page(workspace).path.as_uri())
    refused = tab.evaluate("""() => new Promise((resolve) => {
        addEventListener("securitypolicyviolation", (event) => resolve(event.effectiveDirective));
        fetch("data:,").then(() => resolve("fetched"), () => {});
    })""")
    assert refused == "connect-src"
