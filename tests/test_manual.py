import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from ledger.events.bodies import KINDS
from tests.support.shared_data import FIXTURES, REPOSITORY
from tests.support.workspace import COMMAND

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


@pytest.mark.parametrize("page", ["tune", "guard-an-upgrade", "comparing", "load"])
def test_a_pages_whole_plan_is_frozen_without_a_warning(workspace, page):
    [plan] = [text for text in blocks(REPOSITORY / f"docs/{page}.md", "toml") if text.startswith("name = ")]
    assert "warning" not in workspace.run("plan", workspace.write(plan)).err


def as_pattern(shown):
    """In a guide's output, `...` stands for any text within a line, or alone for any number of lines."""
    lines = (".*".join(map(re.escape, line.split("..."))) + "\n" for line in shown.splitlines())
    return "".join("(?:.*\n)*?" if line == ".*\n" else line for line in lines)


@pytest.mark.parametrize(("page", "exit_codes"), [("audit", [0] * 11), ("check-production", [1])])
def test_a_guides_commands_on_recorded_ledgers_print_what_it_shows(tmp_path, page, exit_codes):
    shutil.copytree(FIXTURES, tmp_path / "fixtures")
    shutil.copytree(REPOSITORY / "examples", tmp_path / "examples")
    session = "".join(blocks(REPOSITORY / f"docs/{page}.md", "console"))
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", session, re.MULTILINE)
    script = f'evidence() {{ {shlex.join(COMMAND)} "$@"; }}; python() {{ {shlex.quote(sys.executable)} "$@"; }}\n'
    script += "".join(f'{command}\necho "== exit $?"\n' for command, _ in steps)
    environment = {**os.environ, "EVIDENCE_HOME": str(tmp_path / "home"), "PYTHONPATH": str(REPOSITORY)}
    done = subprocess.run(["sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True, encoding="utf-8")

    results = re.findall(r"(.*?)== exit (\d+)\n", done.stdout, re.DOTALL)
    assert [int(code) for _, code in results] == exit_codes, done.stderr
    for (command, shown), (printed, _) in zip(steps, results, strict=True):
        assert not shown or re.fullmatch(as_pattern(shown), printed), f"$ {command}\n{printed}"
