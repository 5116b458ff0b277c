"""Pages that take a while to make, and the browser. Tests that use them are in the group `report`."""

import shutil

import pytest

from tests.projections.report import campaigns
from tests.projections.report.pages import Page
from tests.support.shared_data import FIXTURES
from tests.support.workspace import Workspace

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


def _recorded(tmp_path_factory, campaign):
    workspace = Workspace(tmp_path_factory.mktemp("campaign"))
    workspace.run("init")
    campaign(workspace)
    return Page(workspace)


@pytest.fixture(scope="session")
def few(tmp_path_factory):
    return _recorded(tmp_path_factory, campaigns.few)


@pytest.fixture(scope="session")
def crowded(tmp_path_factory):
    return _recorded(tmp_path_factory, campaigns.crowded)


@pytest.fixture(scope="session")
def tuning(tmp_path_factory):
    """The campaign that was recorded from a real vLLM."""
    return Page(Workspace(tmp_path_factory.mktemp("tuning")), "--ledger", FIXTURES / "tuning")


@pytest.fixture(scope="session")
def first_release(tmp_path_factory):
    """It has forecasts, pins, repetitions and every kind of decision."""
    return Page(Workspace(tmp_path_factory.mktemp("first")), "--ledger", FIXTURES / "format-1")


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium, which .ci/install-browser installs")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser):
    """Opens a page, which must then ask for nothing but itself, and raise no error."""
    tabs, addresses, requests, complaints = [], set(), set(), []

    def show(page, width=1280, **options):
        tabs.append(tab := browser.new_page(viewport={"width": width, "height": 800}, **options))
        tab.on("request", lambda request: requests.add(request.url.partition("#")[0]))
        for kind in ("dialog", "pageerror", "console"):
            tab.on(kind, lambda what: complaints.append(what))
        addresses.add(address := page.path.as_uri())
        tab.goto(address)
        return tab

    yield show
    assert (requests, complaints) == (addresses, [])
    for tab in tabs:
        tab.close()
