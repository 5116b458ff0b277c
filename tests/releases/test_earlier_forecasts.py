"""Forecasts by an earlier release that this one would make otherwise."""

import json

import pytest

from tests.support.fitting import DENSE
from tests.support.releases import COMMITS, EarlierRelease
from tests.support.small_models import SMALL
from tests.support.workspace import Workspace

pytestmark = pytest.mark.service

QUANT = {"producer": {"name": "modelopt"}, "quantization": {"quant_algo": "FP8", "kv_cache_quant_algo": "FP8"}}


def test_they_stay_sound_and_are_made_anew(tmp_path):
    """The first release refused the MLA model, and overlooked the fp8 cache of the other."""
    earlier, upgraded = EarlierRelease(tmp_path, COMMITS[0]), Workspace(tmp_path)
    earlier.run("init")
    command = json.dumps(["vllm", "serve", "{model}", "--max-model-len", "512", "--kv-cache-memory-bytes", "9M"])
    tables = ""
    for name, config in {"latent": SMALL["deepseek_v3"], "fp8": DENSE}.items():
        (earlier.folder / name).mkdir()
        earlier.write(config, f"{name}/config.json")
        tables += f'[candidates.{name}]\nmodel = "./{name}"\ncommand = {command}\n'
    earlier.write(QUANT, "fp8/hf_quant_config.json")
    gate = "[gates.started]\nrequire = [\"engine.outcome == 'ready'\"]\n"
    earlier.run("plan", earlier.write(f'name = "trial"\n{tables}{gate}', "plan.toml"))
    earlier.run("pin", "./fp8")

    def answers(release):
        return {name: each["fits"] for name, each in release.run("fit", "--json", code=None).json["candidates"].items()}

    assert answers(earlier) == {"latent": None, "fp8": False}
    upgraded.run("verify", "--deep")
    assert answers(upgraded) == {"latent": True, "fp8": True}
    upgraded.run("verify", "--deep")
    assert earlier.run("verify", "--deep", code=None).code in (0, 3)
    assert earlier.verdict("fp8") == "incomplete"
