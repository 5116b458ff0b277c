import json
import os
import re
import signal
import stat
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from collectors.live.servers.choice import server_for
from collectors.live.servers.orphans import orphans, watching
from ledger.plan.plan import Candidate
from tests.collectors.live.servers.waiting import runs, until
from tests.support.services.docker_engine import PROGRAMS

KILLED_RUN = """
import json, os, subprocess, sys
from pathlib import Path
from collectors.live.servers.choice import server_for
from collectors.live.servers.orphans import watching
from ledger.plan.plan import Candidate

home, keys, moment = Path(sys.argv[1]), json.loads(sys.argv[2]), sys.argv[3]
die = lambda: os.kill(os.getpid(), 9)
server = server_for(Candidate(model="m", **keys), home)
server.prepare()
if moment == "within start":
    spawn = subprocess.Popen.__init__
    subprocess.Popen.__init__ = lambda *given, **named: spawn(*given, **named) or die()
with watching(home, "run-1", server) as log:
    if moment != "before start":
        server.start("run-1", log)
    die()
"""


def killed_run(home, moment="after start", **keys):
    run = subprocess.run([sys.executable, "-c", KILLED_RUN, home, json.dumps(keys), moment])
    assert run.returncode == -signal.SIGKILL


@pytest.fixture
def sleeper(tmp_path):
    """Leaves a killed run whose server is `script`, which writes to the file `pid` what it leaves running."""
    processes = []

    def sleeper(script, moment="after start"):
        killed_run(tmp_path, moment, command=["sh", "-c", script, "{port}"])
        processes.append(psutil.Process(int(until(lambda: "".join(f.read_text() for f in tmp_path.glob("pid"))))))
        until(lambda: processes[-1].name() == "sleep")
        return processes[-1].pid

    yield sleeper
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


@pytest.mark.parametrize(
    ("script", "moment"),
    [
        ("echo $$ > pid; exec sleep 600", "within start"),
        ("echo $$ > pid; exec env -i sleep 600 >/dev/null 2>&1", "after start"),
        ("sleep 600 & echo $! > pid", "after start"),
    ],
)
def test_a_left_process_is_named_until_the_given_command_has_stopped_it(tmp_path, sleeper, script, moment):
    pid = sleeper(script, moment)
    line = f"run run-1 left its server running as process {pid}; stop it with: kill {pid}"
    until(lambda: orphans(tmp_path) == [line])
    assert runs(pid)
    subprocess.run(line.rpartition(": ")[2], shell=True, check=True)
    until(lambda: not runs(pid))
    assert orphans(tmp_path) == []
    assert list((tmp_path / "running").iterdir()) == []


def test_a_process_that_was_given_the_servers_id_is_not_named(tmp_path):
    killed_run(tmp_path, "before start", command=["true", "{port}"])
    (tmp_path / "running/run-1/server.pid").write_text(f"{os.getppid()} 1.5")
    assert orphans(tmp_path) == []
    assert list((tmp_path / "running").iterdir()) == []


def test_a_run_of_another_machine_that_shares_the_home_is_left_alone(tmp_path):
    killed_run(tmp_path, "before start", command=["true", "{port}"])
    record = tmp_path / "running/run-1/launch.json"
    record.write_text(json.dumps({**json.loads(record.read_text()), "machine": "another"}))
    assert orphans(tmp_path) == []
    assert record.exists()


def test_a_live_run_is_private_unreported_and_cleared_on_exit(tmp_path):
    server = server_for(Candidate(model="m", command=["sh", "-c", "exec sleep 600", "{port}"]), tmp_path)
    with pytest.raises(KeyboardInterrupt), watching(tmp_path / "home", "run-1", server) as log:
        assert orphans(tmp_path / "home") == []
        server.start("run-1", log)
        try:
            assert orphans(tmp_path / "home") == []
            assert stat.S_IMODE(log.parent.stat().st_mode) == 0o700
            raise KeyboardInterrupt
        finally:
            server.stop()
    assert not log.parent.exists()


def test_a_server_that_a_run_failed_to_stop_is_named_too(tmp_path):
    server = server_for(Candidate(model="m", command=["sh", "-c", "exec sleep 600", "{port}"]), tmp_path)
    with watching(tmp_path, "run-1", server) as log:
        server.start("run-1", log)
    pid, lines = server.root_pid(), orphans(tmp_path)
    server.stop()
    assert len(lines) == 1 and f"process {pid};" in lines[0]


@pytest.mark.service
def test_a_left_container_is_named_until_the_given_command_has_removed_it(docker_engine, tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", docker_engine.host)
    killed_run(tmp_path, image=docker_engine.image, command=["sh", "-c", "sleep 600", "{port}"])
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/another-engine")
    [container] = docker_engine.client.containers.list()
    [line] = orphans(tmp_path)
    command = re.fullmatch(f"run run-1 left its server in container {container.short_id}; remove it with: (.*)", line)
    assert docker_engine.client.containers.list() == [container]
    subprocess.run(command[1], shell=True, check=True, env={"PATH": str(PROGRAMS / "usr/bin")})
    assert docker_engine.client.containers.list(all=True) == []
    assert orphans(tmp_path) == []
    assert list((tmp_path / "running").iterdir()) == []


def test_a_container_is_not_forgotten_because_its_engine_is_down(tmp_path, monkeypatch):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/absent")
    with watching(tmp_path, "run-1", server_for(Candidate(model="m", image="i"), tmp_path)) as log:
        pass
    [line] = orphans(tmp_path)
    assert line.startswith("run run-1 may have left a container") and line.endswith(f"rm -r {log.parent}")
