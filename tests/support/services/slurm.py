"""A real Slurm of the tests' own, from the programs that .ci/install-slurm unpacks: one node, with two stand-in GPUs.

Its daemons listen at the address of their host's name, so each runs where that name is `localhost`.
"""

import os
import socket
import stat
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.support.live import wait_for

PROGRAMS = Path(os.environ.get("EVIDENCE_TEST_SLURM", "/opt/evidence-test-slurm"))
CPUS = 4
_SETTINGS = """
ClusterName=tests
SlurmctldHost=localhost(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket={state}/munge.sock
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
PluginDir={libraries}/slurm-wlm
StateSaveLocation={state}/state
SlurmdSpoolDir={state}/spool
SlurmctldPidFile={state}/slurmctld.pid
SlurmdPidFile={state}/slurmd.pid
SlurmdParameters=config_overrides
SchedulerParameters=batch_sched_delay=0,sched_interval=1
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
KillWait=30
GresTypes=gpu
NodeName=n1 NodeHostname=localhost NodeAddr=127.0.0.1 Port={ports[1]} CPUs={cpus} Gres=gpu:2
PartitionName=main Nodes=ALL Default=YES State=UP
PartitionName=other Nodes=ALL State=UP
"""


@dataclass(frozen=True)
class Cluster:
    state: Path
    variables: dict[str, str]

    def ask(self, *command):
        environment = {"PATH": os.defpath, **self.variables}
        done = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, check=True)
        return done.stdout

    def jobs(self, states="all"):
        """The state of each, by its id."""
        listed = self.ask("squeue", "--noheader", f"--states={states}", "--sort=i", "--format=%i %T")
        return dict(line.split() for line in listed.splitlines())

    def shown(self, job):
        return self.ask("scontrol", "show", "job", job)

    def clear(self):
        def active():
            return self.jobs("pending,running,completing")

        if left := active():
            self.ask("scancel", *left)
        wait_for(lambda: not active())


@pytest.fixture(scope="session")
def slurm_daemons():
    if not (PROGRAMS / "usr/sbin/slurmctld").exists() or os.geteuid() != 0:
        pytest.skip("needs root, and the Slurm that .ci/install-slurm unpacks")
    with running() as cluster:
        yield cluster


@pytest.fixture
def slurm(slurm_daemons, monkeypatch):
    """Slurm's commands are on the PATH, and ask this cluster and no other."""
    for name in [name for name in os.environ if name.startswith(("SLURM_", "SBATCH_", "SQUEUE_"))]:
        monkeypatch.delenv(name)
    for name, value in slurm_daemons.variables.items():
        monkeypatch.setenv(name, value)
    yield slurm_daemons
    slurm_daemons.clear()


@contextmanager
def running():
    with ExitStack() as stack:
        # Not under pytest's own folder: a socket's path must be short.
        state = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-", dir="/tmp")))
        [libraries] = PROGRAMS.glob("usr/lib/*-linux-gnu")
        with ExitStack() as held:
            ports = [held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(2)]
        (state / "slurm.conf").write_text(_SETTINGS.format(state=state, libraries=libraries, ports=ports, cpus=CPUS))
        (state / "gres.conf").write_text(f"NodeName=n1 Name=gpu File={state}/gpu[0-1]\n")
        for index, minor in enumerate((3, 5)):  # the null and zero devices
            os.mknod(state / f"gpu{index}", stat.S_IFCHR | 0o600, os.makedev(1, minor))
        for folder in ("state", "spool"):
            (state / folder).mkdir()
        variables = {
            "PATH": f"{PROGRAMS}/usr/bin:{PROGRAMS}/usr/sbin:{os.environ['PATH']}",
            "LD_LIBRARY_PATH": f"{libraries}:{libraries}/slurm-wlm",
            "SLURM_CONF": str(state / "slurm.conf"),
        }
        cluster = Cluster(state, variables)
        cluster.ask("mungekey", "--create", f"--keyfile={state}/munge.key")
        files = {"key-file": "key", "socket": "sock", "pid-file": "pid", "seed-file": "seed"}
        options = [f"--{option}={state}/munge.{ending}" for option, ending in files.items()]
        stack.enter_context(_daemon(cluster, "munged", "--foreground", "--force", *options))
        wait_for((state / "munge.sock").exists)
        stack.enter_context(_daemon(cluster, "slurmctld", "-D"))
        stack.enter_context(_daemon(cluster, "slurmd", "-D", "-N", "n1", "-d", PROGRAMS / "usr/sbin/slurmstepd"))
        wait_for(lambda: cluster.ask("sinfo", "--noheader", "--format=%T").strip() == "idle")
        yield cluster


@contextmanager
def _daemon(cluster, *command):
    as_localhost = ["unshare", "--uts", "sh", "-c", 'hostname localhost && exec "$@"', "sh"]
    with (cluster.state / f"{command[0]}.log").open("wb") as log:
        daemon = subprocess.Popen([*as_localhost, *command], env=cluster.variables, stdout=log, stderr=log)
    try:
        yield
    finally:
        daemon.kill()
        daemon.wait()
