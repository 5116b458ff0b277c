"""The load tools that are read."""

from collectors.parsers.results.load_tools import aiperf, guidellm, inference_perf, sglang_bench, vllm_bench
from collectors.parsers.results.load_tools.reader import format_of

# SGLang's result has most of vLLM's keys, so it is asked first.
FORMATS = tuple(format_of(module.TOOL) for module in (sglang_bench, vllm_bench, guidellm, aiperf, inference_perf))
