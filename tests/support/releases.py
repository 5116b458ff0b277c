"""Other releases: the earlier ones as they are installed, and the next one as a patch on this one."""

import operator
import os
import re
import subprocess
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from unittest import mock

import pytest

from collectors.parsers import formats
from ledger.events import versions
from ledger.events.facts import Citation, Fact
from ledger.plan import comparison
from ledger.plan.plan import Gate
from projections.documents.packet import conditions
from tests.support.shared_data import REPOSITORY
from tests.support.workspace import Result, Workspace

COMMITS = (REPOSITORY / "tests/releases/commits.txt").read_text().split()
INSTALLED = Path(os.environ.get("EVIDENCE_TEST_RELEASES", "/opt/evidence-test-releases"))
NEXT_VERSION = versions.NEWEST + 1


class EarlierRelease(Workspace):
    """The same folder and home as a Workspace made there, with a released `evidence` in this one's place."""

    def __init__(self, folder, commit):
        super().__init__(folder)
        if not (INSTALLED / commit / "installed").exists():
            pytest.skip(f"the release {commit[:7]} is not installed: run .ci/install-releases")
        self.programs = INSTALLED / commit / "venv/bin"
        self._files = 1000

    def run(self, *arguments, code=0):
        done = self.execute("evidence", *arguments)
        assert code in (None, done.returncode), f"exit {done.returncode}\n{done.stdout.decode()}{done.stderr.decode()}"
        return Result(done.returncode, done.stdout, done.stderr.decode())

    def execute(self, program, *arguments, stdin=b""):
        environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        environment |= {"EVIDENCE_HOME": str(self.home), "HF_HUB_OFFLINE": "1"}
        command = [self.programs / program, *map(str, arguments)]
        return subprocess.run(command, cwd=self.folder, env=environment, input=stdin, capture_output=True)


@contextmanager
def next_parser(name, change=lambda readings: readings):
    """A format's next version, which makes this change to what the present one reads."""
    real = formats.ALL_FORMATS[name]
    raised = replace(real, version=real.version + 1, parse=lambda *given: change(real.parse(*given)))
    with mock.patch.dict(formats.ALL_FORMATS, {name: raised}):
        yield


@contextmanager
def next_parsers():
    """Every parser's version is raised, and each reads one more fact and words its notes anew."""

    def raised(real):
        more = Fact(name=f"{real.role}.more" if real.role else "more", value=1, citations=[Citation(line=1)])

        def parse(*given):
            return [
                replace(each, facts=[*each.facts, more], notes=[note.upper() for note in each.notes])
                for each in real.parse(*given)
            ]

        return replace(real, version=real.version + 1, parse=parse)

    with mock.patch.dict(formats.ALL_FORMATS, {name: raised(real) for name, real in formats.ALL_FORMATS.items()}):
        yield


@contextmanager
def next_plans():
    """The next version of the bodies, in which a gate may use the operator `>>`: more than twice as much."""

    present = Gate.lowest_version

    def lowest_version(gate):
        is_new = any(each.operator == ">>" for each in gate.comparisons)
        return NEXT_VERSION if is_new else present(gate)

    grammar = re.compile(comparison._SIGN.pattern.replace("(==|", "(>>|==|"))
    with (
        mock.patch.object(versions, "NEWEST", NEXT_VERSION),
        mock.patch.object(comparison, "_SIGN", grammar),
        mock.patch.dict(comparison._ORDERINGS, {">>": lambda left, right: operator.gt(left, 2 * right)}),
        mock.patch.dict(conditions.NEGATED, {">>": "<="}),
        mock.patch.object(Gate, "lowest_version", lowest_version),
    ):
        yield
