"""The formats of load tools, which share their facts' names, and the names of the levels of load in one result."""

VLLM_BENCH, AIPERF = "vllm-bench", "aiperf"
BENCHMARKS = (VLLM_BENCH, "sglang-bench", "guidellm", AIPERF, "inference-perf")

LEVELS = "levels"
"""Of a result with several levels: their names, each of which starts the names of that level's facts."""
INCOMPLETE = "incomplete"
"""The requests that the tool broke off, as it does with those under way when its time is up."""
CANCELLED = "cancelled"
"""True where the benchmark itself was stopped early."""
TIME_LIMIT = "time_limit"
"""In seconds, of a benchmark that sends for a time. How many requests it sent is then an outcome, and no setting."""

LEVEL_PATTERNS = ("c[0-9]*.", "r[0-9]*.", "rinf*.", "level[0-9]*.")
