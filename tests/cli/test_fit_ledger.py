"""`fit` in a ledger: calibration, the plan's floors, pruning, and the measurement beside the forecast."""

import json

import pytest

from evidence_ledger.judge import fit as operation
from evidence_ledger.judge import forecasting
from ledger.disk.folder import LedgerFolder
from ledger.events.bodies.base import File
from ledger.events.bodies.forecasts import FactsModeled
from ledger.events.bodies.pins import ModelFile, SourcePinned
from ledger.verify.verification import verified_history
from projections.fit import forecast_of, modeled_facts
from tests.support.fitting import DENSE, HYBRID, HYBRID_MODEL, MTP, gpu_log, gpu_samples
from tests.support.workspace import MODEL, REVISION, STARTED, failed_log, good_log

HEADROOM = '[gates.headroom]\nrequire = ["gpu.free_mib.min >= 1024"]\n'
CONTEXT = '[gates.context]\nrequire = ["engine.kv_cache_tokens >= 512"]\n'


@pytest.fixture(autouse=True)
def machine_without_gpu(monkeypatch):
    monkeypatch.setattr(operation, "has_accelerator", lambda: False)


def on_cpu(cache):
    command = f"vllm serve {{model}} --dtype float32 --max-model-len 512 --kv-cache-memory {cache}"
    command += ' --enforce-eager --max-num-seqs 4 --override-generation-config {"temperature":0}'
    return f'model = "{MODEL}"\nrevision = "{REVISION}"\ncommand = {json.dumps(command.split())}'


def on_gpu(fraction, context=32768, more=""):
    command = f"vllm serve {{model}} --no-enable-prefix-caching --max-model-len {context} {more}".split()
    command += ["--gpu-memory-utilization", str(fraction), "--speculative-config", json.dumps(MTP)]
    return f'model = "{HYBRID_MODEL}"\ncommand = {json.dumps(command)}'


def plan(workspace, gates="", **candidates):
    tables = "".join(f"[candidates.{name}]\n{table}\n" for name, table in candidates.items())
    workspace.run("plan", workspace.write(f'name = "trial"\n{tables}{STARTED}{gates}', "plan.toml"))


def fit(workspace, *arguments, config=None, code=None):
    given = ("--config", workspace.write(config, "config.json")) if config else ()
    return workspace.run("fit", *arguments, *given, "--json", code=code).json["candidates"]


def calibrated(workspace, other, gates="", samples=None, **log):
    """The forecast for another recipe, after a start at 0.87."""
    plan(workspace, gates, base=on_gpu(0.87), other=other)
    workspace.collect(candidate="base", log=gpu_log(**log), **({"gpu": samples} if samples else {}))
    return fit(workspace, "other", "--prune", config=HYBRID)["other"]


def holds(found):
    return {condition["name"]: condition["holds"] for condition in found["conditions"]}


def history_of(workspace):
    return verified_history(LedgerFolder(workspace.ledger))


def support(workspace):
    return forecasting.rederive(LedgerFolder(workspace.ledger), history_of(workspace))


def test_only_prune_prunes_and_a_second_time_changes_nothing(workspace):
    plan(workspace, CONTEXT, large=on_cpu("256M"), small=on_cpu("8M"))
    found = fit(workspace, config=DENSE, code=1)
    assert (found["large"]["tokens"], found["large"]["block_tokens"]) == ([5760, 5760], 128)
    assert workspace.verdict("small") == "incomplete"

    fit(workspace, "--prune", code=1)
    events = workspace.events()
    assert not any(each["changed"] for each in fit(workspace, "--prune", code=1).values())
    assert (workspace.events(), len(workspace.events("facts.modeled"))) == (events, 2)
    assert (workspace.verdict("small"), workspace.verdict("large")) == ("pruned", "incomplete")
    assert workspace.states("large")["context"] != "passed"
    assert support(workspace) == ([], [])


def test_this_machine_narrows_the_figures_and_decides_nothing(workspace, monkeypatch):
    plan(workspace, large=on_cpu("256M"), close=on_cpu("25M"))  # enough at blocks of 16, and not at 128
    found = fit(workspace, "--prune", config=DENSE, code=3)
    assert (found["close"]["fits"], found["close"]["pruned"]) == (None, False)
    monkeypatch.setattr(operation, "has_accelerator", lambda: True)
    assert fit(workspace, "large", code=0)["large"]["tokens"] == [5760, 5824]

    workspace.collect(candidate="large", log=good_log())
    close = fit(workspace, "close", "--prune", code=1)["close"]
    assert (close["block_tokens"], close["class"], close["pruned"]) == (128, "proven-infeasible", True)


def test_the_forecast_stays_beside_the_measurement(workspace):
    plan(workspace, large=on_cpu("256M"), small=on_cpu("8M"))
    fit(workspace, config=DENSE)
    workspace.collect(candidate="large", log=good_log())
    workspace.collect(candidate="small", log=failed_log())
    large, small = fit(workspace, code=1).values()
    tokens = next(each for each in large["measured"] if each["name"] == "fit.tokens")
    assert [tokens[key] for key in ("forecast", "measured", "agrees", "independent")] == [[5760] * 2, 5760, True, True]
    assert (large["class"], small["class"], large["changed"]) == ("math-qualified", "empirically-disqualified", False)
    assert "engine.kv_cache_tokens 5,760 5,760 agrees" in " ".join(workspace.run("fit", "large").out.split())


def test_a_start_that_came_up_does_not_refute_a_forecast_that_it_misses_a_floor(workspace):
    plan(workspace, CONTEXT.replace("512", "8192"), large=on_cpu("256M"))
    assert fit(workspace, config=DENSE)["large"]["fits"] is False
    workspace.collect(candidate="large", log=good_log())
    agreed = {each["name"]: each["agrees"] for each in fit(workspace)["large"]["measured"]}
    assert (agreed["fit.tokens"], agreed["fit.fits"]) == (True, None)


def test_a_start_that_came_up_outweighs_the_arithmetic(workspace):
    plan(workspace, large=on_cpu("256M"))
    assert fit(workspace, config={**DENSE, "num_hidden_layers": 3000}, code=1)["large"]["fits"] is False
    workspace.collect(candidate="large", log=good_log())
    result = workspace.run("fit", "--prune")
    assert "DIFFERS" in result.out
    assert "a real start of it came up" in result.err
    assert workspace.verdict("large") == "qualified"


def test_a_retracted_pruning_is_not_made_again(workspace):
    plan(workspace, small=on_cpu("8M"))
    fit(workspace, "--prune", config=DENSE)
    [pruning] = workspace.events("candidate.pruned")
    workspace.retract(pruning["id"])
    assert fit(workspace, "--prune", code=1)["small"]["pruned"] is False


def test_more_memory_and_offload_are_forecast_from_one_start(workspace):
    found = calibrated(workspace, on_gpu(0.93, 131072, "--cpu-offload-gb 3"))
    assert (found["kv_cache_gib"], found["kv_cache_gib_range"]) == (9.64, [9.47, 9.8])
    assert (found["class"], found["block_tokens"]) == ("benchmark-survivor", 800)

    history = history_of(workspace)
    cited = [each for each in modeled_facts(history, history.entry("other")) if each.fact.name == "fit.tokens"]
    assert {each.basis for each in cited} == {"modeled"}
    config, log = sorted(cited, key=lambda each: each.file.name)
    assert "/text_config/head_dim" in {citation.pointer for citation in config.fact.citations}
    assert {4, 6} <= {citation.line for citation in log.fact.citations}

    workspace.collect(candidate="other", log=gpu_log(0.93, 131072, 9.7, 138519, minute=1, cpu_offload_gb=3))
    history = history_of(workspace)
    measured = forecast_of(history, history.entry("other")).measurements
    assert (measured[0].forecast, measured[0].observed.value) == (9.64, 9.7)
    assert all(each.agrees and each.independent for each in measured)
    assert support(workspace) == ([], [])


def test_settings_alone_take_the_rest_from_the_start(workspace):
    settings = f'model = "{HYBRID_MODEL}"\nsettings = {{ gpu_memory_utilization = %s }}'
    plan(workspace, base=settings % "0.87", other=settings % "0.93, cpu_offload_gb = 3, max_model_len = 131072")
    workspace.collect(candidate="base", log=gpu_log())
    found = fit(workspace, "other", "--from", "base", config=HYBRID, code=0)["other"]
    assert (found["kv_cache_gib"], found["demand_bytes"]) == (9.64, 9804185600)


@pytest.mark.parametrize(
    ("other", "free", "feasibility", "open_or_failed"),
    [
        (on_gpu(0.93, 131072), "30.2", "modeled-infeasible", {"cache": False}),
        (on_gpu(0.95), "30.2", "modeled-infeasible", {"startup": False}),
        (on_gpu(0.95), None, "unresolved", {"startup": None}),
        (on_gpu(0.86), None, "benchmark-survivor", {}),
        (on_gpu(0.93, 131072, "--cpu-offload-gb 2.5"), "30.2", "unresolved", {"cache": None}),
        (on_gpu(0.93, 131072, "--cpu-offload-gb 3 --cpu-offload-params visual"), "30.2", "unresolved", {"cache": None}),
    ],
)
def test_only_a_best_case_that_fails_prunes(workspace, other, free, feasibility, open_or_failed):
    found = calibrated(workspace, other, samples=gpu_samples(3000), free=free)
    assert {name: value for name, value in holds(found).items() if not value} == open_or_failed
    assert (found["class"], found["pruned"]) == (feasibility, feasibility == "modeled-infeasible")


@pytest.mark.parametrize(
    ("other", "samples", "feasibility"),
    [
        (on_gpu(0.93), gpu_samples(3200), "benchmark-survivor"),
        (on_gpu(0.93), gpu_samples(3000), "unresolved"),
        (on_gpu(0.93), gpu_samples(2700), "policy-infeasible"),
        (on_gpu(0.93), None, "unresolved"),
        (on_gpu(0.87, more="--kv-cache-memory-bytes 7G"), gpu_samples(3000), "policy-infeasible"),
    ],
)
def test_the_plans_headroom_floor(workspace, other, samples, feasibility):
    found = calibrated(workspace, other, HEADROOM, samples)
    assert (found["class"], found["pruned"]) == (feasibility, feasibility == "policy-infeasible")


def test_a_failed_start_still_shows_what_is_free(workspace):
    plan(workspace, base=on_gpu(0.95), other=on_gpu(0.96))
    workspace.collect(candidate="base", log=gpu_log(0.95, fails=True))
    base, other = fit(workspace, config=HYBRID, code=1).values()
    assert (base["class"], other["class"]) == ("empirically-disqualified", "modeled-infeasible")
    assert "no start that came up" in workspace.refused("fit", "--from", "base")


def test_other_working_memory_carries_over_only_on_request(workspace):
    found = calibrated(workspace, on_gpu(0.9, more="--max-num-seqs 512"))
    assert (found["class"], found["kv_cache_gib"]) == ("unresolved", None)
    assert "--max-num-seqs" in found["unresolved"][0]
    assert fit(workspace, "other", "--from", "base", code=0)["other"]["kv_cache_gib"] == 5.68


def test_other_weights_never_carry_over(workspace):
    calibrated(workspace, on_gpu(0.9, more="-q fp8"))
    assert "--quantization" in fit(workspace, "other", "--from", "base", code=3)["other"]["unresolved"][0]


def test_arithmetic_that_misses_a_real_start_rules_nothing_out(workspace):
    found = calibrated(workspace, on_gpu(0.93, 131072), tokens=70000)
    assert (found["class"], found["pruned"]) == ("unresolved", False)
    assert "does not give the capacity" in found["unresolved"][0]


def test_a_good_start_does_not_resolve_an_unmodelled_architecture(workspace):
    calibrated(workspace, on_gpu(0.9))
    base = fit(workspace, "base", config={**HYBRID, "model_type": "novel"}, code=3)["base"]
    assert (base["class"], base["tokens"]) == ("unresolved", None)


def test_a_retracted_start_calibrates_nothing(workspace):
    assert calibrated(workspace, on_gpu(0.9))["fits"] is True
    workspace.retract(workspace.events("run.started")[0]["id"])
    assert "no start of this model" in fit(workspace, "other", code=3)["other"]["unresolved"][0]


def test_another_engine_or_model_is_not_guessed_at(workspace):
    plan(workspace, a='model = "/models/a"\nengine = "sglang"', b='model = "/models/b"')
    a, b = fit(workspace, "--prune", code=3).values()
    assert "'sglang'" in a["unresolved"][0]
    assert "--config" in b["unresolved"][1]
    assert "several" in workspace.refused("fit", "--config", workspace.write(DENSE))


def test_a_pin_supplies_the_config(workspace):
    plan(workspace, large=on_cpu("256M"))
    with workspace.writer().commit() as commit:
        file = File(name="config.json", object=commit.store([json.dumps(DENSE).encode()]))
        pinned = SourcePinned(
            source="hub",
            name=MODEL,
            locator=f"https://huggingface.co/{MODEL}/tree/{REVISION}",
            revision=REVISION,
            retrieved_at="2026-03-02T10:00:00Z",
            mutability="immutable",
            assertor="huggingface.co",
            files=[ModelFile(path="config.json", size=file.object.size, file=file)],
        )
        pin = commit.add(pinned)
    assert fit(workspace, code=0)["large"]["tokens"] == [5760, 5760]
    assert history_of(workspace).of(FactsModeled)[0].body.config == file
    recipe = workspace.run("fit", "--config", pin[:8], "--context", "512", "--kv-bytes", "1G", "--json")
    assert recipe.json["demand_bytes"] == 512 * 30 * 768


def test_a_forged_forecast_is_found(workspace):
    plan(workspace, large=on_cpu("256M"))
    fit(workspace, config=DENSE)
    [honest] = history_of(workspace).of(FactsModeled)
    forged = honest.body.forecast.model_copy(update={"feasibility": "proven-infeasible"})
    with workspace.writer().commit() as commit:
        commit.add(honest.body.model_copy(update={"forecast": forged}))
        commit.add(honest.body.model_copy(update={"method": 99}))
    [wrong], [unsettled] = support(workspace)
    assert "is not what its config, plan and starts give" in wrong
    assert "method 99" in unsettled


def test_a_start_calibrates_no_other_version_of_the_engine(workspace):
    versions = '\nmatrix.engine_version = ["0.29", "0.32"]'
    plan(workspace, base=on_gpu(0.87) + '\nengine_version = "0.29"', other=on_gpu(0.75) + versions)
    workspace.collect(candidate="base", log=gpu_log())
    found = fit(workspace, "other-*", "--prune", config=HYBRID)
    assert {name: each["pruned"] for name, each in found.items()} == {"other-0.29": True, "other-0.32": False}
    assert "engine_version" in workspace.refused("fit", "other-0.32", "--from", "base")


def test_a_version_that_the_arithmetic_is_not_of_is_not_pruned(workspace):
    plan(workspace, small=on_cpu("1M") + '\nmatrix.engine_version = ["0.3", "0.30.1", "0.32.4", "1.0"]')
    found = fit(workspace, "--prune", config=DENSE)
    assert [name for name, each in found.items() if each["pruned"]] == ["small-0.30.1", "small-0.32.4"]
