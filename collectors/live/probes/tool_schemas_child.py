"""A program: it reads pairs of a schema and a value, prints whether all fit, and dies after the given seconds."""

import json
import signal
import sys

from jsonschema import Draft202012Validator  # type: ignore[import-untyped]
from jsonschema.validators import validator_for  # type: ignore[import-untyped]
from referencing import Registry

if __name__ == "__main__":
    pairs = json.load(sys.stdin)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.alarm(int(sys.argv[1]))
    checkers = ((validator_for(schema, Draft202012Validator), schema, value) for schema, value in pairs)
    print(all(checker(schema, registry=Registry()).is_valid(value) for checker, schema, value in checkers))
