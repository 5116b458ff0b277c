"""Commands through a real vLLM's argument parser, and the line that it would log for each."""

import json
import os
import shlex
import subprocess
from pathlib import Path

import pytest

from ledger.plan.values import is_same
from projections.judge.identity.defaults import DEFAULTS
from tests.support.workspace import CANDIDATE, MODEL, STARTED, good_log

pytestmark = [pytest.mark.service, pytest.mark.xdist_group("vllm")]

OPTIONS = [
    "",
    "--max-model-len 8K --max_num_batched_tokens=2k",
    "--max-model-len auto --dtype half",
    "-O3 --performance-mode throughput",
    "-O 1 --enforce --no-enable-prefix-caching",
    "-tp 2 -dp 2 -dpl 1 -asc 2 -ep",
    "--kv-cache-memory 1.5g --kv-cache-dtype fp8 --block-size 32",
    "--cudagraph-capture-sizes 1 2 4 --served-model-name a b",
    """--speculative-config '{"method": "ngram", "num_speculative_tokens": 3}'""",
    "--speculative-config.method ngram --speculative-config.num_speculative_tokens 5",
    """-cc '{"cudagraph_mode": "PIECEWISE"}' --seed 7""",
    """--limit-mm-per-prompt '{"image": 2}' --hf-overrides '{"rope_parameters": {"factor": 4.0}}'""",
    "--enable-auto-tool-choice --tool-call-parser hermes --reasoning-parser qwen3",
    "--enable-lora --lora-modules sql=/adapters/sql --max-lora-rank 64",
    "--attention-backend FLASHINFER -q awq --gpu-memory-utilization .8",
]
PARSE = """
import json, sys
from vllm.entrypoints.cli.serve import make_arg_parser
from vllm.utils.argparse_utils import FlexibleArgumentParser

parser = make_arg_parser(FlexibleArgumentParser())
defaults = vars(parser.parse_args([]))
given = [vars(parser.parse_args(words)) for words in json.loads(sys.argv[1])]
lines = [repr({name: value for name, value in each.items() if value != defaults[name]}) for each in given]
print(json.dumps([defaults, lines], default=lambda value: None))
"""


@pytest.fixture(scope="module")
def parsed():
    if not (installed := os.environ.get("EVIDENCE_TEST_VLLM")):
        pytest.skip("needs EVIDENCE_TEST_VLLM, a virtual environment with a CPU build of vLLM, as .ci/run makes")
    commands = json.dumps([[MODEL, *shlex.split(options)] for options in OPTIONS])
    program = [Path(installed, "bin/python"), "-c", PARSE, commands]
    done = subprocess.run(program, capture_output=True, text=True, env=os.environ | {"HF_HUB_OFFLINE": "1"}, check=True)
    return json.loads(done.stdout.splitlines()[-1])


def test_the_table_of_defaults_has_vllms(parsed):
    defaults = {name: value or False if name == "enable_lora" else value for name, value in parsed[0].items()}
    assert set(DEFAULTS) - set(defaults) == {"calculate_kv_scales", "rope_scaling"}
    for name in set(DEFAULTS) & set(defaults):
        assert any(is_same(name, defaults[name], each) for each in DEFAULTS[name]), name


def test_each_command_takes_its_own_log_and_no_other_commands(workspace, parsed):
    """Only the line of arguments and the lines of the outcome are kept, so that nothing else tells the logs apart."""
    head, _, rest = good_log().partition("non-default args: ")
    ready = [line for line in rest.splitlines(keepends=True) if "Starting vLLM" in line or "startup complete" in line]
    logs = [f"{head}non-default args: {line}\n{''.join(ready)}" for line in parsed[1]]
    for at, options in enumerate(OPTIONS):
        command = json.dumps(["vllm", "serve", "{model}", *shlex.split(options)])
        workspace.plan(STARTED, candidate=f"{CANDIDATE}command = {command}")
        for other in {0, at - 1} - {at}:
            run = workspace.collect(log=logs[other])
            assert workspace.verdict() != "qualified", (options, OPTIONS[other])
            workspace.retract(run)
        workspace.collect(log=logs[at])
        assert workspace.verdict() == "qualified", workspace.candidate()["gates"]["identity"]["reason"]
