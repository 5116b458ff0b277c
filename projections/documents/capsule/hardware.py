"""A profile's `hardware`. It is `observed` only where runs show both the accelerator and how many there are."""

import math
import re
from typing import Any

from ledger.state.run import Observed
from ledger.wording import count
from projections.documents.capsule.field_resolver import FieldResolver, SourcedValue, combined
from projections.documents.capsule.parallelism import ranks
from projections.documents.capsule.setup import Setup
from projections.documents.capsule.wording import line
from projections.judge.run_view import RunView
from projections.judge.trace import Traced, events_behind

_STACKS = {"cuda": "CUDA", "rocm": "ROCm", "cpu": "CPU", "xpu": "XPU", "tpu": "TPU"}
_BUILD = re.compile(r"\+(?:.*\.)?(?:cu(?P<CUDA>\d{2})|rocm(?P<ROCm>\d))(?P<minor>\d)")


def hardware(setup: Setup, sheet: FieldResolver) -> dict[str, Any]:
    table, declared = setup.table, setup.candidate.hardware
    on_cpu, used = ran_on_the_cpu(setup), ranks(setup)
    cpu = on_cpu and _processor(setup, on_cpu)

    def fill(name: str, *choices: SourcedValue | None) -> SourcedValue:
        return sheet.fill(name, f"capsule.{name}", *choices, otherwise="unknown")

    model = fill(
        "accelerator",
        cpu if on_cpu else setup.observed("gpu.model") or setup.observed("engine.gpu_model"),
        setup.declared(table.accelerator or declared.gpu, line),
        on_cpu and on_cpu.saying("CPU; the log does not name its model"),
    )
    sampled = None if on_cpu else setup.observed("gpu.count")
    # Samples may hold idle GPUs too, or be those of one node among several.
    counted = used if sampled and used and used.basis == "observed" else sampled
    number = fill(
        "accelerator_count",
        (cpu or on_cpu).saying(1) if on_cpu else counted,
        setup.declared(setup.declared_devices),
        used,
    )
    bases = {model.basis, number.basis}
    visibility = "observed" if bases == {"observed"} else "declared" if bases <= {"observed", "declared"} else "unknown"
    events = [*events_behind(model), *events_behind(number)]
    driver = on_cpu.saying("none: the engine ran on the CPU") if on_cpu else setup.observed("gpu.driver")
    alone = used.saying("none: the engine ran on one device") if used and used.value == 1 else None
    return {
        "visibility": Traced(visibility, events),
        "accelerators": Traced([{"model": model, "count": number}] if visibility != "unknown" else [], events),
        "driver": fill("driver", driver, setup.declared(table.driver or declared.driver, line)),
        "compute_stack": fill("compute_stack", setup.declared(table.compute_stack, line), _stack(setup, on_cpu)),
        "interconnect": fill("interconnect", setup.declared(table.interconnect, line), alone),
        "topology": fill("topology", setup.declared(table.topology, line), _topology(setup, used, sampled)),
    }


def _stack(setup: Setup, on_cpu: SourcedValue | None) -> SourcedValue | None:
    """A wheel for another CUDA than the usual one has that in its version, as `0.11.0+cu129`."""
    version = setup.observed("engine.version")
    if version and (build := _BUILD.search(version.value or "")):
        name = "CUDA" if build["CUDA"] else "ROCm"
        return version.saying(f"{name} {build[name]}.{build['minor']}, by the engine's build")
    if on_cpu:
        return on_cpu.saying(f"{setup.engine.title} on the CPU")
    return setup.observed("engine.device", lambda device: f"{_STACKS.get(device, device)}; its version is not logged")


def _topology(setup: Setup, used: SourcedValue | None, sampled: SourcedValue | None) -> SourcedValue | None:
    """The machine is the one that started the server, which may have had ranks on others."""
    parts = [used.saying(count(used.value, "rank"))] if used else []
    if used and sampled and sampled.value not in (None, used.value):
        parts.append(sampled.saying(f"{count(sampled.value, 'GPU')} sampled"))
    machine = [setup.observed(f"server.{name}") for name in ("os", "arch", "cpu_count")]
    machine.append(setup.observed("server.ram_gib", math.floor))
    if all(each and each.value for each in machine) and all(view.run.mode == "launched" for view in setup.witnesses):
        system, arch, cores, ram = (each.value for each in filter(None, machine))
        parts.append(combined(f"started on {system} {arch} with {count(cores, 'core')} and {ram} GiB of RAM", *machine))
    return combined("; ".join(part.value for part in parts), *parts, basis=parts[0].basis) if parts else None


def _processor(setup: Setup, on_cpu: SourcedValue) -> SourcedValue | None:
    """The machine's own, where the server was started on that machine."""
    is_launched = any(view.run.mode == "launched" and _signs_of_cpu(setup, view) for view in setup.witnesses)
    cpu = setup.observed("server.cpu") if is_launched else None
    return cpu and combined(cpu.value, cpu, on_cpu)


def ran_on_the_cpu(setup: Setup) -> SourcedValue | None:
    signs = [seen for view in setup.witnesses for seen in _signs_of_cpu(setup, view)]
    others = [seen for seen in setup.facts("engine.device") if seen.value != "cpu"]
    return SourcedValue(None, facts=[*signs, *others], basis="disputed" if others else "observed") if signs else None


def _signs_of_cpu(setup: Setup, view: RunView) -> list[Observed]:
    """That no GPU was sampled proves nothing, since only NVIDIA's are. Version 1 of the log parser gave no device, but
    by the time that vLLM sizes its cache, every build for a GPU has named an attention backend and the weights' memory.
    """
    if device := view.fact("engine.device"):
        return [device] if device.value == "cpu" else []
    if view.run.mode != "launched" or not setup.engine.has_vllm_internals:
        return []
    if built := [seen for seen in view.stated("engine.version") if str(seen.value).endswith("+cpu")]:
        return built
    sized = view.fact("engine.kv_cache_gib")
    on_gpu = any(map(view.fact, ("gpu.samples", "engine.attention_backend", "engine.weights_gib")))
    return [sized] if sized and not on_gpu else []
