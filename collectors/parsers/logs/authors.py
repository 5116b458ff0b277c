"""Which engine wrote a log, by the weight of its lines. No one phrase tells, since engines run each other's code."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from enum import IntEnum
from functools import lru_cache

from collectors.parsers.logs import lines, prompts
from collectors.parsers.logs.engine import any_of
from collectors.parsers.logs.lines import Line

UNREAD = ("Ollama", "TensorRT-LLM", "TGI")


class Rank(IntEnum):
    """One line outweighs any number of the ranks below it."""

    PROOF = 0
    """Of a start of this very engine."""
    OWN = 1
    HINT = 2
    """FlashInfer's kernels log as TensorRT-LLM, and llama.cpp can load a model that Ollama stores."""
    LENT = 3
    """From code that other engines import."""


_OLLAMAS_FILES = any_of(
    "routes|server|sched|images|runner|gpu|types|memory|ggml|backend|device|download|assets|llm|model",
    r"(?:amd|cpu|payload|llama|dyn_ext)\w{0,20}",
)
_LOADER = r"llama_model_loader: loaded meta data .{1,100}? tensors from "
_FRAME = r' *File "[^"]{0,400}[/\\]'

_MESSAGES = {
    r"vLLM (?:\w+ ){0,4}version |non-default args: \{|Initializing an? (?:V\d )?LLM engine ": ("vllm", Rank.PROOF),
    r"Automatically detected platform |No platform detected|Available plugins for group vllm": ("vllm", Rank.LENT),
    r"(?:Engine \d+: )?Avg prompt throughput: |Processed prompts: |[A-Z]{3} KV cache size: ": ("vllm", Rank.OWN),
    r"EngineCore |WorkerProc |Starting vLLM |Model loading took |vllm(?: serve)?: error: ": ("vllm", Rank.OWN),
    rf'{_FRAME}vllm(?:"|[/\\](?:entrypoints|engine|executor|worker|v1)\b)': ("vllm", Rank.OWN),
    r"server_args=(?:ServerArgs\(|\{)|SGLang Version ": ("sglang", Rank.PROOF),
    r"The server is fired up|(?:Prefill|Decode) batch\b|Load weight |Received sigquit": ("sglang", Rank.OWN),
    rf'{_FRAME}sglang["/\\]|Scheduler hit an exception|max_total_num_tokens=': ("sglang", Rank.OWN),
    rf"(?:{_LOADER}|srv +load_model: loading model ).{{1,4096}}\.gguf\b": ("llama.cpp", Rank.PROOF),
    rf"{_LOADER}.{{0,4096}}blobs[/\\]sha256[-:]": ("Ollama", Rank.HINT),
    r"(?:srv|slot|cmn) +[\w()]{1,20}: |main: |build(?:_info)?: |\[ *main\] ": ("llama.cpp", Rank.OWN),
    r"(?:llama|llm|ggml)_\w{1,60}: |print_info: |load_tensors: ": ("llama.cpp", Rank.LENT),
    rf"time=\S+ level=[A-Z]+ source={_OLLAMAS_FILES}\.go:\d+ msg=": ("Ollama", Rank.OWN),
    rf"{_OLLAMAS_FILES}\.go:\d+: |\s*github\.com/(?:ollama|jmorganca)/ollama/": ("Ollama", Rank.OWN),
    r'.{0,80}\|.{0,60}\| [A-Z]{3,6} +"/api/(?:generate|chat|embed\w*|show|tags|ps|pull)"': ("Ollama", Rank.OWN),
    rf"TensorRT.LLM [Vv]ersion:? \d|{_FRAME}tensorrt_llm[/\\]|.{{0,40}}\[TRT-LLM\]": ("TensorRT-LLM", Rank.OWN),
    r"\[TensorRT-LLM\]": ("TensorRT-LLM", Rank.HINT),
    r" *(?:[A-Z]{4,5} +)?(?:[\w-]{1,40}[:{].{0,4000}? )?text_generation_(?:launcher|router)\w*:": ("TGI", Rank.OWN),
    rf'\{{.{{0,8000}}"target": ?"text_generation_|{_FRAME}text_generation_server[/\\]': ("TGI", Rank.OWN),
}
_PREFIXES = {
    r"\((?:APIServer|ApiServer|EngineCore|Worker[ _]|VllmWorker)": ("vllm", Rank.OWN),
    r"[A-Z] \d\d-\d\d \d\d:\d\d:\d\d\S{0,10} \[?\w{1,60}\.py:|\bvllm\.\w": ("vllm", Rank.OWN),
    r":\d\d(?:\.\d{1,9})? [DTP]P\d|\bsglang\.\w": ("sglang", Rank.OWN),
    r" ollama\[\d+\]:": ("Ollama", Rank.OWN),
    r"\[TRT-LLM\]": ("TensorRT-LLM", Rank.OWN),
    r"\[TensorRT-LLM\]": ("TensorRT-LLM", Rank.HINT),
}
_IN_A_MESSAGE, _IN_A_PREFIX = (re.compile("|".join(f"({each})" for each in table)) for table in (_MESSAGES, _PREFIXES))
_MARKS_OF_MESSAGES, _MARKS_OF_PREFIXES = [*_MESSAGES.values()], [*_PREFIXES.values()]

Weight = list[int]
"""A count of lines for each rank."""


class Tally:
    """Of one container or service."""

    def __init__(self) -> None:
        self._weights: dict[str, Weight] = {}

    def add(self, line: Line) -> None:
        is_in_ollamas_journal = " ollama[" in line.prefixes  # whoever's words they are
        if not is_in_ollamas_journal and (found := _IN_A_MESSAGE.match(line.message)):
            marks = _MARKS_OF_MESSAGES
        elif found := _IN_A_PREFIX.search(line.prefixes):
            marks = _MARKS_OF_PREFIXES
        else:
            return
        assert found.lastindex
        engine, rank = marks[found.lastindex - 1]
        self._weights.setdefault(engine, [0] * len(Rank))[rank] += 1

    def proves(self, engine: str) -> bool:
        return self._has(engine, Rank.PROOF)

    def allows(self, engine: str) -> bool:
        return self.proves(engine) or _heaviest(self.weights()) in (engine, None)

    def weights(self) -> Mapping[str, Weight]:
        """Ollama runs llama.cpp, even its server, and passes on all that it prints."""
        if self._has("Ollama", Rank.OWN) and not self.proves("llama.cpp"):
            return {engine: weight for engine, weight in self._weights.items() if engine != "llama.cpp"}
        return self._weights

    def _has(self, engine: str, rank: Rank) -> bool:
        return engine in self._weights and self._weights[engine][rank] > 0


def author(tallies: Iterable[Tally]) -> str | None:
    """A service that an engine runs in, if that is one which is read, goes before any busier neighbour."""
    totals: dict[str, Weight] = defaultdict(lambda: [0] * len(Rank))
    for weights in (tally.weights() for tally in tallies):
        if engine := _heaviest(weights):
            totals[engine] = [*map(sum, zip(totals[engine], weights[engine], strict=True))]
    read = {engine: weight for engine, weight in totals.items() if engine not in UNREAD and any(weight[: Rank.HINT])}
    return _heaviest(read or totals)


@lru_cache(maxsize=1)  # each log format asks about the same head
def author_of(head: str) -> str | None:
    tallies: dict[str, Tally] = defaultdict(Tally)
    for number, record in prompts.without_prompts(lines.records(lines.numbered(head))):
        for line in lines.messages(number, record, ""):
            tallies[line.origin].add(line)
    return author(tallies.values())


def _heaviest(weights: Mapping[str, Weight]) -> str | None:
    return max(weights, key=lambda engine: (weights[engine], engine not in UNREAD), default=None)
