"""How each engine's server is run when nothing says otherwise."""

from typing import NamedTuple


class Engine(NamedTuple):
    port: int
    program: str
    """The name of its executable, and of its Python package where it has one."""


ENGINES = {
    "vllm": Engine(8000, "vllm"),
    "sglang": Engine(30000, "sglang"),
    "llama.cpp": Engine(8080, "llama-server"),
}
