"""Every stated limit. docs/results.md, docs/load.md, docs/comparing.md and docs/format.md give the same figures."""

MIB = 2**20

BODY_BYTES = MIB
HEADER_BYTES = 65_535  # the largest entry of a C2SP tiled log
CHECKPOINT_BYTES = 65_536
EVENTS_PER_SEGMENT = 4096

PLAN_BYTES = MIB // 2
EXPRESSION_CHARACTERS = 1000  # of one side of a comparison that has arithmetic
EXPRESSION_SIGNS = 50
NAMED_FILE_BYTES = MIB  # a config, a template, a script that a command names
NAMED_FILES = 100
PROBE_INPUT_BYTES = 64 * MIB  # a file of cases, an image
TEXT_BYTES = 4096 * MIB  # a log, a CSV file
JSON_BYTES = 256 * MIB  # a document that is parsed whole
LINE_CHARACTERS = 8 * MIB
NESTING = 100
FOLDER_FILES = 100_000
CHECKSUM_LINES = 500_000

CONTEXT_TOKENS = 2**24
LOAD_LEVELS = 32  # in a list; all their facts go into one event
RESULT_LEVELS = 64  # of a load tool's report, for the same reason
LOAD_REQUESTS = 100_000  # at one level
LOAD_STREAMS = 8192  # in a rate test too
LOAD_RATE = 100_000
STARTS_PER_COMMAND = 100  # of one candidate
DRIFT_PROMPTS = 2000
DRIFT_POSITIONS = 200_000  # prompts times tokens

STAMP_BYTES = MIB  # an authority's reply
ROOTS_BYTES = 8 * MIB
PROOF_BYTES = 16 * MIB
BUNDLE_FILES = 500_000
BUNDLE_BYTES = 64 * 1024 * MIB  # unpacked
BUNDLE_RATIO = 200  # of unpacked to packed size; logs come to about 10
BUNDLE_ANY_RATIO_BYTES = 1024 * MIB

CITATIONS_PER_FACT = 64
MASKED_LINES_LISTED = 10_000
