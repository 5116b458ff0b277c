"""The README's first screen, against vLLM itself on a CPU."""

import re
import shlex

import pytest

from tests.support.shared_data import REPOSITORY
from tests.support.workspace import REVISION


def without_measurements(text):
    """A busy host adds a line of its own."""
    lines = (re.sub(r"run [0-9a-f]{8}", "run", line) for line in text.splitlines() if "busy host" not in line)
    return [line.split()[:1] if re.match(r" +[0-9]", line) else line.split() for line in lines]


@pytest.mark.service
@pytest.mark.xdist_group("vllm")
def test_one_command_gives_the_verdict_that_the_readme_shows(newcomer, vllm):
    readme = (REPOSITORY / "README.md").read_text(encoding="utf-8")
    command, shown = re.search(r"```sh\n(.*?)```\n\n```\n(.*?)```", readme, re.DOTALL).groups()
    _, *words = shlex.split(command.replace("\\\n", ""))
    # The test's machine is offline, and has this one commit of the model.
    result = newcomer.run(*words, "--revision", REVISION, "--host", "127.0.0.1")
    assert without_measurements(result.out) == without_measurements(shown)
    newcomer.run("verify", "--deep")
