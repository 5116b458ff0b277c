import re
import shlex
import shutil
import subprocess
import sys

import pytest

from ledger.events.bodies import KINDS
from tests.support.pages import as_pattern, blocks, on_path, steps_of
from tests.support.shared_data import FIXTURES, REPOSITORY

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]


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


@pytest.mark.parametrize("page", ["tune", "guard-an-upgrade", "comparing", "load"])
def test_a_pages_whole_plan_is_frozen_without_a_warning(workspace, page):
    [plan] = [text for text in blocks(REPOSITORY / f"docs/{page}.md", "toml") if text.startswith("name = ")]
    assert "warning" not in workspace.run("plan", workspace.write(plan)).err


@pytest.mark.parametrize("page", ["audit", "check-production", "tune", "comparing"])
def test_a_pages_commands_on_recorded_ledgers_print_what_it_shows(tmp_path, monkeypatch, page):
    shutil.copytree(FIXTURES, tmp_path / "fixtures")
    shutil.copytree(REPOSITORY / "examples", tmp_path / "examples")
    on_path(tmp_path, monkeypatch)
    on_path(tmp_path, monkeypatch, "python", f'exec {shlex.quote(sys.executable)} "$@"')
    monkeypatch.setenv("EVIDENCE_HOME", str(tmp_path / "home"))
    steps = steps_of("".join(blocks(REPOSITORY / f"docs/{page}.md", "console")))
    script = "".join(f'{step.command}\necho "== exit $?"\n' for step in steps)
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, encoding="utf-8")

    results = re.findall(r"(.*?)== exit (\d+)\n", done.stdout, re.DOTALL)
    assert steps
    for step, (printed, code) in zip(steps, results, strict=True):
        assert int(code) == step.code, f"$ {step.command}\n{done.stderr}"
        assert not step.shown or re.fullmatch(as_pattern(step.shown), printed), f"$ {step.command}\n{printed}"
