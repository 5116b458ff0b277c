"""A profile's `hardware`. It is `observed` only where runs show both the accelerator and how many there are."""

from typing import Any

from ledger.state.run import Observed
from projections.documents.capsule.field_resolver import FieldResolver, SourcedValue
from projections.documents.capsule.setup import Setup
from projections.documents.capsule.wording import line
from projections.judge.run_view import RunView
from projections.judge.trace import Traced, events_behind


def hardware(setup: Setup, sheet: FieldResolver) -> dict[str, Any]:
    table, declared = setup.table, setup.candidate.hardware
    cpu = _cpu(setup)

    def fill(name: str, *choices: SourcedValue | None) -> SourcedValue:
        return sheet.fill(name, f"capsule.{name}", *choices, otherwise="unknown")

    model = fill(
        "accelerator", cpu or setup.observed("gpu.model"), setup.declared(table.accelerator or declared.gpu, line)
    )
    count = fill(
        "accelerator_count",
        cpu.saying(1) if cpu else setup.observed("gpu.count"),
        setup.declared(declared_count(setup)),
    )
    bases = {model.basis, count.basis}
    visibility = "observed" if bases == {"observed"} else "declared" if bases <= {"observed", "declared"} else "unknown"
    events = [*events_behind(model), *events_behind(count)]
    driver = cpu.saying("none: the engine ran on the CPU") if cpu else setup.observed("gpu.driver")
    return {
        "visibility": Traced(visibility, events),
        "accelerators": Traced([{"model": model, "count": count}] if visibility != "unknown" else [], events),
        "driver": fill("driver", driver, setup.declared(table.driver or declared.driver, line)),
        "compute_stack": fill("compute_stack", setup.declared(table.compute_stack, line)),
        "interconnect": fill("interconnect", setup.declared(table.interconnect, line)),
        "topology": fill("topology", setup.declared(table.topology, line)),
    }


def declared_count(setup: Setup) -> int | None:
    candidate = setup.candidate
    listed = 0 if candidate.gpus == "all" else len(candidate.gpus)
    return setup.table.accelerator_count or candidate.hardware.gpu_count or listed or None


def _cpu(setup: Setup) -> SourcedValue | None:
    """The machine's processor, where the server was started on that machine and is vLLM's CPU build."""
    signs = [seen for view in setup.witnesses if view.run.mode == "launched" for seen in _signs_of_cpu(view)]
    cpu = setup.observed("server.cpu") if signs and setup.engine.has_vllm_internals else None
    return cpu and SourcedValue(cpu.value, facts=[*cpu.facts, *signs], basis=cpu.basis)


def _signs_of_cpu(view: RunView) -> list[Observed]:
    """That no GPU was sampled proves nothing, since only NVIDIA's are. But by the time that it sizes its cache,
    every build for a GPU has named an attention backend and the memory that the weights took."""
    if built := [seen for seen in view.stated("engine.version") if str(seen.value).endswith("+cpu")]:
        return built
    sized = view.fact("engine.kv_cache_gib")
    on_gpu = any(map(view.fact, ("gpu.samples", "engine.attention_backend", "engine.weights_gib")))
    return [sized] if sized and not on_gpu else []
