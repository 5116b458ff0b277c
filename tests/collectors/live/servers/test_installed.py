import sys

import pytest

from collectors.live.servers.installed import installed_version
from ledger.plan.plan import Candidate
from tests.support.installed_engine import install

MODULE = [sys.executable, "-u", "-m", "vllm.entrypoints.openai.api_server"]


def version(folder, command, **keys):
    env = {"PYTHONPATH": str(folder / "site"), "PATH": "bin"}
    return installed_version(Candidate(model="m", command=command, env=env, **keys), folder)


@pytest.mark.parametrize("command", [["vllm", "serve"], ["bin/vllm", "serve"], MODULE])
def test_the_version_is_read_without_importing_the_engine(tmp_path, command):
    install(tmp_path, "0.33.0+cpu")
    assert (version(tmp_path, command), (tmp_path / "imported").exists()) == ("0.33.0+cpu", False)


@pytest.mark.parametrize(
    "command",
    [
        ["/bin/sh", "-c", "vllm serve m"],
        ["absent/vllm"],
        [sys.executable, "wrapper.py", "-m", "vllm"],
        [sys.executable, "-m", "vllm_router"],
        [sys.executable, "-I", "-m", "vllm"],
    ],
)
def test_of_another_command_nothing_is_claimed(tmp_path, command):
    install(tmp_path, "0.33.0")
    assert version(tmp_path, command) is None


def test_nor_of_a_container_a_checkout_that_comes_first_or_a_shell_script_which_is_not_run(tmp_path):
    install(tmp_path, "0.33.0")
    (tmp_path / "vllm").mkdir()
    (tmp_path / "vllm/__init__.py").touch()
    assert (version(tmp_path, ["vllm"], image="i"), version(tmp_path, MODULE)) == (None, None)
    (tmp_path / "bin/vllm").write_text("#!/bin/sh\necho 1.0; : > ran")
    assert (version(tmp_path, ["vllm"]), (tmp_path / "ran").exists()) == (None, False)
