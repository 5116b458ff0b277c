"""What a start ran on. No one line settles that, so clues are gathered and weighed at the end."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from collectors.parsers.logs import arguments
from collectors.parsers.logs.engine import Cited, Clue, LogSyntax, compiled, loosely
from collectors.parsers.logs.lines import Line
from collectors.parsers.logs.wrapped import Rest

_MOST_VALUES = 64
_KINDS = {"hip": "rocm", "aiter": "rocm", "nvidia": "cuda", "mtl": "metal"}
_PRODUCT = re.compile(r"[\w ()+./-]{2,100}")
_DRIVER = re.compile(r" \((?:RADV|NVK|LLVM|AMD) [^()]*\)$")
# An AMD card that its driver cannot name, and the name that vLLM gives every kind of H200.
_NO_PRODUCT = re.compile(r"(?:AMD Radeon|Intel)\b(?:\(R\)| ?\(TM\))? Graphics|NVIDIA_H200$")
_PLAIN_CLUES = (Clue.CONFIGURED, Clue.PIPELINE_PARALLEL)
"""The count of replicas turns on other settings too, which a wrapped list may have lost."""
_DATA_PARALLEL_RANK = re.compile(r"_DP(\d{1,5})")


class Sighting(NamedTuple):
    clue: Clue
    value: str
    line: int


def sightings(engine: LogSyntax, line: Line) -> list[Sighting]:
    if not engine.has_a_clue.match(line.message):
        return []
    found = []
    for sign in engine.hardware:
        if not (match := compiled(sign.pattern).match(line.message)) or not compiled(sign.logger).search(line.logger):
            continue
        values = {Clue[name.upper()]: value for name, value in match.groupdict().items() if value}
        if sign.settings:
            listed = arguments.settings(line.message[match.end() :])
            values |= {sign.settings[name]: text.strip("'") for name, text in listed if name in sign.settings and text}
        found += [Sighting(clue, value, line.number) for clue, value in (values | dict(sign.implies)).items()]
    if found and (rank := _DATA_PARALLEL_RANK.search(line.process)):
        found.append(Sighting(Clue.DATA_PARALLEL_RANK, rank[1], line.number))
    return found


def sightings_in(engine: LogSyntax, rest: Rest) -> list[Sighting]:
    clues = {
        name: clue
        for sign in engine.hardware
        if compiled(loosely(sign.pattern)).match(rest.lead)
        for name, clue in sign.settings.items()
    }
    found = [
        Sighting(clues[name], text.strip("'"), rest.line.number)
        for name, text in rest.settings
        if name in clues and text
    ]
    return [sighting for sighting in found if sighting.clue in _PLAIN_CLUES]


class Hardware:
    def __init__(self) -> None:
        self._seen: dict[Clue, dict[str, int]] = defaultdict(dict)
        """For each clue its values, with the first line of each."""

    def add(self, found: Iterable[Sighting]) -> None:
        for clue, value, line in found:
            if len(self._seen[clue]) < _MOST_VALUES:
                self._seen[clue].setdefault(value, line)

    def facts(self) -> Iterator[Cited]:
        devices = self._devices()
        if len(devices) == 1:
            yield from (("engine.device", device, [line]) for device, line in devices.items())
        if "cpu" not in devices and not self._seen[Clue.REMOTE_DEVICE]:
            yield from self._gpus()
        for name, sizes in (("pipeline", self._numbers(Clue.PIPELINE_PARALLEL)), ("data", self._replicas())):
            if sizes:
                yield f"engine.{name}_parallel", int(max(sizes)), [sizes[max(sizes)]]

    def _devices(self) -> Mapping[str, int]:
        """One, where the log is certain."""
        configured, plugins, platforms = map(self._kinds, (Clue.CONFIGURED, Clue.PLUGIN, Clue.PLATFORM))
        if own_kinds := {kind: line for kind, line in configured.items() if kind not in ("cpu", "cuda")}:
            return own_kinds
        if plugins:  # Neuron's and others' keep their tensors on a device that PyTorch calls cpu
            return plugins
        if "cpu" in configured:
            return configured
        if buffers := self._kinds(Clue.MODEL_BUFFER):
            # With no layer offloaded, llama.cpp still computes prompts on a GPU that it has.
            on_gpus = {kind: line for kind, line in buffers.items() if kind != "cpu"}
            return on_gpus or (buffers if self._kinds(Clue.COMPUTE_BUFFER).keys() == {"cpu"} else {})
        if "cuda" in configured:  # as PyTorch calls an AMD GPU too
            return {"rocm": platforms["rocm"]} if "rocm" in platforms and "cuda" not in platforms else configured
        return platforms

    def _gpus(self) -> Iterator[Cited]:
        names = self._seen[Clue.GPU_IN_USE] or self._seen[Clue.GPU_FOUND]
        products = {_DRIVER.sub("", name): line for name, line in reversed(names.items())}
        for name, line in products.items():
            if len(products) == 1 and _PRODUCT.fullmatch(name) and not _NO_PRODUCT.match(name):
                yield "engine.gpu_model", name.replace("_", " "), [line]
        sizes = self._numbers(Clue.MEMORY_GIB)
        if len(self._seen[Clue.GPU_FOUND]) == 1:  # otherwise the sizes may be those of GPUs that are not used
            sizes |= {round(mib / 1024, 2): line for mib, line in self._numbers(Clue.MEMORY_MIB).items()}
        if sizes:
            yield "engine.gpu_memory_gib", min(sizes), [sizes[min(sizes)]]

    def _replicas(self) -> dict[float, int]:
        """vLLM runs a dense model's replicas as engines that each say 1. SGLang's attention ranks are no replicas."""
        sizes = self._numbers(Clue.DATA_PARALLEL)
        is_refuted = max(self._numbers(Clue.DATA_PARALLEL_RANK), default=0) >= max(sizes, default=0)
        return {} if is_refuted or "True" in self._seen[Clue.SPLITS_ATTENTION] else sizes

    def _kinds(self, clue: Clue) -> dict[str, int]:
        words = {value.lower(): line for value, line in reversed(self._seen[clue].items()) if value.isidentifier()}
        return {_KINDS.get(word, word): line for word, line in words.items() if word not in ("none", "auto")}

    def _numbers(self, clue: Clue) -> dict[float, int]:
        values = self._seen[clue].items()
        return {float(value): line for value, line in values if re.fullmatch(r"(?=.*[1-9])\d{1,9}(\.\d{1,9})?", value)}
