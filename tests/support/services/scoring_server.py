"""The stand-in server with a model that has logprobs, for the drift probe. It takes the stand-in's options too.

The model's next token depends on the last two, and is the same in every start.
"""

import argparse
import math
import random
import sys
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parents[3]))

from tests.support.services import stand_in_server as plain

FLAWS = {
    "logits": "as --logprobs-mode raw_logits",
    "low-logits": "the same, of a model whose logits are all far below 0",
    "no-prompt-logprobs": "pass over that key, as other engines do",
    "no-token-ids": "pass over return_token_ids",
    "null": "give null for a logprob",
    "nan": "give NaN",
    "minus-infinity": "give -9999",
    "short-scores": "score one token too few",
    "short-answer": "generate one token too few",
    "stop-token": "end each answer at its third token, as at one of the model's own stop tokens",
    "decoding": "generate an unlikely fourth token, and score soundly",
    "echo-key": "refuse, and repeat the request's Authorization header",
}
USUAL = {"finish_reason": "length"} | dict.fromkeys(("stop_reason", "token_ids", "logprobs", "prompt_logprobs"))
WORDS = {}


def read_options():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--drift", type=float, default=0, help="the noise in its logits: 0.01 is slight, and 1 is another model")
    add("--vocabulary", default="", help="any word gives another tokenizer")
    add("--template", default="plain", choices=["plain", "other", "swapped", "no-tools", "none", "dated"])
    add("--days-ago", type=int, default=0, help="of the date in the dated template")
    add("--max-logprobs", type=int, default=20)
    add("--flaw", choices=FLAWS, help="; ".join(f"{name}: {effect}" for name, effect in FLAWS.items()))
    return parser.parse_known_args()[0]


def logprobs_after(ids, drift):
    """By token, from the likeliest."""
    weights, noise = random.Random(str(ids[-2:])), random.Random(f"{ids[-2:]} {drift}")
    logits = {token: weights.gauss(0, 2) + noise.gauss(0, drift) for token in range(1000, 1024)}
    total = math.log(sum(map(math.exp, logits.values())))
    return {token: logits[token] - total for token in sorted(logits, key=logits.get, reverse=True)}


class Handler(plain.Handler):
    own = None

    def route(self, routes):
        super().route(routes | {"/detokenize": self.detokenize})

    def ids_of(self, text):
        ids = [zlib.crc32((self.own.vocabulary + word).encode()) % 10**6 for word in plain.tokens_of(text)]
        WORDS.update(zip(ids, plain.tokens_of(text), strict=True))
        return ids

    def chat_ids(self):
        template, tools = self.own.template, self.body.get("tools", [])
        if template == "none" or (template == "no-tools" and tools):
            raise plain.RefusalError(400, "BadRequestError", "There is no chat template for this.")
        day = datetime.now(UTC) - timedelta(days=self.own.days_ago)
        opening = {"other": "Be very brief.", "swapped": "Be nice.", "dated": f"Today: {day:%d %b %Y}."}
        names = "".join(f"<tool>{tool['function']['name']}" for tool in tools)
        return self.ids_of(opening.get(template, "Be kind.") + names + plain.render(self.body["messages"]))

    def tokenize(self):
        self.send(200, {"tokens": self.chat_ids() if "messages" in self.body else self.ids_of(self.body["prompt"])})

    def detokenize(self):
        self.send(200, {"prompt": "".join(WORDS[token] for token in self.body["tokens"])})

    def chat(self):
        if not self.body.get("return_token_ids"):
            return super().chat()
        ids = self.chat_ids()
        return self.send(200, {"prompt_token_ids": ids, "usage": self.usage(ids, [0])})

    def complete(self):
        body = self.body
        if not (wanted := body.get("logprobs") or body.get("prompt_logprobs")):
            return super().complete()
        if self.misbehaves():
            return None
        if self.own.flaw == "echo-key":
            raise plain.RefusalError(400, "BadRequestError", f"No logprobs for {self.headers['Authorization']}")
        if wanted > self.own.max_logprobs:
            message = f"Requested sample logprobs of {wanted}, which is greater than max allowed: 0"
            raise plain.RefusalError(400, "BadRequestError", message)
        prompts = body["prompt"] if isinstance(body["prompt"][0], list) else [body["prompt"]]
        answer = self.generated if body.get("logprobs") else self.scored
        choices = [
            USUAL | {"index": index} | answer(*self.admit(prompt, body["max_tokens"]), wanted)
            for index, prompt in enumerate(prompts)
        ]
        return self.send(200, {"choices": choices})

    def generated(self, prompt, room, wanted):
        ids, steps, flaw = [], [], self.own.flaw
        for at in range({"short-answer": room - 1, "stop-token": 3}.get(flaw, room)):
            logprobs = logprobs_after(prompt + ids, self.own.drift)
            order = list(logprobs)[:: -1 if flaw == "decoding" and at == 3 else 1]
            ids.append(order[0])
            steps.append({f"token_id:{token}": logprobs[token] for token in order[:wanted]})
        choice = {"logprobs": {"top_logprobs": steps}} | ({} if flaw == "no-token-ids" else {"token_ids": ids})
        return choice | ({"finish_reason": "stop", "stop_reason": ids[-1]} if flaw == "stop-token" else {})

    def scored(self, prompt, room, wanted):
        rows, flaw = [None], self.own.flaw
        shift = {"logits": 12, "low-logits": -100}.get(flaw, 0)
        for at in range(1, len(prompt)):
            logprobs = logprobs_after(prompt[:at], self.own.drift)
            listed = [prompt[at], *list(logprobs)[:wanted]]
            rows.append({token: {"logprob": logprobs.get(token, -30.0) + shift} for token in listed})
        if flaw in (unusable := {"null": None, "nan": math.nan, "minus-infinity": -9999.0}):
            rows[-1][prompt[-1]]["logprob"] = unusable[flaw]
        return {} if flaw == "no-prompt-logprobs" else {"prompt_logprobs": rows[flaw == "short-scores" :]}


if __name__ == "__main__":
    Handler.own = read_options()
    plain.main(Handler)
