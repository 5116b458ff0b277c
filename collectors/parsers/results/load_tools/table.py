"""The load tools that are read."""

from collectors.parsers.results import vllm_bench

FORMATS = (vllm_bench.FORMAT,)
