import re

import pytest

from ledger.events.bodies import KINDS
from tests.support.shared_data import REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def test_the_manuals_plan_can_be_frozen(workspace):
    assert "4 gates" in workspace.run("plan", workspace.write(blocks(REPOSITORY / "docs/plan.md", "toml")[0])).out


def test_the_format_page_has_every_kind_and_every_key_of_its_body():
    page = "".join((REPOSITORY / "docs" / name).read_text(encoding="utf-8") for name in ("format.md", "pins.md"))
    names = [name for kind, body in KINDS.items() for name in (kind, *body.model_fields)]
    assert [name for name in names if not re.search(rf"`{re.escape(name)}\??`", page)] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_link_leads_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)(?:#([^)]*))?\)", page.read_text(encoding="utf-8")):
        assert (page.parent / target).exists(), target
        if anchor:
            headings = re.findall(
                r"^#+ (.*)", (page.parent / (target or page.name)).read_text(encoding="utf-8"), re.MULTILINE
            )
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings], target
    assert page == PAGES[0] or f"docs/{page.name}" in PAGES[0].read_text(encoding="utf-8")


@pytest.mark.parametrize("page", ["choosing", "baselines", "drift"])
def test_a_guides_plan_is_frozen_without_a_warning(workspace, page):
    frozen = workspace.run("plan", workspace.write(blocks(REPOSITORY / f"docs/{page}.md", "toml")[0]))
    assert "warning" not in frozen.err
