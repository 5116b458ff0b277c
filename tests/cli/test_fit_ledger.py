"""`fit` in a ledger: calibration, the plan's floors, pruning, and the measurement beside the forecast."""

import json

import pytest

from cli import fit_ledger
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
    monkeypatch.setattr(fit_ledger, "has_accelerator", lambda: False)


def on_cpu(cache):
    command = f"vllm serve {{model}} --dtype float32 --max-model-len 512 --kv-cache-memory {cache}"
    return f'model = "{MODEL}"\nrevision = "{REVISION}"\ncommand = {json.dumps(command.split())}'


def on_gpu(fraction, context=32768, more=""):
    command = f"vllm serve {{model}} --no-enable-prefix-caching --max-model-len {context} {more}".split()
    command += ["--gpu-memory-utilization", str(fraction), "--speculative-config", json.dumps(MTP)]
    return f'model = "{HYBRID_MODEL}"\ncommand = {json.dumps(command)}'


def plan(desk, gates="", **candidates):
    tables = "".join(f"[candidates.{name}]\n{table}\n" for name, table in candidates.items())
    desk.run("plan", desk.write(f'name = "trial"\n{tables}{STARTED}{gates}', "plan.toml"))


def fit(desk, *arguments, config=None, code=None):
    given = ("--config", desk.write(config, "config.json")) if config else ()
    return desk.run("fit", *arguments, *given, "--json", code=code).json["candidates"]


def calibrated(desk, other, gates="", samples=None, **log):
    """The forecast for another recipe, after a start at 0.87."""
    plan(desk, gates, base=on_gpu(0.87), other=other)
    desk.collect(candidate="base", log=gpu_log(**log), **({"gpu": samples} if samples else {}))
    return fit(desk, "other", "--prune", config=HYBRID)["other"]


def holds(found):
    return {condition["name"]: condition["holds"] for condition in found["conditions"]}


def history_of(desk):
    return verified_history(LedgerFolder(desk.ledger))


def support(desk):
    return fit_ledger.check_support(LedgerFolder(desk.ledger), history_of(desk))


def test_only_prune_prunes_and_a_second_time_changes_nothing(desk):
    plan(desk, CONTEXT, large=on_cpu("256M"), small=on_cpu("8M"))
    found = fit(desk, config=DENSE, code=1)
    assert (found["large"]["tokens"], found["large"]["block_tokens"]) == ([5760, 5760], 128)
    assert desk.verdict("small") == "incomplete"

    fit(desk, "--prune", code=1)
    events = desk.events()
    assert not any(each["changed"] for each in fit(desk, "--prune", code=1).values())
    assert (desk.events(), len(desk.events("facts.modeled"))) == (events, 2)
    assert (desk.verdict("small"), desk.verdict("large")) == ("pruned", "incomplete")
    assert desk.states("large")["context"] != "passed"
    assert support(desk) == ([], [])


def test_this_machine_narrows_the_figures_and_decides_nothing(desk, monkeypatch):
    plan(desk, large=on_cpu("256M"), close=on_cpu("25M"))  # enough at blocks of 16, and not at 128
    found = fit(desk, "--prune", config=DENSE, code=3)
    assert (found["close"]["fits"], found["close"]["pruned"]) == (None, False)
    monkeypatch.setattr(fit_ledger, "has_accelerator", lambda: True)
    assert fit(desk, "large", code=0)["large"]["tokens"] == [5760, 5824]

    desk.collect(candidate="large", log=good_log())
    close = fit(desk, "close", "--prune", code=1)["close"]
    assert (close["block_tokens"], close["class"], close["pruned"]) == (128, "proven-infeasible", True)


def test_the_forecast_stays_beside_the_measurement(desk):
    plan(desk, large=on_cpu("256M"), small=on_cpu("8M"))
    fit(desk, config=DENSE)
    desk.collect(candidate="large", log=good_log())
    desk.collect(candidate="small", log=failed_log())
    large, small = fit(desk, code=1).values()
    tokens = next(each for each in large["measured"] if each["name"] == "fit.tokens")
    assert [tokens[key] for key in ("forecast", "measured", "agrees", "independent")] == [[5760] * 2, 5760, True, True]
    assert (large["class"], small["class"], large["changed"]) == ("math-qualified", "empirically-disqualified", False)
    assert "engine.kv_cache_tokens 5,760 5,760 agrees" in " ".join(desk.run("fit", "large").out.split())


def test_a_start_that_came_up_does_not_refute_a_forecast_that_it_misses_a_floor(desk):
    plan(desk, CONTEXT.replace("512", "8192"), large=on_cpu("256M"))
    assert fit(desk, config=DENSE)["large"]["fits"] is False
    desk.collect(candidate="large", log=good_log())
    agreed = {each["name"]: each["agrees"] for each in fit(desk)["large"]["measured"]}
    assert (agreed["fit.tokens"], agreed["fit.fits"]) == (True, None)


def test_a_start_that_came_up_outweighs_the_arithmetic(desk):
    plan(desk, large=on_cpu("256M"))
    assert fit(desk, config={**DENSE, "num_hidden_layers": 3000}, code=1)["large"]["fits"] is False
    desk.collect(candidate="large", log=good_log())
    result = desk.run("fit", "--prune")
    assert "DIFFERS" in result.out
    assert "a real start of it came up" in result.err
    assert desk.verdict("large") == "qualified"


def test_a_retracted_pruning_is_not_made_again(desk):
    plan(desk, small=on_cpu("8M"))
    fit(desk, "--prune", config=DENSE)
    [pruning] = desk.events("candidate.pruned")
    desk.retract(pruning["id"])
    assert fit(desk, "--prune", code=1)["small"]["pruned"] is False


def test_more_memory_and_offload_are_forecast_from_one_start(desk):
    found = calibrated(desk, on_gpu(0.93, 131072, "--cpu-offload-gb 3"))
    assert (found["kv_cache_gib"], found["kv_cache_gib_range"]) == (9.64, [9.47, 9.8])
    assert (found["class"], found["block_tokens"]) == ("benchmark-survivor", 800)

    history = history_of(desk)
    cited = [each for each in modeled_facts(history, history.entry("other")) if each.fact.name == "fit.tokens"]
    assert {each.basis for each in cited} == {"modeled"}
    config, log = sorted(cited, key=lambda each: each.file.name)
    assert "/text_config/head_dim" in {citation.pointer for citation in config.fact.citations}
    assert {4, 6} <= {citation.line for citation in log.fact.citations}

    desk.collect(candidate="other", log=gpu_log(0.93, 131072, 9.7, 138519, minute=1, cpu_offload_gb=3))
    history = history_of(desk)
    measured = forecast_of(history, history.entry("other")).measurements
    assert (measured[0].forecast, measured[0].observed.value) == (9.64, 9.7)
    assert all(each.agrees and each.independent for each in measured)
    assert support(desk) == ([], [])


def test_settings_alone_take_the_rest_from_the_start(desk):
    settings = f'model = "{HYBRID_MODEL}"\nsettings = {{ gpu_memory_utilization = %s }}'
    plan(desk, base=settings % "0.87", other=settings % "0.93, cpu_offload_gb = 3, max_model_len = 131072")
    desk.collect(candidate="base", log=gpu_log())
    found = fit(desk, "other", "--from", "base", config=HYBRID, code=0)["other"]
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
def test_only_a_best_case_that_fails_prunes(desk, other, free, feasibility, open_or_failed):
    found = calibrated(desk, other, samples=gpu_samples(3000), free=free)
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
def test_the_plans_headroom_floor(desk, other, samples, feasibility):
    found = calibrated(desk, other, HEADROOM, samples)
    assert (found["class"], found["pruned"]) == (feasibility, feasibility == "policy-infeasible")


def test_a_failed_start_still_shows_what_is_free(desk):
    plan(desk, base=on_gpu(0.95), other=on_gpu(0.96))
    desk.collect(candidate="base", log=gpu_log(0.95, fails=True))
    base, other = fit(desk, config=HYBRID, code=1).values()
    assert (base["class"], other["class"]) == ("empirically-disqualified", "modeled-infeasible")
    assert "no start that came up" in desk.refused("fit", "--from", "base")


def test_other_working_memory_carries_over_only_on_request(desk):
    found = calibrated(desk, on_gpu(0.9, more="--max-num-seqs 512"))
    assert (found["class"], found["kv_cache_gib"]) == ("unresolved", None)
    assert "--max-num-seqs" in found["unresolved"][0]
    assert fit(desk, "other", "--from", "base", code=0)["other"]["kv_cache_gib"] == 5.68


def test_other_weights_never_carry_over(desk):
    calibrated(desk, on_gpu(0.9, more="-q fp8"))
    assert "--quantization" in fit(desk, "other", "--from", "base", code=3)["other"]["unresolved"][0]


def test_arithmetic_that_misses_a_real_start_rules_nothing_out(desk):
    found = calibrated(desk, on_gpu(0.93, 131072), tokens=70000)
    assert (found["class"], found["pruned"]) == ("unresolved", False)
    assert "does not give the capacity" in found["unresolved"][0]


def test_a_good_start_does_not_resolve_an_unmodelled_architecture(desk):
    calibrated(desk, on_gpu(0.9))
    base = fit(desk, "base", config={**HYBRID, "model_type": "novel"}, code=3)["base"]
    assert (base["class"], base["tokens"]) == ("unresolved", None)


def test_a_retracted_start_calibrates_nothing(desk):
    assert calibrated(desk, on_gpu(0.9))["fits"] is True
    desk.retract(desk.events("run.started")[0]["id"])
    assert "no start of this model" in fit(desk, "other", code=3)["other"]["unresolved"][0]


def test_another_engine_or_model_is_not_guessed_at(desk):
    plan(desk, a='model = "/models/a"\nengine = "sglang"', b='model = "/models/b"')
    a, b = fit(desk, "--prune", code=3).values()
    assert "'sglang'" in a["unresolved"][0]
    assert "--config" in b["unresolved"][1]
    assert "several" in desk.refused("fit", "--config", desk.write(DENSE))


def test_a_pin_supplies_the_config(desk):
    plan(desk, large=on_cpu("256M"))
    with desk.writer().commit() as commit:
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
    assert fit(desk, code=0)["large"]["tokens"] == [5760, 5760]
    assert history_of(desk).of(FactsModeled)[0].body.config == file
    recipe = desk.run("fit", "--config", pin[:8], "--context", "512", "--kv-bytes", "1G", "--json")
    assert recipe.json["demand_bytes"] == 512 * 30 * 768


def test_a_forged_forecast_is_found(desk):
    plan(desk, large=on_cpu("256M"))
    fit(desk, config=DENSE)
    [honest] = history_of(desk).of(FactsModeled)
    forged = honest.body.forecast.model_copy(update={"feasibility": "proven-infeasible"})
    with desk.writer().commit() as commit:
        commit.add(honest.body.model_copy(update={"forecast": forged}))
        commit.add(honest.body.model_copy(update={"method": 99}))
    [wrong], [unsettled] = support(desk)
    assert "is not what its config, plan and starts give" in wrong
    assert "method 99" in unsettled
