"""Why a gate has not passed, or a run does not count. projections/reasons.py puts these into words."""

from dataclasses import dataclass
from enum import Enum, auto


class Code(Enum):
    # Why a run's identity has not passed
    MODEL_NOT_SHOWN = auto()
    MODEL_IS_LOCAL_PATH = auto()
    SERVER_NOT_SEEN_AGAIN = auto()
    MAY_BE_ANOTHER_COMMAND = auto()
    FITS_A_SIBLING = auto()
    NEVER_SEEN = auto()

    # What is wrong with a value that contradicts the plan
    NOT_IN_THE_COMMAND = auto()
    NOT_THE_HARDWARE = auto()
    TOO_MANY_RANKS = auto()

    # Why a run's facts pass nothing, though they can still fail
    IDENTITY_NOT_PASSED = auto()
    WRONG_RUN_MODE = auto()
    NEEDS_NEW_RUN = auto()
    NEEDS_REPARSE = auto()
    HARNESS_CHANGED = auto()
    HARNESS_FAILED = auto()
    FILE_REDACTED = auto()
    FILE_UNREADABLE = auto()
    MAY_BE_ANOTHER_MODEL = auto()
    OF_ANOTHER_TIME = auto()
    OF_ANOTHER_SERVER = auto()
    START_BROKE_IT = auto()

    # How a run brought a gate's source without an answer in it
    FACT_ABSENT = auto()
    FACT_MASKED = auto()
    COUNT_UNCERTAIN = auto()
    DIVISION_BY_ZERO = auto()
    ONLY_ONE_MODALITY_LOGGED = auto()
    NOT_A_LIST = auto()
    SPELLED_OTHERWISE = auto()

    # Why a probe's figure decides nothing
    RATE_UNDECIDED = auto()
    SLO_UNDECIDED = auto()
    TOO_FEW_REQUESTS = auto()
    CLIENT_WAS_THE_LIMIT = auto()
    LOAD_CUT_OFF = auto()
    LEVEL_STOPPED_EARLY = auto()
    LEVEL_TOO_SHORT = auto()
    BACKLOG_GREW = auto()
    STREAMS_STARVED = auto()
    NOT_STREAMED = auto()
    NO_CAPACITY = auto()
    NO_LOAD_SENT = auto()
    NOT_CONFIRMED = auto()
    CAPACITY_MAY_BE_HIGHER = auto()

    # What a latency or a throughput leaves out
    REQUESTS_FAILED = auto()
    REQUESTS_UNACCOUNTED = auto()
    REQUESTS_UNCOUNTED = auto()
    ANSWERS_CUT_SHORT = auto()
    CHATS_DIFFER = auto()

    # Why a run cannot be set against a baseline
    NOT_A_NUMBER = auto()
    SAME_RESULT = auto()
    SAME_SERVER = auto()
    OTHER_WORKLOAD = auto()
    DRIFT_REFUSED = auto()
    IS_A_RECORDING = auto()
    OTHER_RECORDING = auto()
    NO_RECORDING = auto()

    # Why a comparison with a baseline is not decided
    IS_THE_BASELINE = auto()
    BASELINE_CRASHED = auto()
    LOST_REQUESTS = auto()
    NO_BASELINE = auto()
    BASELINE_NOT_QUALIFIED = auto()
    BASELINE_HELD_UP = auto()
    OTHER_DEFINITION = auto()
    TOO_FEW_TO_COMPARE = auto()
    NO_RATIO = auto()
    WITHIN_NOISE = auto()

    # Why a gate that did not fail has not passed
    NO_RUNS = auto()
    WAITS_FOR_GATES = auto()
    HELD_UP_BY_RUN = auto()
    HELD_UP_ONLY_BY_RUNS = auto()
    RUN_DOES_NOT_COUNT = auto()
    TOO_FEW_PASSES = auto()
    TOO_FEW_DIFFERENT_PASSES = auto()
    NO_EVIDENCE = auto()
    FACTS_IN_DIFFERENT_RUNS = auto()


@dataclass(frozen=True)
class Reason:
    """A code, and whichever of these its sentence needs."""

    code: Code
    names: tuple[str, ...] = ()
    """Of facts or of gates."""
    role: str = ""
    runs: tuple[str, ...] = ()
    found: int | str = 0
    needed: int | str = 0
    cause: "Reason | None" = None
    """What is wrong with the first of `runs`."""
