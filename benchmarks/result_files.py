"""Large files as nvidia-smi and `vllm bench serve` write them. Each writer returns facts that its file must give."""

import json
import random
import statistics
import uuid
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path

from benchmarks.bench import FIXTURES, HERE

GPUS = 8
_HEADER = (
    "timestamp, index, uuid, name, memory.total [MiB], memory.used [MiB], memory.free [MiB], utilization.gpu [%], "
    "temperature.gpu, power.draw [W]\n"
)
_TOTAL_MIB, _RESERVED_MIB = 81_559, 564


def write_samples(path: Path, seconds: int, has_units: bool) -> dict[str, object]:
    """`--format=csv -l 1`: the polls drift, each GPU's row has a time of its own, and the load comes and goes."""
    chance = random.Random(1)
    mib, percent, watts = (" MiB", " %", " W") if has_units else ("", "", "")
    names = [f"{gpu}, GPU-{uuid.UUID(int=chance.getrandbits(128))}, NVIDIA H100 80GB HBM3" for gpu in range(GPUS)]
    used, poll, load, most_used, most_power = [72_000] * GPUS, datetime.fromisoformat("2026-03-04 09:30"), 0.5, 0, 0.0
    with path.open("w") as file:
        file.write(_HEADER)
        for _ in range(seconds):
            now = poll = poll + timedelta(milliseconds=chance.randint(1000, 1004))
            load = min(1, max(0, load + chance.gauss(0, 0.05)))
            for gpu, name in enumerate(names):
                now += timedelta(milliseconds=chance.randint(1, 6))
                used[gpu] = min(80_900, max(70_000, used[gpu] + 2 * round(chance.gauss(0, 10))))
                busy = min(1, max(0, chance.gauss(load, 0.1)))
                power = round(chance.uniform(68, 90) + 610 * busy, 2)
                most_used, most_power = max(most_used, used[gpu]), max(most_power, power)
                file.write(
                    f"{now.isoformat(' ', 'milliseconds').replace('-', '/')}, {name}, {_TOTAL_MIB}{mib}, "
                    f"{used[gpu]}{mib}, {_TOTAL_MIB - _RESERVED_MIB - used[gpu]}{mib}, {round(100 * busy)}{percent}, "
                    f"{round(33 + 45 * load) + gpu}, {power:.2f}{watts}\n"
                )
    return {"gpu.count": GPUS, "gpu.samples": seconds, "gpu.used_mib.max": most_used, "gpu.power_w.max": most_power}


def write_result(path: Path, requests: int) -> dict[str, object]:
    """`--save-result --save-detailed`, at about 10 KB a request. One in a hundred fails."""
    chance = random.Random(1)
    words = [*(HERE.parent / "README.md").read_text().split(), "\n\n", "naïve", "答案", "🙂"]
    rows = [_request(chance, words, fails=number % 100 == 99) for number in range(requests)]
    passed = [row for row in rows if not row["errors"]]
    sent, received = (sum(row[key] for row in passed) for key in ("input_lens", "output_lens"))
    duration = received / 4321
    result = json.loads((FIXTURES / "bench.json").read_text())
    result = {key: value for key, value in result.items() if not isinstance(value, list) and not key.endswith("_ms")}
    result |= {"num_prompts": requests, "max_concurrency": 128, "duration": duration}
    result |= {"completed": len(passed), "failed": requests - len(passed)}
    result |= {"total_input_tokens": sent, "total_output_tokens": received}
    result |= {"request_throughput": len(passed) / duration, "output_throughput": received / duration}
    result |= {"total_token_throughput": (sent + received) / duration}
    result |= {key: [row[key] for row in rows] for key in rows[0]}
    for latency, seconds in {
        "ttft": [row["ttfts"] for row in passed],
        "tpot": [(row["latencies"] - row["ttfts"]) / (row["output_lens"] - 1) for row in passed],
        "itl": [gap for row in passed for gap in row["itls"]],
        "e2el": [row["latencies"] for row in passed],
    }.items():
        mean, cuts = statistics.fmean(seconds), statistics.quantiles(seconds, n=100, method="inclusive")
        deviation = statistics.fmean((each - mean) ** 2 for each in seconds) ** 0.5
        figures = {"mean": mean, "median": cuts[49], "std": deviation, "p90": cuts[89], "p99": cuts[98]}
        result |= {f"{name}_{latency}_ms": 1000 * value for name, value in figures.items()}
    path.write_text(json.dumps(result))
    return {f"bench.{key}": result[key] for key in ("completed", "failed", "p99_itl_ms", "std_itl_ms")}


def _request(chance: random.Random, words: list[str], fails: bool) -> dict:
    """Times are differences of a clock's readings. Now and then two chunks arrive together."""
    tokens, start = 0 if fails else chance.randint(50, 700), chance.uniform(86_400, 90_000)
    times = [start + (chance.lognormvariate(-2, 0.6) if tokens else 0)]
    for _ in range(tokens - 1):
        times.append(times[-1] + chance.lognormvariate(-10 if chance.random() < 0.02 else -3.6, 0.35))
    return {
        "input_lens": chance.randint(20, 2000),
        "output_lens": tokens,
        "ttfts": times[0] - start,
        "latencies": times[-1] - start,
        "itls": [later - earlier for earlier, later in pairwise(times)],
        "start_times": start,
        "generated_texts": " ".join(chance.choices(words, k=tokens * 2 // 3)),
        "errors": "Traceback (most recent call last):\naiohttp.ServerDisconnectedError: Server disconnected\n" * fails,
    }
