"""The report on a phone, on a desktop and on paper, in headless Chromium."""

import re
import shutil
import subprocess

import pytest

from tests.projections.report.campaigns import GATES

pytestmark = [pytest.mark.service, pytest.mark.xdist_group("report")]

PAGES = ["few", "crowded", "tuning", "first_release"]
A4 = 688  # pixels between the margins
UNFOLD = "document.querySelectorAll('details').forEach((each) => { each.open = true; })"
OUT_OF_VIEW = """(root) => [...document.querySelectorAll(`${root}, ${root} *`)].filter((each) => {
    const { left, right, width } = each.getBoundingClientRect();
    const scrolls = getComputedStyle(each).overflowX === "auto" && each.scrollWidth > each.clientWidth;
    return width && each.checkVisibility() && (left < 0 || right > innerWidth + 0.5 || scrolls);
}).map((each) => each.outerHTML.slice(0, 120))"""
SQUEEZED = """() => {
    const found = [], texts = document.createTreeWalker(document.querySelector("main"), NodeFilter.SHOW_TEXT);
    for (let text, range = new Range(); (text = texts.nextNode()); ) {
        range.selectNodeContents(text);
        const lines = new Set([...range.getClientRects()].map((each) => each.top)).size;
        if (lines > 2 && text.data.trim().length / lines < 6) found.push(text.data);
    }
    return found;
}"""
CONTRAST = """() => {
    const pen = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true }), known = new Map();
    const light = (colour) => {
        if (known.has(colour)) return known.get(colour);
        pen.fillStyle = colour;
        pen.fillRect(0, 0, 1, 1);
        const [r, g, b] = [...pen.getImageData(0, 0, 1, 1).data].map((each) => ((each / 255 + 0.055) / 1.055) ** 2.4);
        return known.set(colour, 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05).get(colour);
    };
    const behind = (each) => {
        const colour = getComputedStyle(each).backgroundColor;
        return colour === "rgba(0, 0, 0, 0)" ? behind(each.parentElement) : colour;
    };
    const written = [...document.querySelectorAll("body *:not(script, option, title)")].filter(
        (each) => each.checkVisibility() && [...each.childNodes].some((node) => node.data?.trim()));
    return written.map((each) => {
        const style = getComputedStyle(each);
        const [ink, paper] = [each.tagName === "text" ? style.fill : style.color, behind(each)].map(light);
        return [Math.max(ink / paper, paper / ink), each.outerHTML.slice(0, 120)];
    }).sort((one, other) => one[0] - other[0])[0];
}"""


@pytest.mark.parametrize("width", [360, 390, 820, 1280])
@pytest.mark.parametrize("page", PAGES)
def test_nothing_is_out_of_view_or_squeezed(request, show, page, width):
    tab = show(request.getfixturevalue(page), width)
    tab.evaluate(UNFOLD)
    tab.check("#compare input")
    assert tab.evaluate("document.documentElement.scrollWidth") == width
    assert tab.evaluate(OUT_OF_VIEW, "body") == []
    assert tab.evaluate(SQUEEZED) == []


@pytest.mark.parametrize("page", ["few", "tuning", "first_release"])
def test_the_evidence_panel_fits_a_phone(request, show, page):
    tab = show(request.getfixturevalue(page), 390)
    cut_off = tab.evaluate("""() => {
        const kinds = new Map(Object.entries(chains).map(([key, chain]) => [chain.title.split(" = ")[0], key]));
        return [...kinds.values()].filter((key) => open(key) && dialog.scrollWidth > dialog.clientWidth);
    }""")
    assert cut_off == []
    assert tab.evaluate(OUT_OF_VIEW, "dialog") == []


def test_a_charts_text_keeps_its_size_on_a_phone(show, tuning):
    tab = show(tuning, 390)
    heights = tab.eval_on_selector_all(
        "#load text, #drift text", "(all) => all.map((e) => e.getBoundingClientRect().height)"
    )
    assert min(heights) >= 11


@pytest.mark.parametrize("scheme", ["light", "dark"])
@pytest.mark.parametrize("page", ["few", "tuning", "first_release"])
def test_all_text_has_the_contrast_that_wcag_asks(request, show, page, scheme):
    tab = show(request.getfixturevalue(page), color_scheme=scheme)
    tab.evaluate(UNFOLD)
    least, where = tab.evaluate(CONTRAST)
    assert least >= 4.5, where


@pytest.mark.parametrize(("page", "candidates"), [("few", 4), ("crowded", 51)])
def test_ten_gates_of_every_candidate_are_printed_whole(request, show, tmp_path, page, candidates):
    if not shutil.which("pdftotext"):
        pytest.skip("needs pdftotext, which .ci/install-browser installs")
    tab = show(request.getfixturevalue(page), A4, color_scheme="dark")
    tab.pdf(path=tmp_path / "report.pdf", format="A4")
    text = subprocess.run(["pdftotext", "-raw", tmp_path / "report.pdf", "-"], capture_output=True, check=True).stdout
    gates = re.search(r"^\f?Gates$(.*?)^\f?Compare$", text.decode(), re.DOTALL | re.MULTILINE)[1]
    assert {name: gates.count(name) for name in GATES} == dict.fromkeys(GATES, candidates)
    assert tab.locator("details.more[open]").count() == 0

    tab.emulate_media(media="print")
    tab.evaluate(UNFOLD)
    assert tab.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(255, 255, 255)"
    assert tab.evaluate(OUT_OF_VIEW, "body") == []
    assert tab.evaluate(SQUEEZED) == []
