"""The declared hardware against the GPU samples, and against what the log shows of its device."""

import re
from collections.abc import Iterator
from math import prod

from pydantic import JsonValue

from ledger.patterns import LazyPattern
from ledger.plan.comparison import is_number
from ledger.wording import count
from projections.judge.identity.declared import declared_by
from projections.judge.identity.findings import Findings
from projections.judge.reason_codes import Code, Reason
from projections.judge.run_view import Check, RunView

_NO_GPU = LazyPattern(r"\b(?:cpu|none|xeon|epyc|graviton\d?)\b")
# Each maker's products, and the devices that they can be. PyTorch calls an AMD GPU cuda too.
_MAKERS = {
    r"\b(?:nvidia|geforce|tesla|quadro|[rg]tx\d*|(?:g?[hb]|[alv])\d{1,3}[gs]?|t4)\b": ("cuda", "vulkan", "opencl"),
    r"\b(?:amd|radeon|instinct|mi\d{2,3}[ax]?)\b": ("cuda", "rocm", "vulkan", "opencl"),
}
_OTHER_MAKERS = LazyPattern(r"\b(?:intel|arc|tpu|apple|ascend|gaudi\d?)\b")
_SIZE = LazyPattern(r"\b(\d{1,4}) ?gi?b\b")
# Two names are of different products if both have one of these, and none in common.
_TRAITS = (
    LazyPattern(r"\b(?:[rg]tx|rx)?(?!(?:sxm|hbm)\d|\d+ ?(?:gi?b|x)\b)([a-z]{0,3}\d{1,4}[a-z]{0,2})\b"),
    LazyPattern(r"\b(pcie|nvl|sxm)\d?\b"),
    LazyPattern(r"\b(turing|ampere|ada|blackwell)\b"),
)
_GEFORCE = LazyPattern(r"\b[rg]tx ?[1-5]0[5-9]0\b((?: ti| super)*)")
_SHARES_MEMORY = LazyPattern(r"\b(?:g[hb]\d+|spark|jetson|orin|thor|apple|m\d|ryzen)\b")
# The words that a name may have or lack. rocm-smi's names for one product differ in these from machine to machine.
_NVIDIA_WORDS = ("nvidia", "geforce")
_AMD_WORDS = ("amd", "instinct", "radeon", "graphics", "oam")
LARGEST_MACHINE = 8
_SPREAD_OVER_MACHINES = ("nnodes", "data_parallel_size_local", "data_parallel_rank", "data_parallel_address")


def against_the_samples(view: RunView) -> Iterator[Check]:
    hardware = view.entry.candidate.hardware
    if hardware.gpu:
        sampled = view.fact("gpu.model")
        optional = _AMD_WORDS if sampled and sampled.evidence.body.parser.name == "rocm-smi" else _NVIDIA_WORDS
        yield view.check(
            "gpu.model", hardware.gpu, lambda seen, wanted: _product(seen, optional) == _product(wanted, optional)
        )
    if hardware.gpu_count:
        yield view.check("gpu.count", hardware.gpu_count)
    if hardware.driver:
        yield view.check("gpu.driver", hardware.driver)


def against_the_log(view: RunView) -> Findings:
    checks = (*_device_checks(view), *_product_checks(view), *_count_checks(view))
    return Findings([check for check in checks if check.fact not in view.entry.candidate.expect])


def are_different_products(one: JsonValue, other: JsonValue) -> bool:
    """A plan may say `H100` for `NVIDIA H100 80GB HBM3`, which is neither the same name nor another product."""
    traits = [[set(trait.findall(_plain(name))) for name in (one, other)] for trait in (*_TRAITS, _GEFORCE)]
    traits.append([_sizes_gib(one), _sizes_gib(other)])
    return any(first and second and first.isdisjoint(second) for first, second in traits)


def is_usable_part(usable_gib: float, total_gib: float) -> bool:
    """The driver and error correction take some of a GPU's memory: an L4 of 24 GB has 22 GiB."""
    return 0.85 * total_gib <= usable_gib <= 1.05 * total_gib


def _device_checks(view: RunView) -> Iterator[Check]:
    hardware, device = view.entry.candidate.hardware, view.fact("engine.device")
    name = _plain(hardware.gpu or "")
    if not device or not (name or hardware.gpu_count):
        return
    makers = () if _OTHER_MAKERS.search(name) else _MAKERS.items()
    possible = next((devices for maker, devices in makers if re.search(maker, name)), None)
    fits = device.value in possible if possible else (device.value == "cpu") == bool(_NO_GPU.search(name))
    if not fits:
        because = Reason(Code.NOT_THE_HARDWARE, needed=hardware.gpu or count(hardware.gpu_count or 0, "GPU"))
        yield Check("engine.device", "!=", device.value, False, device, because=because)


def _product_checks(view: RunView) -> Iterator[Check]:
    if not (declared := view.entry.candidate.hardware.gpu):
        return
    if seen := view.fact("engine.gpu_model"):
        is_same = _product(seen.value) == _product(declared)
        if is_same or are_different_products(seen.value, declared):
            yield Check("engine.gpu_model", "==", declared, is_same, seen, stands_for="gpu.model")
    memory, sizes = view.fact("engine.gpu_memory_gib"), _sizes_gib(declared)
    if memory and is_number(gib := memory.value) and sizes and not any(is_usable_part(gib, size) for size in sizes):
        because = Reason(Code.NOT_THE_HARDWARE, needed=declared)
        yield Check("engine.gpu_memory_gib", "==", max(sizes), False, memory, because=because)


def _sizes_gib(name: JsonValue) -> set[int]:
    """What one GPU may have by its name, as in `2x A100 (160GB)`. The size in `GH200 480GB` is not the GPU's."""
    plain = _plain(name)
    if _SHARES_MEMORY.search(plain) or "mig" in plain.split():
        return set()
    counts = [1, *(int(one or other) for one, other in re.findall(r"\b([1-9]\d?) ?x\b|\bx ?([1-9]\d?)\b", plain))]
    return {int(size) // number for size in _SIZE.findall(plain) for number in counts}


def _count_checks(view: RunView) -> Iterator[Check]:
    """Fewer ranks than GPUs contradict nothing: the plan may describe the machine. Nor do ranks on other machines."""
    declared, device = view.entry.candidate.hardware.gpu_count, view.fact("engine.device")
    facts = (view.fact(f"engine.{kind}_parallel") for kind in ("tensor", "pipeline", "data"))
    sizes = [(int(each.value), each) for each in facts if each and is_number(each.value)]
    if not declared or not sizes or (device and device.value == "cpu"):
        return
    ranks, largest = prod(size for size, _ in sizes), max(sizes, key=lambda each: each[0])[1]
    if ranks > declared and not _may_span_machines(view, ranks):
        because = Reason(Code.TOO_MANY_RANKS, found=ranks, needed=declared)
        yield Check(largest.fact.name, "<=", declared, False, largest, stands_for="gpu.count", because=because)
    elif ranks == declared and device:
        yield Check(largest.fact.name, "<=", declared, True, largest, stands_for="gpu.count")


def _may_span_machines(view: RunView, ranks: int) -> bool:
    """Then `gpu_count` may be one machine's. With no flag for it, the plan itself must ask for those ranks."""
    parts = {name: value for each in declared_by(view.entry.candidate).options for name, value in each.parts.items()}
    sizes = [parts.get(f"{kind}_parallel_size", 1) for kind in ("tensor", "pipeline", "data")]
    if prod(filter(is_number, sizes)) == ranks and (sizes[1] != 1 or ranks > LARGEST_MACHINE):
        return True
    backends = (view.fact(f"requested.{name}_backend") for name in ("distributed_executor", "data_parallel"))
    given = (each for name in _SPREAD_OVER_MACHINES if (each := view.fact(f"requested.{name}")))
    return any(each and each.value == "ray" for each in backends) or any(
        each.value is not None and (each.fact.name, each.value) != ("requested.nnodes", 1) for each in given
    )


def _plain(name: JsonValue) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", re.sub(r"(?<=\d)(?=ti\b|super\b)", " ", str(name).lower())))


def _product(name: JsonValue, optional: tuple[str, ...] = _NVIDIA_WORDS) -> list[str]:
    return [word for word in _plain(name).split() if word not in optional]
