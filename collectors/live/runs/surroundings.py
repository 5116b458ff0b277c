"""What stands around a load test and may explain its figures: the server's own counters, the host, the GPUs' power."""

import threading

from collectors.live.probes.attempt import Record
from collectors.live.runs.snapshot import ServerInfoClient
from collectors.live.samplers.other_cpu import OtherCpu
from collectors.live.samplers.recorder import Recorder
from collectors.live.servers.server import Server

_METRICS = {
    "vllm:num_requests_waiting": "waiting",
    "vllm:num_preemptions_total": "preemptions",
    "vllm:prefix_cache_queries_total": "cache_queries",
    "vllm:prefix_cache_hits_total": "cache_hits",
}


class Surroundings:
    def __init__(self, server: Server, asker: ServerInfoClient, recorder: Recorder) -> None:
        self._asker, self._recorder, self._cpu, self._lock = asker, recorder, OtherCpu(server), threading.Lock()

    def sample(self) -> Record:
        """What cannot be seen is left out. A metric is summed over the server's engines."""
        with self._lock:
            seen = self._cpu.counters()
        if (watts := self._recorder.latest_watts()) is not None:
            seen["power_w"] = watts
        for each in self._asker.metrics(*_METRICS):
            if each.name in _METRICS and 0 <= each.value < 2**40:
                seen[_METRICS[each.name]] = seen.get(_METRICS[each.name], 0) + each.value
        return {**seen}
