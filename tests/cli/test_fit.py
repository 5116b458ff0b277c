"""`fit` for a recipe, with no ledger, and where a config comes from."""

import json
import shlex

import pytest

from tests.support.fitting import DENSE, HYBRID
from tests.support.shared_data import SHARED, needs_shared
from tests.support.small_models import SMALL
from tests.support.workspace import MODEL, REVISION, Workspace

RECIPE = ("--context", "512", "--kv-bytes", "256M", "--dtype", "float32", "--block-size", "128")


@pytest.fixture
def bare(tmp_path):
    return Workspace(tmp_path)


def hub_cache(folder, config=DENSE):
    """The environment of a machine that is offline, and has the model in its cache."""
    repository = folder / "hub" / f"models--{MODEL.replace('/', '--')}"
    (repository / "snapshots" / REVISION).mkdir(parents=True)
    (repository / "snapshots" / REVISION / "config.json").write_text(json.dumps(config))
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(REVISION)
    return {"HF_HUB_CACHE": str(folder / "hub"), "HF_HOME": str(folder / "hf"), "HF_HUB_OFFLINE": "1"}


def finished(process):
    out, err = process.communicate()
    return process.returncode, out, err


@needs_shared
def test_the_published_cases(bare):
    rows = json.loads((SHARED / "cases/fit/expected.json").read_text())
    assert rows
    for row in rows:
        option, name, *rest = shlex.split(row["args"])
        found = bare.run(
            "fit", option, str(SHARED / "cases/fit" / name), *rest, "--json", code=int(not row["fits"])
        ).json
        assert {key: found[key] for key in row.keys() & found.keys()} == {
            key: value for key, value in row.items() if key not in ("args", "logged_tokens")
        }
        assert row.get("logged_tokens", found["tokens"][0]) in found["tokens"]


@needs_shared
def test_the_live_cpu_plan_is_pruned_before_any_launch(workspace, tmp_path):
    workspace.run("plan", str(SHARED / "cases/live-cpu/plan.toml"))
    code, out, _ = finished(workspace.start("fit", "--prune", "--json", env=hub_cache(tmp_path)))
    working, small = json.loads(out)["candidates"].values()
    assert (code, small["class"], workspace.verdict("cache-8m")) == (1, "proven-infeasible", "pruned")
    assert (working["tokens"][0], workspace.verdict("cache-256m")) == (5760, "incomplete")


def test_a_rounded_figure_that_straddles_the_need_decides_nothing(bare):
    config = bare.write(HYBRID)
    answers = [
        bare.run("fit", "--config", config, "--context", "128K", "--kv-gib", gib, "--json", code=code).json["fits"]
        for gib, code in (("8.22", 1), ("8.23", 3), ("8.24", 0))
    ]
    assert answers == [False, None, True]


def test_the_table_shows_the_working(bare):
    flags = ("--context", "131,072", "--kv-gib", "8.4", "--prefix-caching", "--tensor-parallel", "2")
    lines = [
        " ".join(line.split()) for line in bare.run("fit", "--config", bare.write(HYBRID), *flags).out.splitlines()
    ]
    assert lines[0] == "fits (benchmark-survivor)"
    assert "token in a layer 2,048 bytes confirmed 2 x 2 KV heads on a GPU x 256 wide x 2 bytes" in lines
    assert any(line.startswith("request 174 blocks") for line in lines)


def test_a_config_is_read_as_windows_saves_it_and_from_its_folder(bare):
    bare.write(json.dumps(DENSE, indent=1).replace("\n", "\r\n").encode("utf-16"), "config.json")
    assert bare.run("fit", "--config", ".", *RECIPE, "--json").json["tokens"] == [5760, 5760]


def test_a_hub_name_is_answered_from_the_cache_when_offline(bare, tmp_path):
    env = hub_cache(tmp_path)
    code, out, _ = finished(bare.start("fit", "--config", MODEL, *RECIPE, "--json", env=env))
    assert (code, json.loads(out)["tokens"]) == (0, [5760, 5760])
    code, _, err = finished(bare.start("fit", "--config", f"{MODEL}@v2", *RECIPE, env=env))
    assert (code, len(err.splitlines())) == (2, 1)
    assert "not in the Hugging Face cache" in err


@pytest.mark.parametrize(
    ("config", "flags", "named"),
    [
        ("[1]", RECIPE, "a JSON object"),
        ("{", RECIPE, "line 1"),
        (DENSE, ("--context", "512"), "--kv-gib"),
        (DENSE, (*RECIPE, "--kv-gib", "1"), "one of"),
        (DENSE, ("--context", "0", "--kv-gib", "1"), "--context"),
        (DENSE, ("--context", "512", "--kv-gib", "nan"), "--kv-gib"),
        (DENSE, (*RECIPE, "--prune"), "the plan has the recipe"),
        (DENSE, (), "no plan yet"),
    ],
)
def test_bad_input_is_refused(workspace, config, flags, named):
    assert named in workspace.refused("fit", "--config", workspace.write(config), *flags)


def test_a_missing_file_is_not_sought_on_the_hub(workspace):
    assert "is no file" in workspace.refused("fit", "--config", "models/config.json", *RECIPE)


@needs_shared
def test_all_but_one_of_the_published_models_get_a_figure(bare):
    folders = sorted((SHARED / "data/model-configs").iterdir())
    flags = ("--context", "32K", "--kv-gib", "30", "--json")
    found = {folder.name: bare.run("fit", "--config", folder, *flags, code=None).json for folder in folders}
    assert [name for name, each in found.items() if not each["tokens"]] == ["deepseek-ai--DeepSeek-V4-Flash"]


def test_a_recipe_takes_what_windows_and_sparse_caches_depend_on(bare):
    def demand(name, *flags):
        recipe = ("--context", "4000", "--kv-gib", "1", "--json")
        return bare.run("fit", "--config", bare.write(SMALL[name]), *recipe, *flags).json["demand_bytes"]

    batch, block = ("--max-num-batched-tokens", "256"), 3 * 16 * 1024
    assert demand("gemma2", *batch) == (49 + 250) * block
    assert demand("gemma2", *batch, "--no-async-scheduling") == (33 + 250) * block
    assert demand("deepseek_v32", "--attention-backend", "flashmla_sparse", "--kv-dtype", "fp8") == 4032 * 6 * 788
