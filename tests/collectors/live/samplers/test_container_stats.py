from types import SimpleNamespace

import pytest
from docker.errors import APIError, NotFound

from tests.collectors.live.samplers.recording import Recording, Watched, until

GIB = 2**30


def container(answer, *, running=True):
    def stats(*, stream, one_shot):
        if isinstance(answer, Exception):
            raise answer
        return {"memory_stats": answer}

    api = SimpleNamespace(inspect_container=lambda _: {"State": {"Running": running}})
    return SimpleNamespace(id="c", stats=stats, client=SimpleNamespace(api=api))


@pytest.mark.parametrize(
    ("details", "gib"),
    [
        pytest.param({"total_inactive_file": 2 * GIB, "inactive_file": GIB, "cache": 3 * GIB}, 3, id="cgroup v1"),
        pytest.param({"inactive_file": GIB, "file": 3 * GIB}, 4, id="cgroup v2"),
        pytest.param({"inactive_file": 6 * GIB}, 5, id="counters read at different moments"),
        pytest.param(None, 5, id="no details"),
    ],
)
def test_memory_is_what_docker_stats_shows(details, gib):
    with Recording(Watched(docker=container({"usage": 5 * GIB, "stats": details}))) as run:
        assert run.now().ram_gib == gib
    assert run.facts("host")["host.peak_ram_gib"] == gib


@pytest.mark.parametrize("ended", [container({}, running=False), container(NotFound("removed"))])
def test_a_container_that_ended_gives_no_row(ended):
    with Recording(Watched(docker=ended)) as run:
        assert run.now().ram_gib is None
    assert "host" not in run.series


@pytest.mark.parametrize(("answer", "said"), [({}, "memory cgroup"), (APIError("at builder-7"), "failed: APIError")])
def test_a_running_container_without_a_figure_is_a_hole(answer, said):
    with Recording(Watched(docker=container(answer))) as run:
        assert run.rows("host") == [["[N/A]", "[N/A]"]]
    assert any(statement.endswith(said) for statement in run.statements())


def test_a_container_on_another_machine_has_ram_and_nothing_of_this_one():
    with Recording(Watched(pid=None, docker=container({"usage": GIB}))) as run:
        assert run.facts("host") == {"host.samples": 1, "host.peak_ram_gib": 1}
    assert (list(run.series), run.machine()) == (["host"], {})


@pytest.mark.service
def test_a_real_containers_memory_is_followed_until_it_ends(docker_engine):
    # The pipe is never read, so dd keeps its buffer.
    script = "until [ -e /tmp/go ]; do sleep 0.05; done; dd if=/dev/zero bs=128M count=1 | sleep 600"
    real = docker_engine.client.containers.run(docker_engine.image, ["sh", "-c", script], detach=True)
    try:
        real.reload()
        with Recording(Watched(real.attrs["State"]["Pid"], docker=real)) as run:
            assert 0 < run.now().ram_gib < 0.05
            real.exec_run(["touch", "/tmp/go"])
            until(lambda: run.now().ram_gib >= 0.125)
            peak, rows = run.so_far().ram_gib, run.rows("host")
            real.kill()
            real.wait()
            assert run.now().ram_gib is None
        assert run.rows("host") == rows
        assert run.facts("host")["host.peak_ram_gib"] == peak < 0.17
    finally:
        real.remove(force=True)
