import sys
import threading

import pytest

from collectors.live.samplers import recorder, track
from collectors.live.samplers.host import HostSampler
from collectors.live.samplers.nvml import GpuSampler
from collectors.live.samplers.sampler import Peaks, Sample
from tests.collectors.live.samplers.recording import Recording, Watched, until


@pytest.fixture
def script(monkeypatch):
    """The host's samples to come: a number of MiB, or a function that gives one. Then 1 GiB for ever."""
    steps = []

    class Scripted(HostSampler):
        def sample(self):
            step = steps.pop(0) if steps else 1024
            mib = step() if callable(step) else step
            return Sample([[f"{mib} MiB", "4096 MiB"]], {0: mib})

    monkeypatch.setattr(recorder, "SAMPLERS", [Scripted])
    return steps


def broken(*_):
    raise OSError("/home/private/socket")


class BrokenGpuSampler:
    role = "gpu"
    __init__ = broken


def test_it_samples_at_once_then_on_its_own_until_stopped(script):
    threads = set(threading.enumerate())
    with Recording(interval_s=0.005) as run:
        assert run.rows("host")
        until(lambda: len(run.rows("host")) >= 5)
    written = run.series["host"]
    assert set(threading.enumerate()) <= threads
    run.stop()
    assert run.so_far() == Peaks(len(run.rows("host")), 1, None)
    assert run.series["host"] == written
    assert written.count(b"timestamp") == 1


def test_stopping_before_the_start_writes_nothing():
    run = Recording()
    run.stop()
    assert (run.series, run.now()) == ({}, Peaks(0, None, None))


def test_a_peak_is_of_its_own_stretch_and_agrees_with_the_series(script):
    script += [8193, 2048, 3072]
    with Recording() as run:
        assert run.now() == Peaks(1, 2, None)
        assert run.so_far() == Peaks(3, 8.001, None)
    assert run.facts("host")["host.peak_ram_gib"] == 8.001


def test_a_sampler_that_raises_leaves_a_hole_and_goes_on(script):
    script += [1024, broken]
    with Recording() as run:
        assert run.now() == Peaks(0, None, None)
        assert run.so_far() == Peaks(2, None, None)
        assert run.now() == Peaks(1, 1, None)
    assert run.rows("host")[1] == ["[N/A]", "[N/A]"]
    assert "host.peak_ram_gib" not in run.facts("host")
    assert run.statements() == ["a host sample failed: OSError"]


def test_a_sampler_that_does_not_start_leaves_the_others(monkeypatch):
    monkeypatch.setattr(recorder, "SAMPLERS", [BrokenGpuSampler, HostSampler])
    with Recording() as run:
        assert run.now().ram_gib > 0
    assert run.statements() == ["a sampler did not start: OSError"]


def test_the_first_sampler_that_starts_has_the_role_alone(nvml_stand_in, monkeypatch):
    nvml_stand_in.add_gpu()
    monkeypatch.setattr(recorder, "SAMPLERS", [BrokenGpuSampler, GpuSampler, GpuSampler])
    with Recording() as run:
        assert run.series["gpu"].count(b"timestamp") == 1
    assert not any("did not start" in statement for statement in run.statements())


@pytest.mark.parametrize("samples_after", [0, 1])
def test_a_sample_that_was_not_saved_leaves_a_hole(script, monkeypatch, samples_after):
    script += [1024, 9000]
    with Recording() as run:
        with monkeypatch.context() as patch:
            patch.setattr(run, "save", broken)
            run.now()
        for _ in range(samples_after):
            run.now()
    assert [row[0] for row in run.rows("host")] == ["1024 MiB", "[N/A]", *["1024 MiB"] * samples_after]
    assert run.statements() == ["a host sample was not saved: OSError"]


def test_the_header_still_comes_first_after_a_failed_write(script, monkeypatch):
    run = Recording()
    with monkeypatch.context() as patch:
        patch.setattr(run, "save", broken)
        run.start()
    run.now()
    run.stop()
    assert run.facts("host") == {"host.samples": 1}


def test_a_stuck_sampler_holds_up_neither_the_others_nor_the_stop(script, nvml_stand_in, monkeypatch):
    nvml_stand_in.add_gpu()
    monkeypatch.setattr(recorder, "SAMPLERS", [*recorder.SAMPLERS, GpuSampler])
    released, threads = threading.Event(), set(threading.enumerate())
    script += [1024, lambda: released.wait() and 2048]
    with Recording(interval_s=0.005) as run:
        monkeypatch.setattr(track, "PATIENCE_S", 0.3)
        until(lambda: not script and len(run.rows("gpu")) >= 5)
        assert run.so_far().ram_gib is None
    released.set()
    until(lambda: set(threading.enumerate()) <= threads)
    assert [row[0] for row in run.rows("host")] == ["1024 MiB", "[N/A]"]
    assert run.so_far().ram_gib is None
    assert "the host sampler stopped answering" in run.statements()


def test_the_machine_is_described_without_naming_it():
    machine = Recording().machine()
    assert list(machine) == ["os", "arch", "cpu", "cpu_count", "ram_gib"]
    assert machine["os"] == sys.platform
    assert machine["arch"] in ("x64", "arm64")
    assert machine["cpu"] and machine["cpu_count"] >= 1 and 0.5 < machine["ram_gib"] < 100_000


def test_a_server_elsewhere_gives_statements_and_nothing_of_this_machine():
    with Recording(Watched(pid=None, mode="attached")) as run:
        assert run.now() == Peaks(0, None, None)
    assert (run.series, run.machine()) == ({}, {})
    assert run.statements() == [
        "no GPU is sampled: the server's processes were not found on this machine",
        "RAM is not sampled: the server's processes were not found on this machine",
    ]
