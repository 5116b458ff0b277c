"""What others print of a server's end: shells, schedulers, the kernel, and the runtimes beneath the engine."""

import re
from enum import Enum, auto

from collectors.parsers.logs.engine import any_of
from collectors.parsers.logs.lines import Line
from collectors.parsers.logs.units import Unit


class Ending(Enum):
    FAULT = auto()
    """A death, with its cause."""
    KILL = auto()
    """A death, unless a notice has just announced it."""
    EXIT = auto()
    """A kill, unless the server outlives it: a client's step or command ends in the same words."""
    STRAY_EXIT = auto()
    """Of a service that may be any on the machine."""
    NOTICE = auto()
    """Something is being stopped, which need not be this server."""
    INTERRUPT = auto()
    """A stop, unless the server goes on serving."""
    STOP = auto()
    DOUBT = auto()
    """The death of a process or a GPU that may be this server's."""
    ANOTHERS = auto()
    """The end of something else."""


_SIGNAL = any_of(
    "[Kk]illed|[Ss]egmentation fault|[Bb]us error|[Ii]llegal (?:hardware )?instruction|[Ff]loating point exception",
    "Aborted|Abort trap|abort|IOT instruction|Trace/(?:breakpoint|BPT) trap|trace trap",
)
_DUMP = r"(?:: \d{1,2})?(?: *\(core dumped\))?"
_JOB = r"(?:\[\d{1,5}\][+-]? +(?:\d+ )?| [ +-]{1,4}\d+ )"  # zsh's number has gone as a prefix
_FAILURE = r"(?!(?:0|130|143)\b)\d+"  # but for success, SIGINT and SIGTERM
_OWN_CHOICE = r"(?:[1-9]\d?|1[01]\d|12[0-7])\b"  # a failing exit code that stands for no signal
_SLURM = r"(?:(?:srun|slurmstepd[\w.-]{0,100}): )?error: "
_UNIT = r"(?P<unit>\S{1,100})\.service:? "
_KERNEL = r"(?:[\w :.+-]{0,300}kernel: )?(?:\[[\w :.]{1,40}\] )?"
# 45 cleans up after a process that was stopped. The others are about displays, or errors that were corrected.
_XID = r"NVRM: Xid \([\w:.]{1,40}\): (?!(?:45|56|57|58|63|92|121)\b)\d+,?"
_TORCH = r"(?:\[.{1,150}?\] +){0,3}"

_ENDINGS = {
    # Shells
    r"\^C": Ending.INTERRUPT,
    rf"(?:\S{{1,200}}: line \d+: +\d+ |{_JOB}|zsh: ){_SIGNAL}{_DUMP}(?:$| +(?P<command>.*))": Ending.KILL,
    rf"(?=[A-Z]){_SIGNAL}{_DUMP}(?:$|(?:  |(?<=\)) ) *(?P<command>.*))": Ending.KILL,
    rf"{_JOB}[Ee]xit {_FAILURE} +(?P<command>.*(?:vllm|sglang|llama-server).*)": Ending.KILL,
    r"fish: Job \d+, '(?P<command>.*)' terminated by signal SIG(?:KILL|SEGV|ABRT|BUS|ILL|FPE)": Ending.KILL,
    # Slurm, PBS and LSF. A job that is cancelled, preempted or out of time is sent SIGTERM, like any other stop.
    rf"{_SLURM}.{{0,200}}?(?:oom[_-]kill|Out Of Memory|[Ee]xceeded .{{0,12}}memory limit)": Ending.FAULT,
    rf"{_SLURM}.{{0,200}}?(?:DUE TO NODE FAILURE|Node failure on )": Ending.FAULT,
    rf"{_SLURM}\*\*\* JOB \S+ ON \S+ CANCELLED AT ": Ending.STOP,
    rf"{_SLURM}\*\*\* STEP \S+ ON \S+ CANCELLED AT ": Ending.NOTICE,
    r"srun: (?:Job step aborted|forcing job termination|sending Ctrl-C)": Ending.NOTICE,
    rf"{_SLURM}\S+: task 0: Exited with exit code {_OWN_CHOICE}": Ending.EXIT,
    rf"{_SLURM}\S+: tasks? [\d,-]+: (?:{_SIGNAL}|Exited with exit code {_FAILURE})": Ending.KILL,
    r"=>> PBS: job killed: [pv]?mem |TERM_MEMLIMIT: job killed": Ending.FAULT,
    # Compose, Kubernetes and mpirun
    rf"(?:[\w.-]{{1,100}} )?exited with code {_FAILURE}(?: \(restarting\))?$": Ending.KILL,
    r"Gracefully [Ss]topping\.\.\.": Ending.NOTICE,
    r" *(?:[Rr]eason: +|\S{1,253} +\d+/\d+ +)(?:OOMKilled|Evicted)\b": Ending.FAULT,
    r"pod \S+ terminated \(OOMKilled\)": Ending.FAULT,
    rf" +Exit Code: +{_FAILURE}$": Ending.KILL,
    rf"command terminated with exit code {_OWN_CHOICE}$": Ending.EXIT,
    rf"command terminated with exit code {_FAILURE}$": Ending.KILL,
    r"(?:mpirun|prterun) noticed that process rank .{1,300} exited on signal (?!2 |15 )": Ending.KILL,
    # systemd
    rf"{_UNIT}(?:A process of this unit has been killed by|Failed with result '(?:oom-kill|watchdog))": Ending.FAULT,
    rf"{_UNIT}[Mm]ain process exited, code=(?:killed|dumped), status=(?!2/|15/)": Ending.KILL,
    rf"{_UNIT}[Mm]ain process exited, code=exited, status={_FAILURE}": Ending.KILL,
    rf"{_UNIT}(?:State ')?stop-sigterm'? timed out": Ending.NOTICE,
    r"Stopping (?P<unit>\S{1,100})\.service\b": Ending.NOTICE,
    r"Stopping (?P<description>.{1,200})\.\.\.$": Ending.NOTICE,
    # The kernel
    rf"{_KERNEL}(?:Memory cgroup o|O)ut of memory: Killed process (?P<pid>\d+) \((?P<name>[^)]*)": Ending.FAULT,
    rf"{_KERNEL}(?P<name>[^\[]{{1,16}})\[(?P<pid>\d+)\]: segfault at ": Ending.FAULT,
    rf"{_KERNEL}{_XID}(?: pid='?(?P<pid>\d*)[^,]*,?)?(?: name=(?:<unknown>|(?P<name>[^,]*)))?": Ending.FAULT,
    rf"{_KERNEL}amdgpu .{{0,200}}?(?:(?:in|for) p|P)rocess (?P<name>\S+) pid (?P<pid>\d+) thread": Ending.FAULT,
    rf"{_KERNEL}amdgpu .{{0,40}}GPU reset begin": Ending.DOUBT,
    # C, C++ and Python
    r"Fatal Python error: |!+ Segfault encountered|terminate called |libc\+\+abi: terminating": Ending.KILL,
    r"\*\*\* (?:SIG(?:SEGV|ABRT|BUS|ILL|FPE) (?:\(@\w+\) )?received |stack smashing detected)": Ending.KILL,
    r"double free or corruption|corrupted (?:size vs|double-linked)|(?:free|malloc)\(\): [a-z]": Ending.KILL,
}
_RAYS_LOSSES = re.compile(
    r"(?:-- |\(raylet[^)]{0,60}\) )?A worker died or was killed while executing a task"
    r"|[^'\"]{0,300}(?:Workers \(tasks / actors\) killed due to memory|has been marked dead because)"
)
_GPU_FAULTS = re.compile(
    any_of(
        r"(?:Memory access fault|HW Exception) by GPU node-\d|Memory critical error by agent node-\d",
        r":0:rocdevice\.cpp *:.{0,200} aborting with error",
        rf"{_TORCH}(?:Watchdog caught collective operation timeout|Some NCCL operations have failed or timed out)",
        rf"{_TORCH}(?:Process group|NCCL) watchdog thread terminated with exception",
        rf"{_TORCH}(?:To avoid data inconsistency, we are taking|ProcessGroupNCCL's watchdog got stuck)",
        r"\S{1,300}:\d+: .{0,600}block: \[[\d,]+\], thread: \[[\d,]+\] Assertion ",
        r"(?:Failed: Cuda error|CUDA [Ee]rror)[^\"]{0,300}(?:illegal memory access|unspecified launch failure)",
    )
)
BROKEN_GPU = re.compile(
    r"[\w.]{1,80}: (?:Triton Error \[\w+\]|(?:CUDA|HIP)(?: driver)? error): (?:an? )?"
    r"(?:illegal |unspecified launch|device-side assert|misaligned address|uncorrectable |the launch timed out)"
    r"|[\w.]{1,80}: NCCL (?:error|communicator was aborted)"
)
"""An exception after which its process can run nothing more on the GPU, even if it was caught."""

CUES = (
    *("illed", "KILL", " fault", "egfault", "rror", "nstruction", "xception", "Abort", "abort", " trap", "signal"),
    *("xit", "srun: ", "Gracefully", "Evicted", ".service", "Xid", "amdgpu", "terminat", "*** ", "corrupt", "(): "),
    *("atchdog", "NCCL", "Assertion", "^C", "Stopping ", "Containers:", "marked dead", "inconsistency"),
)
"""Every message above holds one of these."""

_PATTERNS = [(re.compile(pattern), ending) for pattern, ending in _ENDINGS.items()]
_WHERE_UNSURE = {Ending.FAULT: Ending.DOUBT, Ending.KILL: Ending.STRAY_EXIT}
_WRAPPER = any_of(
    r"(?:\S*/)?(?:nohup|setsid|sudo|env|exec|time|nice|ionice|stdbuf|unbuffer|taskset|numactl|srun|uv run)",
    r"(?:\S*/)?timeout(?: +(?:-[sk] +\S+|-\S+))* +\S+",
    r"-\S+|\d\S*|\w+=\S*",  # their options, and variables
)
_TOOL = any_of(
    r"\w+-smi|dcgmi|dcgm-exporter|nvtop|h?top|(?:vm|io|mp|pid|d)stat|sar|tegrastats|powermetrics|tail|sleep|watch",
    r"curl|lm[_-]eval|guidellm|genai-perf|aiperf|vllm bench serve",
    r"\S+(?: -u)? (?:-m sglang\.bench_serving|\S*benchmark_serving\.py)",
)
_BYSTANDER = re.compile(rf"(?!.*(?:&&|;))(?:{_WRAPPER} +){{0,20}}+(?:\S*/)?{_TOOL}(?:$| )")
_ANYONES_NAME = re.compile(r"python[\d.]*$|pt_\w+$|ray::|$")


class Server:
    """What tells one server from its neighbours in a journal."""

    def __init__(self, engine: str) -> None:
        self._name = re.compile(f"(?<![a-z]){engine.partition('.')[0]}", re.IGNORECASE)
        self.pids: set[str] = set()
        self.unit = Unit()
        self._in_init_containers = False
        """In that part of `kubectl describe pod`."""

    def ending_in(self, line: Line) -> Ending | None:
        """Of all these, only a GPU's runtime and Ray speak through a logger."""
        message = line.message
        if not any(map(message.__contains__, CUES)):
            return None
        if message in ("Init Containers:", "Containers:"):
            self._in_init_containers = message != "Containers:"
        if self._in_init_containers and message.startswith("    "):
            return Ending.ANOTHERS
        if _GPU_FAULTS.match(message):
            return Ending.FAULT
        if _RAYS_LOSSES.match(message):
            return Ending.DOUBT
        for pattern, ending in () if line.level else _PATTERNS:
            if found := pattern.match(message):
                is_meant = self._is_meant(found.groupdict(""), line)
                if is_meant is None:
                    return _WHERE_UNSURE.get(ending, Ending.ANOTHERS)
                return ending if is_meant else Ending.ANOTHERS
        return None

    def _is_meant(self, named: dict[str, str], line: Line) -> bool | None:
        """None where the message does not tell."""
        if unit := named.get("unit"):
            return self._name.search(unit) is not None or self.unit.is_called(unit)
        if description := named.get("description"):
            is_ours = description == self.unit.description if any(self.unit) else self._name.search(description)
            return line.origin == "systemd" and bool(is_ours)
        if "pid" in named:
            is_ours = named["pid"] in self.pids or self._name.search(named["name"]) is not None
            return is_ours if is_ours or not _ANYONES_NAME.match(named["name"]) else None
        return not _BYSTANDER.match(named.get("command", ""))
