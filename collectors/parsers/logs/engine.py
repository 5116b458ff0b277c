"""The table that describes one engine's log.

Patterns are matched at the start of a message, behind its prefixes, so text quoted inside a message matches nothing.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, Flag, auto
from functools import cache, cached_property

from pydantic import JsonValue

from ledger.events.unread_arguments import UNREAD_ARGUMENTS

Cited = tuple[str, JsonValue, Sequence[int]]
"""A fact's full name, its value, and the lines that state it. A range of lines is cited as one span."""

FIRST_TIME, LAST_TIME = "log.first_time", "log.last_time"
TOKENS_BY_RANK = "engine.kv_cache_tokens_by_rank"

INTEGER = r"\d[\d,]{0,14}"
NUMBER = r"-?\d{1,12}(?:\.\d{1,20})?"
VERSION = r"\w[\w.+!-]{0,99}"
NEVER = "(?!)"
OUT_OF_MEMORY = (
    "OutOf(?:Device|Host)?Memory|[Oo]ut of (?:device )?memory|OUT_OF_(?:DEVICE_|HOST_)?MEMORY|RESOURCE_EXHAUSTED"
    "|^MemoryError|bad_alloc|(?:can't|[Cc]annot) allocate memory|_ALLOC_FAILED|ErrorMemoryAllocation"
    "|[Aa]llocation.[Ff]ail(?:ure|ed)|NRT_RESOURCE|[Ff]ailed to alloc(?:ate)? (?:DEVICE |device )?memory"
    "|[Ii]nsufficient (?:device )?[Mm]emory|metal::malloc"
)
"""In the words of CUDA, ROCm, Level Zero, Vulkan, XLA, Neuron, Gaudi, Ascend, Metal and the host."""
NOT_THE_MODELS = r"(?!\S*/(?:(?:de)?tokenize|ping|render|count_tokens|apply-template)[ ?])"
"""Before a path: the front end answers these alone."""
ANSWERED_A_POST = rf'\S{{0,100}} - "POST {NOT_THE_MODELS}\S+ HTTP/[\d.]+" 2\d\d\b'
FRONT_END = ("APIServer", "ApiServer")
TUNED_KERNEL = (
    r"Using (?:configuration from|default (?:MoE|W8A8)) "
    r".{0,600}?device_name=(?P<gpu_in_use>(?P<platform>NVIDIA)_[\w-]{1,80})[,.]"
)
"""vLLM and SGLang name the GPU only in the file that they look for a kernel's settings in."""
CHECKPOINT_BAR = r"(?:Multi-thread l|L)oading (?P<checkpoint_format>safetensors|pt|np_cache) (?:checkpoint sh|using )"

FACT_TYPES: Mapping[str, type] = {
    "version": str,
    "model": str,
    "revision": str,
    "dtype": str,
    "quantization": str,
    "kv_cache_dtype": str,
    "max_model_len": int,
    "tensor_parallel": int,
    "attention_backend": str,
    "weights_gib": float,
    "kv_cache_gib": float,
    "kv_cache_tokens": int,
    "gpu_blocks": int,
    "max_concurrency": float,
    "attention_block_tokens": int,
    "offloaded_gib": float,
}


class Keep(Enum):
    """Which value stands when ranks, or a model and its draft, each print one."""

    FIRST = auto()
    LAST = auto()
    LEAST = auto()
    MOST = auto()
    ALL = auto()
    ONLY = auto()
    """None, if they differ."""


class Authority(Enum):
    """A value from a later stage of the start replaces one from an earlier stage."""

    BANNER = auto()
    CONFIG = auto()
    IN_DOUBT = auto()
    RUNNING = auto()
    LOST = auto()
    """One of several figures could not be read, so none of them stands."""


@dataclass(frozen=True)
class Rule:
    """A message that states facts. Each named group of `values` is one."""

    lead: str
    """The words before the first value. With these and no value, the line was cut or wrapped. May be empty."""
    values: str
    keep: Keep = Keep.FIRST
    authority: Authority = Authority.RUNNING

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        return re.compile(self.lead + self.values)


class Stage(Flag):
    """How far a start has come, which shows whose choice a line states."""

    HEADLESS = auto()
    OPENED = auto()
    LOADING = auto()
    """From the config line on."""
    DRAFT = auto()
    """From where a draft model may be loading."""


@dataclass(frozen=True)
class Choice:
    """States what the engine chose. Each named group is a fact, which is left out if its value is empty."""

    pattern: str
    keep: Keep = Keep.FIRST
    during: Stage = Stage.HEADLESS | Stage.OPENED | Stage.LOADING | Stage.DRAFT
    implies: Mapping[str, str] = field(default_factory=dict)
    logger: str = ""
    authority: Authority = Authority.RUNNING

    @property
    def facts(self) -> list[str]:
        return [*compiled(self.pattern).groupindex, *self.implies]


def chosen_fact(name: str) -> str:
    return "engine." + name.replace("kernels_", "kernels.")


@dataclass(frozen=True)
class SettingsLine:
    """A message that goes on with a list of settings."""

    lead: str
    facts: Mapping[str, str] = field(default_factory=dict)
    """The fact that each of these settings states."""
    requested: bool = False
    """Whether every setting is also a `requested.` fact."""


@dataclass(frozen=True)
class Total:
    """A size that is printed in parts, one for each cache."""

    fact: str
    lead: str
    terms: str
    """What follows the lead. Each group is a term of the sum."""
    end: str
    """Shows that no part is missing, and that any further one is a draft model's."""
    per_gib: int = 1


@dataclass(frozen=True)
class Ambiguity:
    """A message after which the configured value of a fact may not be the effective one."""

    fact: str
    pattern: str
    reason: str


class Clue(Enum):
    """To what a start ran on. Each is given with the fact that it bears on."""

    CONFIGURED = "device", "as PyTorch calls it"
    PLATFORM = "device", "as shown by code that runs on no other"
    PLUGIN = "device", "the name of a platform from outside the engine"
    MODEL_BUFFER = "device", "where weights lie"
    COMPUTE_BUFFER = "device", "where anything is computed"
    REMOTE_DEVICE = "device", "on another machine"
    GPU_IN_USE = "gpu_model", "of one that is used"
    GPU_FOUND = "gpu_model", "of one that is there"
    MEMORY_GIB = "gpu_memory_gib", "of one that is used"
    MEMORY_MIB = "gpu_memory_gib", "of one that is there"
    PIPELINE_PARALLEL = "pipeline_parallel", "the size"
    DATA_PARALLEL = "data_parallel", "the size"
    DATA_PARALLEL_RANK = "data_parallel", "one engine's number"
    SPLITS_ATTENTION = "data_parallel", "whether its ranks lie within the tensor-parallel ones"


@dataclass(frozen=True)
class HardwareSign:
    """A message that gives clues. Each named group is one. It has no part in where a start begins or how it ends."""

    pattern: str
    logger: str = ""
    """Found in the name of the file or logger that the line comes from."""
    implies: Mapping[Clue, str] = field(default_factory=dict)
    settings: Mapping[str, Clue] = field(default_factory=dict)
    """Of a list that follows the pattern."""

    @property
    def clues(self) -> list[Clue]:
        named = (Clue[name.upper()] for name in re.compile(self.pattern).groupindex)
        return [*named, *self.implies, *self.settings.values()]


@dataclass(frozen=True, kw_only=True)
class LogSyntax:
    name: str
    title: str

    openers: Sequence[str]
    """What a start prints once, in this order. One that repeats, or comes out of order, opens the next start."""
    refusal: str
    """A complaint about the command line, which is the whole of a failed start."""
    signs: str = NEVER
    """Other messages that only this engine prints."""
    cues: Sequence[str]
    """Once a start is ready or dead, only lines with one of these words are read: every opener, refusal, stop,
    death and error must hold one, which a test proves of these patterns."""

    loads: str = NEVER
    """Where no banner is printed, this opens the next start if the one before is past its loading."""
    own_processes: str = NEVER
    """The labels that only this engine gives."""

    rules: Sequence[Rule]
    listings: Sequence[SettingsLine] = ()
    list_heads: str = NEVER
    """The first letters of a listing, which a terminal may have broken anywhere after them."""
    totals: Sequence[Total] = ()
    doubts: Sequence[Ambiguity] = ()
    hardware: Sequence[HardwareSign]
    hardware_cues: Sequence[str] = ()
    """As `cues`, for the signs that precede a banner."""
    choices: Sequence[Choice] = ()
    config: str = NEVER
    """Leads the list whose every setting is matched against `settings` as `name=value,`. A cut one lacks the comma."""
    settings: Sequence[Choice] = ()
    degrees: Mapping[str, str] = field(default_factory=dict)
    """The degree of parallelism that each of these arguments sets. It is 1 where the argument is not given."""
    loaded: str = NEVER
    """The served model is loaded, and a draft model may follow."""
    other_facts: Sequence[str] = ()
    aside: tuple[str, str] = (NEVER, NEVER)
    """The first and last message of a stretch whose figures are not the served model's."""
    debug_is_verbatim: bool = False
    """Debug messages hold prompts and answers with their line breaks, so none of their lines states anything."""

    ready: str
    anyones_ready: str = NEVER
    """A web server's, which counts only once the engine listens."""
    listens: str = NEVER
    will_listen: str = NEVER
    """Shows a version that says when it listens."""
    warms_up: str = NEVER
    sized: str = NEVER
    """Stands for `listens` in other versions, and where the engine runs inside someone's own server."""
    serving: str
    """After ready, shows that the server is still alive. It needs no cue."""
    working: str
    """Shows that the model itself is at work, which a health check or a scrape does not. It needs no cue."""
    past_work: str = NEVER
    """Of `working`, what sums up the time since the last such line, which may have begun before an error."""
    stop: str
    """The server says that someone asked for the end. What fails afterwards is no failure."""
    farewell: str = NEVER
    """A stop if the engine was ready. A start that fails prints it too."""
    death: str
    """The engine is gone, whatever follows."""
    lost_engine: str = NEVER
    """A death even after a farewell, unless the front end says that it was stopped as well."""
    last_words: str = NEVER
    """Deaths that are followed by their cause."""
    worker_error: str = NEVER
    """After ready it is a death too, for the other ranks wait for this one, and often no line says so."""
    side_call_error: str = NEVER
    """Near a worker's error, shows that it came from a call that the engine outlives, such as loading an adapter."""
    failed_check: str = NEVER
    """The server's own health check, which a slow server fails too."""
    passed_check: str = NEVER
    """It needs no cue."""
    quits_unhealthy: str = NEVER
    """At a stop, says that the last check had failed."""
    errors: str = NEVER
    """Messages other than Python exceptions that may be the cause of a death."""
    alarms: str = NEVER
    """After ready, an error of the engine's, though it may be no death and names a request."""
    gives_up: str = NEVER
    """With the front end's label and no stop before it, shows that the front end found its engine dead."""
    stall: str = NEVER
    """The engine waits for one of its own processes. Only work shows that it got over that."""
    failed_answer: str = r'\S{0,100} - "POST \S+ HTTP/[\d.]+" 500\b'
    """One may be a bad request's."""
    minor_error: str = NEVER
    """One that the engine is known to outlive, though it names no request."""
    request_loggers: str = NEVER
    """Found in the name of a logger whose errors each concern one request."""
    engine_loggers: str = NEVER
    """Found in the name of a logger that speaks of the engine, even in the front end."""
    symptoms: str = NEVER
    """Found anywhere in an error that only reports an earlier one."""
    failures: Mapping[str, str]
    """For each class of failure, what is found anywhere in its error."""
    own_frames: str = NEVER
    """Found in a traceback's frame that only this engine has."""
    client_frames: str = NEVER
    """Found in a frame of a client that comes with the engine, and so shares its outer frames."""
    fatal_frames: str = NEVER
    """Found in the frame of a main loop: an exception that gets so far ends the process."""

    @property
    def facts(self) -> list[str]:
        stated = {name for rule in self.rules for name in rule.pattern.groupindex}
        stated |= {name for listing in self.listings for name in listing.facts.values()}
        stated |= {total.fact for total in self.totals}
        names = [f"engine.{name}" for name in FACT_TYPES if name in stated] + ["engine.outcome", "engine.failure"]
        names += dict.fromkeys(f"engine.{clue.value[0]}" for sign in self.hardware for clue in sign.clues)
        if any(rule.keep is Keep.LEAST and "kv_cache_tokens" in rule.pattern.groupindex for rule in self.rules):
            names.append(TOKENS_BY_RANK)
        chosen = [name for row in (*self.settings, *self.choices) for name in row.facts]
        names += map(chosen_fact, sorted({*chosen, *self.degrees.values(), *self.other_facts}))
        names += [FIRST_TIME, LAST_TIME]
        lists_arguments = any(listing.requested for listing in self.listings)
        return [*names, "requested.*", UNREAD_ARGUMENTS] if lists_arguments else names

    @cached_property
    def of_interest(self) -> re.Pattern[str]:
        """One match that spares most messages a match against each pattern of the table."""
        patterns = [
            *self.openers,
            *(self.refusal, self.signs, self.ready, self.stop, self.farewell, self.death, self.last_words),
            *(self.lost_engine, self.worker_error, self.side_call_error, self.serving, *self.aside),
            *(self.anyones_ready, self.sized, self.listens, self.loads),
            *(self.failed_check, self.passed_check, self.quits_unhealthy),
            *(rule.lead or rule.values for rule in self.rules),
            *(listing.lead for listing in self.listings),
            *(pattern for total in self.totals for pattern in (total.lead, total.end)),
            *(doubt.pattern for doubt in self.doubts),
        ]
        return _without_names(patterns)

    @cached_property
    def may_state_a_fact(self) -> re.Pattern[str]:
        return _without_names([rule.lead or rule.values for rule in self.rules])

    @cached_property
    def has_a_clue(self) -> re.Pattern[str]:
        return _without_names([sign.pattern for sign in self.hardware])

    @cached_property
    def tells_a_choice(self) -> re.Pattern[str]:
        return _without_names([self.config, self.loaded, *(row.pattern for row in self.choices)])

    @cached_property
    def tells_a_setting(self) -> re.Pattern[str]:
        return _without_names([row.pattern for row in self.settings])


def _without_names(patterns: Sequence[str]) -> re.Pattern[str]:
    return re.compile(re.sub(r"\(\?P<\w+>", "(?:", re.sub(r"\(\?P=\w+\)", ".*?", any_of(*patterns))))


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """`re.match` takes longer to look a pattern up than most of these take to fail, and each line meets dozens."""
    return re.compile(pattern)


@cache
def loosely(pattern: str) -> str:
    """A wrap can swallow a space."""
    return pattern.replace(" ", " ?")


def any_of(*patterns: str) -> str:
    return "(?:" + "|".join(patterns) + ")"
