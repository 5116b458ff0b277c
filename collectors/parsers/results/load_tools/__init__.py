"""The results of load tools, under the fact names and in the units of `vllm bench serve`."""
