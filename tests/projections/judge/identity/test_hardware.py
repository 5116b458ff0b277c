import pytest

from tests.support.identities import Trial, listed

H100 = "NVIDIA H100 80GB HBM3"


def on(hardware, arguments=None, **seen):
    return Trial({"hardware": hardware}, listed(**arguments or {}) | {f"engine.{k}": v for k, v in seen.items()})


@pytest.mark.parametrize(
    ("hardware", "seen", "words"),
    [
        ({"gpu": "H100", "gpu_count": 8}, {"device": "cpu"}, "engine.device is 'cpu', and the plan declares H100"),
        ({"gpu_count": 2}, {"device": "cpu"}, "the plan declares 2 GPUs"),
        ({"gpu": "RTX4090"}, {"device": "rocm"}, "engine.device"),
        ({"gpu": "MI300X"}, {"device": "tpu"}, "engine.device"),
        ({"gpu": "cpu"}, {"device": "cuda"}, "engine.device"),
        ({"gpu": "8x A100"}, {"gpu_model": H100}, "engine.gpu_model"),
        ({"gpu": "A100 40GB"}, {"gpu_model": "NVIDIA A100-SXM4-80GB"}, "engine.gpu_model"),
        ({"gpu": "A100 80GB PCIe"}, {"gpu_model": "NVIDIA A100-SXM4-80GB"}, "engine.gpu_model"),
        ({"gpu": "RTX 4070 Ti SUPER"}, {"gpu_model": "NVIDIA GeForce RTX 4070"}, "engine.gpu_model"),
        ({"gpu": "RTX 6000 Ada"}, {"gpu_model": "NVIDIA RTX PRO 6000 Blackwell"}, "engine.gpu_model"),
        ({"gpu": H100}, {"gpu_memory_gib": 39.5}, "engine.gpu_memory_gib is 39.5 GiB"),
        ({"gpu_count": 4}, {"tensor_parallel": 4, "pipeline_parallel": 2}, "took 8 GPUs, and the plan declares 4"),
    ],
)
def test_a_log_that_contradicts_the_hardware_rejects(hardware, seen, words):
    trial = on(hardware, **seen)
    assert (trial.verdict, trial.corrections) == ("rejected", ["log_shows_hardware"])
    assert words in trial.reason()


@pytest.mark.parametrize(
    ("hardware", "seen", "not_seen"),
    [
        ({"gpu": "H100 80GB HBM3"}, {"device": "cuda", "gpu_model": H100, "gpu_memory_gib": 79.2}, []),
        ({"gpu": "8x H100 SXM"}, {"device": "cuda", "gpu_model": H100}, ["gpu.model"]),
        ({"gpu": "NVIDIA GH200 480GB"}, {"gpu_memory_gib": 95.6}, ["gpu.model"]),
        ({"gpu": "Apple M3 Max 128GB"}, {"gpu_memory_gib": 96.0}, ["gpu.model"]),
        ({"gpu": "2x A100 (160GB)"}, {"gpu_model": "NVIDIA A100-SXM4-80GB", "gpu_memory_gib": 79.2}, ["gpu.model"]),
        ({"gpu": "RTX 4060Ti"}, {"gpu_model": "NVIDIA GeForce RTX 4060 Ti"}, []),
        ({"gpu": "L4 24GB"}, {"gpu_memory_gib": 22.0}, ["gpu.model"]),
        ({"gpu": "MI300X"}, {"device": "cuda"}, ["gpu.model"]),
        ({"gpu": "Intel Arc B580"}, {"device": "xpu"}, ["gpu.model"]),
        ({"gpu": "none (CPU)"}, {"device": "cpu"}, ["gpu.model"]),
        ({"gpu_count": 2}, {"device": "cuda", "tensor_parallel": 2}, []),
        ({"gpu_count": 8}, {"device": "cuda", "tensor_parallel": 2}, ["gpu.count"]),
        ({"gpu_count": 8}, {"arguments": {"nnodes": 2}, "tensor_parallel": 16}, ["gpu.count"]),
    ],
)
def test_hardware_that_the_log_allows_qualifies(hardware, seen, not_seen):
    trial = on(hardware, **seen)
    assert (trial.verdict, trial.not_seen) == ("qualified", not_seen)


def sampled(logged, first, last=None, engine=None, **more):
    log = listed() | {"log.first_time": logged[0], "log.last_time": logged[-1]} | (engine or {})
    gpu = {"gpu.first_time": first, "gpu.last_time": last or first, "gpu.samples": 3, "gpu.model": H100}
    gpu |= {f"gpu.{name}.min": value for name, value in more.items()}
    return Trial({"hardware": {"gpu": H100}}, log, gates={"room": "gpu.samples > 0"}, gpu=gpu)


@pytest.mark.parametrize(
    ("logged", "first", "last", "overlaps"),
    [
        (["03-02T11:00:00"], "2026-03-01T09:00:00", None, True),
        (["03-02T11:00:01"], "2026-03-01T09:00:00", None, False),
        (["02-28T06:00:00"], "2026-03-01T09:00:00", None, False),
        (["02-29T12:00:00"], "2028-03-01T09:00:00", None, True),
        (["12-31T23:00:00"], "2027-01-01T05:00:00", None, True),
        (["12-20T00:00:00", "01-20T00:00:00"], "2027-01-10T00:00:00", None, True),
        (["12-20T00:00:00", "01-20T00:00:00"], "2027-06-10T00:00:00", None, False),
        (["03-10T00:00:00"], "2026-03-01T00:00:00", "2026-03-20T00:00:00", True),
        (["2025-03-01T09:00:00"], "2026-03-01T09:00:00", None, False),
    ],
)
def test_samples_pass_only_where_some_time_zone_lets_them_overlap_the_start(logged, first, last, overlaps):
    trial = sampled(logged, first, last)
    expected = ("qualified", [], []) if overlaps else ("incomplete", ["gpu.model"], ["samples_of_the_start"])
    assert (trial.verdict, trial.not_seen, trial.corrections) == expected


@pytest.mark.parametrize(("total_mib", "verdict"), [(81559, "qualified"), (143771, "incomplete")])
def test_samples_of_a_gpu_with_other_memory_than_the_logs_pass_nothing(total_mib, verdict):
    moment = "2026-03-01T09:00:00"
    assert sampled([moment], moment, engine={"engine.gpu_memory_gib": 79.2}, total_mib=total_mib).verdict == verdict


@pytest.mark.parametrize(
    ("tensor", "pipeline", "verdict"), [(4, 2, "qualified"), (16, 1, "qualified"), (8, 1, "rejected")]
)
def test_ranks_that_the_plan_itself_asks_for_may_lie_on_several_machines(tensor, pipeline, verdict):
    settings = {"tensor_parallel_size": tensor, "pipeline_parallel_size": pipeline}
    log = listed(**settings) | {"engine.tensor_parallel": tensor, "engine.pipeline_parallel": pipeline}
    assert Trial({"hardware": {"gpu_count": 4}, "settings": settings}, log).verdict == verdict
