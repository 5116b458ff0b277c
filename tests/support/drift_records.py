"""Drift records, composed line by line."""

import io
import json
import math

from collectors.parsers.records import drift_record

CHAT = {"tokens": 30, "ids": "c" * 64}
SETUP = {"texts": "a" * 64, "tokenizer": "b" * 64, "chats": {"plain": CHAT, "tools": None}}
USUAL = (0.6, 0.2, 0.1, 0.05, 0.02, 0.02, 0.01)
"""A position is the probabilities of the tokens 0, 1, 2 and so on. The answer's token is always 0."""
SWAPPED = (0.2, 0.6, *USUAL[2:])


def scores(positions):
    numbers = []
    for probabilities in positions:
        losses = [round(-math.log(each) * 10_000) for each in probabilities]
        top = sorted(range(len(losses)), key=losses.__getitem__)[:5]
        numbers += [losses[0], *top, *(losses[token] for token in top)]
    return " ".join(map(str, numbers))


def prompt(own, reference=None, token=0, top="0 1 2 3 4"):
    line = {"line": "prompt", "prompt": "7 8", "answer": " ".join("0" * len(own)), "own": scores(own)}
    if reference:
        line |= {
            "reference": scores(reference),
            "decoded": {"at": 0 if token else len(own) - 1, "token": token, "top": top},
        }
    return line


def record(*lines, planned=None, compared=True, **setup):
    probe = {"kind": "drift", "prompts": planned or len(lines), "tokens": 200}
    head = {"kind": "drift", "probe": probe} | ({"reference": "d" * 64} if compared else {})
    setups = {"line": "setup", "own": SETUP | setup} | ({"reference": SETUP} if compared else {})
    return written([head, setups, *lines])


def written(lines):
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def read(data):
    """The facts by name, and the notes in one text."""
    reading = drift_record.parse(io.BytesIO(data))
    return {fact.name: fact.value for fact in reading.facts}, "\n".join(reading.notes)


def samples():
    drifted = prompt([USUAL, SWAPPED, (0.4, 0.4, *USUAL[2:]), (0.5, 0.1, 0.1, 0.1, 0.1, 0.1)], [USUAL] * 4, token=6)
    yield record(prompt([USUAL]), compared=False)
    yield record(drifted, prompt([USUAL], [USUAL]), chats={"plain": CHAT | {"tokens": 31}, "tools": CHAT})
    yield record(drifted, {"line": "stopped", "cause": "timeout", "detail": "it took too long"})
    yield record(planned=1, tokenizer="e" * 64)
