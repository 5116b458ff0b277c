"""What becomes of a start that was ready, by what its workers and the programs around it print."""

import pytest

from tests.collectors.parsers.logs.composed import (
    ANSWERED,
    API,
    CORE,
    ENGINE_DEAD,
    GOOD,
    LLAMA_GOOD,
    OUT_OF_MEMORY,
    SGLANG_GOOD,
    caught,
    cited,
    endings,
    logged,
    opening,
    read,
    sglang_line,
    traceback,
)

READY = {"vllm": GOOD, "sglang": SGLANG_GOOD, "llama.cpp": LLAMA_GOOD}
each_engine = pytest.mark.parametrize("engine", READY)
TRAFFIC = [ANSWERED] * 30  # what follows this is read only if it has a cue
WORKER = "Worker_TP1 pid=31"
ILLEGAL_ACCESS = "torch.AcceleratorError: CUDA error: an illegal memory access was encountered"
JOURNAL = "Mar 14 09:01:00 box "
STEP_CANCELLED = "slurmstepd: error: *** STEP 12.0 ON n1 CANCELLED AT 2026-03-14T09:01:00 ***"
WORKER_DIED = logged("Worker proc VllmWorker-1 died unexpectedly, shutting down executor.", level="ERROR")
NCCL = "[rank1]:[E314 09:01:00.123456789 ProcessGroupNCCL.cpp:600] "


def after_ready(*lines, engine="vllm"):
    (ending,) = endings([*READY[engine], *TRAFFIC, *lines], engine)
    return ending


def worker_raises(exception, process=WORKER):
    return caught(exception, process, lead="WorkerProc hit an exception.")


def side_call_fails():
    return caught("RuntimeError: Worker failed with error 'no adapter'", lead="Invocation of add_lora method failed")


@each_engine
@pytest.mark.parametrize(
    "line",
    [
        "Killed",
        "Killed: 9",
        "Abort trap: 6",
        "Floating point exception(core dumped)",
        "Segmentation fault (core dumped) ./serve",
        "Processed:  40%|####      | 4/10 [00:04<00:06,  1.00it/s]Killed",
        'serve.sh: line 4:   812 Bus error               (core dumped) "$@"',
        "serve.sh: line 4:   812 Killed                  serve /data/bench/tail",
        "[1]+  Killed                  nohup ./serve",
        "[1]+  Exit 1                  python -m sglang.launch_server",
        "zsh: killed     ./serve",
        "zsh: IOT instruction (core dumped)  ./serve",
        "zsh: illegal hardware instruction  ./serve",
        "[1]  + 812 abort      ./serve",
        "[2]    812 segmentation fault (core dumped)  ./serve",
        "fish: Job 1, './serve' terminated by signal SIGABRT (Abort)",
        "srun: error: n1: task 0: Killed",
        "srun: error: n1: tasks 0-3,6: Aborted (core dumped)",
        "srun: error: n1: task 0: Out Of Memory",
        "srun: error: n1: tasks 0-1: Exited with exit code 1",
        "srun: error: Node failure on n2",
        "slurmstepd-n1: error: Job 12 exceeded memory limit (9 > 8), being killed",
        "[2026-03-14T09:01:00.123] error: Detected 1 oom_kill event in StepId=12.batch.",
        "slurmstepd: error: *** JOB 12 ON n1 CANCELLED AT 2026-03-14T09:01:00 DUE TO NODE FAILURE, SEE LOG ***",
        "=>> PBS: job killed: mem 9gb exceeded limit 8gb",
        "TERM_MEMLIMIT: job killed after reaching LSF memory usage limit.",
        "server-1 exited with code 139",
        "      Reason:       OOMKilled",
        "server-0   0/1     OOMKilled   1 (5s ago)   9m",
        "pod default/server terminated (OOMKilled)",
        "command terminated with exit code 137",
        "mpirun noticed that process rank 1 with PID 0 on node n1 exited on signal 9 (Killed).",
        "*** SIGSEGV received at time=1773478860 on cpu 3 ***",
        "double free or corruption (!prev)",
        "free(): invalid pointer",
        "libc++abi: terminating due to uncaught exception of type std::runtime_error",
        "Memory access fault by GPU node-2 (Agent handle: 0x55) on address 0x7f. Reason: Unknown.",
        "HW Exception by GPU node-1 (Agent handle: 0x55) reason :GPU Hang",
        ":0:rocdevice.cpp    :2900: 1234 us:  Callback: Queue 0x7f aborting with error : HSA_STATUS_ERROR_EXCEPTION",
        f"{NCCL}[Rank 1] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=9, OpType=ALLREDUCE)",
        f"{NCCL}[PG ID 0 PG GUID 0(default_pg) Rank 1] Process group watchdog thread terminated with exception: x",
        "E0314 09:01:00.123456 31 ProcessGroupNCCL.cpp:600] [Rank 1] Some NCCL operations have failed or timed out.",
        "/src/Indexing.cu:1200: indexSelect: block: [4,0,0], thread: [32,0,0] Assertion `i < n` failed.",
        "Failed: Cuda error /src/custom_all_reduce.cuh:400 'an illegal memory access was encountered'",
    ],
)
def test_a_death_that_another_program_reports(engine, line):
    log = [*READY[engine], *TRAFFIC, line, *TRAFFIC]
    assert endings(log, engine) == ["other"]
    assert cited(log, "outcome", engine) == line


@each_engine
@pytest.mark.parametrize(
    "lines",
    [
        ["Terminated"],
        ["zsh: terminated  ./serve"],
        ["[1]+  Exit 130                vllm serve"],
        ["[1]+  Exit 1                  grep error server.log"],
        ["job.sh: line 9:   813 Killed                  nvidia-smi --query-gpu=memory.free -l 1 > gpu.csv"],
        ["zsh: killed     vllm bench serve --model acme/base-7b"],
        ["Aborted request 7.", "abort"],
        ["srun: error: n1: task 0: Terminated"],
        ["srun: error: n1: task 0: Exited with exit code 143"],
        [STEP_CANCELLED, "srun: error: n1: task 0: Killed"],
        ["srun: Job step aborted: Waiting up to 32 seconds for job step to finish.", "srun: error: n1: task 0: Killed"],
        [
            "slurmstepd: error: *** JOB 12 ON n1 CANCELLED AT 2026-03-14T09:01:00 DUE TO TIME LIMIT ***",
            *TRAFFIC * 9,
            "Killed",
        ],
        ["Gracefully stopping... (press Ctrl+C again to force)", "server-1 exited with code 137"],
        ["server-1 exited with code 0"],
        ["command terminated with exit code 130"],
        ["^C", "terminate called without an active exception", "Aborted (core dumped)"],
        ["[rank0]:[W314 09:01:00.1 ProcessGroupNCCL.cpp:1400] Warning: destroy_process_group() was not called"],
        ["n1:31:31 [0] NCCL INFO comm 0x55 rank 0 nranks 2 - Abort COMPLETE"],
        [logged("Killed", API), logged("Memory access fault by GPU node-2 is no role", API, "ERROR")],
        [f"{JOURNAL}kernel: NVRM: Xid (PCI:0000:3b:00): 45, pid=20, name=python3, Ch 00000008"],
        [f"{JOURNAL}kernel: NVRM: Xid (PCI:0000:3b:00): 31, pid=9999, name=blender, Ch 00000008"],
        [f"{JOURNAL}kernel: Out of memory: Killed process 9999 (ollama) total-vm:1kB"],
    ],
    ids=lambda lines: lines[0][-50:],
)
def test_what_is_no_death(engine, lines):
    assert after_ready(*lines, engine=engine) == "ready"


@pytest.mark.parametrize(
    ("lines", "ending"),
    [
        ([WORKER_DIED, *caught(ENGINE_DEAD, API)], "ready"),
        ([*TRAFFIC * 4, "srun: error: n1: task 0: Killed"], "other"),
        (["slurmstepd: error: Detected 1 oom_kill event in StepId=12.0."], "other"),
        (worker_raises(OUT_OF_MEMORY), "out_of_memory"),
        ([*caught("KeyError: 3", WORKER), WORKER_DIED], "other"),
    ],
)
def test_a_cancelled_step_excuses_only_a_prompt_end_with_no_cause(lines, ending):
    assert after_ready(STEP_CANCELLED, *lines) == ending


def test_a_cancelled_job_excuses_no_earlier_death_and_makes_no_start_ready():
    cancelled = STEP_CANCELLED.replace("STEP", "JOB")
    assert after_ready(*worker_raises(OUT_OF_MEMORY), cancelled) == "out_of_memory"
    assert endings([*opening(), cancelled, "Killed"]) == ["incomplete"]


@pytest.mark.parametrize(
    "report",
    [
        "Out of memory: Killed process {pid} ({name}) total-vm:1kB",
        "Memory cgroup out of memory: Killed process {pid} ({name}) total-vm:1kB",
        "NVRM: Xid (PCI:0000:3b:00): 69, pid={pid}, name={name}, Ch 00000008",
        "amdgpu 0000:c3:00.0: amdgpu:  in process {name} pid {pid} thread {name} pid {pid})",
        "{name}[{pid}]: segfault at 0 ip 00007f sp 00007f error 4",
    ],
)
@pytest.mark.parametrize("prefix", [f"{JOURNAL}kernel: ", "[ 8123.456789] ", "2026-03-14T09:01:00+0000 box kernel: "])
def test_the_kernel_names_its_victim(prefix, report):
    victims = [(20, "python3"), (9999, "VLLM::Worker_TP"), (9999, "python3"), (9999, "chrome")]
    found = [after_ready(prefix + report.format(pid=pid, name=name)) for pid, name in victims]
    assert found == ["other", "other", "incomplete", "ready"]


@each_engine
@pytest.mark.parametrize(
    "line",
    [
        "NVRM: Xid (PCI:0000:3b:00): 79, GPU has fallen off the bus.",
        "NVRM: Xid (PCI:0000:3b:00): 79, pid='<unknown>', name=<unknown>, GPU has fallen off the bus.",
        f"{JOURNAL}kernel: amdgpu 0000:c3:00.0: amdgpu: GPU reset begin!",
        f"{JOURNAL}systemd[1]: chat.service: Main process exited, code=killed, status=9/KILL",
        f"{JOURNAL}systemd[1]: chat.service: Main process exited, code=exited, status=1/FAILURE",
        "(raylet) A worker died or was killed while executing a task by an unexpected system error.",
    ],
)
def test_a_death_that_may_be_a_neighbours_neither_passes_nor_fails(engine, line):
    log = [*READY[engine], *TRAFFIC, line]
    assert endings(log, engine) == ["incomplete"]
    assert f"line {len(log)} reports a kill, a failing exit or a GPU fault" in read(log, engine)[0].notes[0]
    assert endings([*log, "Killed"], engine) == ["other"]
    assert endings([*READY[engine][:-1], line, READY[engine][-1]], engine) == ["ready"]


@each_engine
@pytest.mark.parametrize(
    ("said", "ending"),
    [
        (["chat.service: Main process exited, code=dumped, status=11/SEGV"], "other"),
        (["chat.service: Main process exited, code=exited, status=1/FAILURE"], "other"),
        (["chat.service: A process of this unit has been killed by the OOM killer."], "other"),
        (["Stopping cron.service - Cron...", "chat.service: Main process exited, code=killed, status=9/KILL"], "other"),
        (["Stopping chat.service - Chat...", "chat.service: Main process exited, code=killed, status=9/KILL"], "ready"),
        (["chat.service: Main process exited, code=killed, status=15/TERM"], "ready"),
        (["ollama.service: Main process exited, code=killed, status=9/KILL"], "ready"),
    ],
)
@pytest.mark.parametrize("journal", [JOURNAL, JOURNAL.replace("box ", "")], ids=["host", "no host"])
def test_a_unit_of_any_name_is_known_by_its_start(journal, engine, said, ending):
    served = [f"{journal}python[10]: {line}" for line in (*READY[engine], *TRAFFIC)]
    started, *ended = (f"{journal}systemd[1]: {line}" for line in ("Started chat.service - Chat.", *said))
    assert endings([started, *served, *ended] * 2, engine) == [ending] * 2


@pytest.mark.parametrize(
    "lead",
    [
        "WorkerProc hit an exception.",
        "Error getting async model runner output",
        "Exception in worker VllmWorkerProcess while processing method start_worker_execution_loop.",
        "Error executing method 'execute_model'. This might cause deadlock in distributed execution.",
    ],
)
@pytest.mark.parametrize(("exception", "failure"), [(OUT_OF_MEMORY, "out_of_memory"), ("KeyError: 3", "other")])
def test_a_workers_exception_is_a_death_though_the_server_answers_and_is_stopped(lead, exception, failure):
    log = [*GOOD, *TRAFFIC, *caught(exception, WORKER, lead=lead), *TRAFFIC, logged("Shutdown initiated")]
    assert endings(log) == [failure]
    assert cited(log, "failure").endswith(exception)


@pytest.mark.parametrize(
    ("lines", "ending"),
    [
        ([], "ready"),
        (worker_raises("ValueError: no adapter", "Worker_TP0 pid=30"), "ready"),
        ([*TRAFFIC * 40, *worker_raises(OUT_OF_MEMORY)], "out_of_memory"),
        (worker_raises(ILLEGAL_ACCESS), "other"),
        ([WORKER_DIED], "other"),
    ],
)
def test_a_worker_outlives_a_call_from_the_side(lines, ending):
    assert after_ready(*worker_raises("ValueError: no adapter"), *side_call_fails(), *lines) == ending


@pytest.mark.parametrize("between", [[WORKER_DIED], TRAFFIC * 40, caught(ILLEGAL_ACCESS, WORKER)])
def test_a_side_call_revives_no_dead_engine(between):
    assert after_ready(*worker_raises("KeyError: 3"), *between, *side_call_fails()) == "other"


@pytest.mark.parametrize(
    "exception",
    [
        ILLEGAL_ACCESS,
        "RuntimeError: CUDA error: uncorrectable ECC error encountered",
        "RuntimeError: HIP error: unspecified launch failure",
        "RuntimeError: Triton Error [CUDA]: device-side assert triggered",
        "torch.distributed.DistBackendError: NCCL communicator was aborted on rank 1.",
    ],
)
def test_an_exception_that_breaks_the_gpu_is_a_death_wherever_it_is_caught(exception):
    assert after_ready(*caught(exception, CORE, "WARNING")) == "other"
    assert after_ready("Exception in thread Thread-3:", *traceback(exception), engine="sglang") == "other"
    quoted = caught(f"ValueError: no role '{exception}'", CORE)
    assert after_ready(*quoted, *caught(exception, API), ANSWERED) == "ready"


@pytest.mark.parametrize(
    ("engine", "lines", "ending"),
    [
        ("vllm", [f"({CORE}) Exception in thread Thread-1 (process_input_sockets):"], "other"),
        ("vllm", caught("KeyError: 3", API, lead="AsyncLLM output_handler failed."), "other"),
        ("vllm", caught("KeyError: 3", lead="Unexpected error pre-processing request 7"), "ready"),
        ("vllm", [logged("Got fatal signal from worker processes, shutting down.", "", "CRITICAL")], "other"),
        ("vllm", [logged("MulitprocExecutor got fatal signal from worker processes, ", "", "CRITICAL")], "other"),
        ("vllm", [logged("TimeoutError('No heartbeat received from MQLLMEngine')", "", "ERROR")], "other"),
        ("vllm", ["^C", logged("Got fatal signal from worker processes, shutting down.", "", "CRITICAL")], "ready"),
        ("llama.cpp", ["CUDA error: an illegal memory access was encountered"], "other"),
        ("llama.cpp", ["0.01.000.000 E ROCm error: out of memory"], "out_of_memory"),
        ("llama.cpp", ["ggml_metal_graph_compute: command buffer 0 failed with status 5"], "other"),
        (
            "llama.cpp",
            ["ggml_metal_synchronize: error: command buffer 1 failed with status 5", "error: Insufficient Memory (8)"],
            "out_of_memory",
        ),
        ("llama.cpp", ["0.01.000.000 D answer: it says", "CUDA error: out of memory"], "ready"),
        ("llama.cpp", ["ggml_cuda_host_malloc: failed to allocate 9.00 MiB of pinned memory: out of memory"], "ready"),
        ("sglang", [sglang_line("Child process unexpectedly failed with exitcode=9. pid=31")], "other"),
        ("sglang", [sglang_line("Child process unexpectedly failed with exitcode=256. pid=31")], "ready"),
        ("sglang", [sglang_line("INFO:     Shutting down"), "Killed"], "ready"),
        ("sglang", [sglang_line("Error in request: x"), *traceback("ValueError: too long")], "ready"),
        ("llama.cpp", ["/src/ggml/src/ggml-sycl/common.hpp:100: SYCL error"], "other"),
        ("llama.cpp", ["/src/llama.cpp/src/llama-kv-cache.cpp:100: not implemented"], "other"),
        ("llama.cpp", ["llama-server: /src/ops.cpp:100: void f(): Assertion `!isnan(x)' failed."], "other"),
        ("llama.cpp", ["srv  update_slots: decode() failed: vk::Queue::submit: ErrorDeviceLost"], "other"),
        ("llama.cpp", ["ggml_metal_graph_compute: backend is in error state from a previous command buffer"], "other"),
        ("llama.cpp", ["srv    send_error: task id = 3, error: the request exceeds the context size"], "ready"),
        ("llama.cpp", ["0.01.000.000 D answer: gcc says", "main.c:3: undefined reference"], "ready"),
    ],
)
def test_each_engines_own_words(engine, lines, ending):
    assert after_ready(*lines, engine=engine) == ending


def test_a_signal_to_the_engine_core_alone_is_a_death():
    signalled = logged("[shutdown] EngineCore: trigger received signal=SIGTERM")
    lost = logged("[shutdown] MPClient: engine core exited unexpectedly; starting cleanup", API, "WARNING")
    asked = logged("[shutdown] API server: shutdown triggered", API)
    assert after_ready(signalled, lost, *caught(ENGINE_DEAD, API), signalled, "INFO:     Shutting down") == "other"
    assert after_ready(signalled, lost, STEP_CANCELLED, "Killed") == "other"
    assert after_ready(lost, asked) == "other"
    assert after_ready(signalled, asked, lost) == after_ready(signalled, lost, asked) == "ready"
    assert after_ready(STEP_CANCELLED, signalled, lost) == "ready"


def test_a_traceback_that_begins_on_a_progress_bars_line():
    bar = "Processed prompts:   0%|     | 0/4 [00:00<?, ?it/s]"
    frames = ("/home/run.py", "<module>"), ("vllm/entrypoints/llm.py", "generate")
    head, *rest = (f"[rank0]: {line}" for line in traceback("KeyError: 3", *frames))
    assert endings([*opening()[3:], bar, bar + head, *rest]) == ["other"]
