"""A server whose timings are known, for load: `python -m tests.support.services.timed_server --port N`.

A request waits for one of `--slots`, gives its first token `--ttft-ms` later, and then one every `--tpot-ms`.
`/truth` tells what it really did. It speaks HTTP by itself, so that it keeps up with 256 streams on one core.
"""

import argparse
import asyncio
import json
import os
import signal
import sys
import time
import zlib
from collections import deque
from pathlib import Path

from tests.support.services.stand_in_server import LOG, MODEL, render, start_of, tokens_of

FAULTS = {
    "hang": "never answer",
    "stall": "give half of the tokens, and then nothing",
    "die": "exit in the middle of the answer",
    "break-off": "close the connection in the middle of the answer",
    "stream-error": "give one token, an error event and [DONE]",
    "late-error": "put an error after the finish reason",
    "abort": "finish with the reason 'abort'",
    "short": "finish in good order one token early",
    "no-usage": "leave the token counts out",
    "truncate": "count only half of the prompt",
    "busy": "answer 429",
}
BLOCK = 16


def read_options():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--port", type=int, required=True, help="with 0, a line of the output gives the port")
    add("--model", default=MODEL)
    add("--max-model-len", type=int, default=512)
    add("--ttft-ms", type=float, default=5)
    add("--tpot-ms", type=float, default=2)
    add("--slots", type=int, default=10**6)
    add("--tokens-per-chunk", type=int, default=1)
    add("--silent-tokens", action="store_true", help="tokens have no text, as the model's end token has none")
    add("--text", default=" xyzzy", help="the text of every token")
    add("--no-tokenize", action="store_true")
    add("--api-key", default=os.environ.get("VLLM_API_KEY"))
    add("--fault", choices=FAULTS, help="; ".join(f"{name}: {effect}" for name, effect in FAULTS.items()))
    add("--after", type=int, default=0, metavar="N", help="the fault begins after N requests")
    add("--every", type=int, default=1, metavar="N", help="and then meets every Nth")
    add("--keep-bodies", action="store_true", help="for /truth, and for counting a prefix cache's hits")
    add("--log", type=Path, default=LOG, help="one that never gets ready ends in exit 1")
    return parser.parse_known_args()[0]


def chunked(*events):
    data = b"".join(
        b"data: %s\n\n" % (each if isinstance(each, bytes) else json.dumps(each, separators=(",", ":")).encode())
        for each in events
    )
    return b"%x\r\n%s\r\n" % (len(data), data)


class Engine:
    def __init__(self, options):
        self.options, self.waiting, self.running = options, deque(), set()
        self.truth = {"arrivals": [], "in_flight": [], "ttft_ms": [], "bodies": [], "chunks": 0}
        self.blocks, self.queries, self.hits = set(), 0, 0

    def submit(self, answer):
        self.waiting.append(answer)
        self.truth["arrivals"].append(answer.arrived)
        self.truth["in_flight"].append(len(self.waiting) + len(self.running))
        self.admit()

    def release(self, answer):
        self.running.discard(answer)
        if answer in self.waiting:
            self.waiting.remove(answer)
        self.admit()

    def admit(self):
        while self.waiting and len(self.running) < self.options.slots:
            self.running.add(answer := self.waiting.popleft())
            answer.begin()

    def look_up(self, prompt):
        starts = {hash(tuple(prompt[:end])) for end in range(BLOCK, len(prompt) + 1, BLOCK)}
        self.queries, self.hits = self.queries + len(prompt), self.hits + BLOCK * len(starts & self.blocks)
        self.blocks |= starts

    def metrics(self):
        values = {
            "num_requests_waiting": len(self.waiting),
            "num_preemptions_total": 0,
            "prefix_cache_queries_total": self.queries,
            "prefix_cache_hits_total": self.hits,
        }
        return "".join(f'vllm:{name}{{engine="0"}} {value}.0\n' for name, value in values.items())


class Answer:
    def __init__(self, engine, transport, body, fault):
        self.engine, self.options, self.transport, self.fault = engine, engine.options, transport, fault
        self.arrived, self.given, self.timer = time.monotonic(), 0, None
        self.is_chat = "messages" in body
        prompt = render(body["messages"]) if self.is_chat else body["prompt"]
        self.prompt = tokens_of(prompt) if isinstance(prompt, str) else prompt
        self.wanted = (body.get("max_tokens") or body["max_completion_tokens"]) - (fault == "short")
        self.counts_along = body.get("stream_options", {}).get("continuous_usage_stats")

    def begin(self):
        self.first_at = time.monotonic() + self.options.ttft_ms / 1000
        if self.is_chat:
            self.transport.write(chunked({"choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}}]}))
        if self.fault != "hang":
            self.wait()

    def wait(self):
        self.step = min(self.options.tokens_per_chunk if self.given else 1, self.wanted - self.given)
        if self.options.tokens_per_chunk >= self.wanted:
            self.step = self.wanted
        due = self.first_at + (self.given + self.step - 1) * self.options.tpot_ms / 1000
        self.timer = asyncio.get_running_loop().call_at(due, self.give)

    def usage(self):
        prompt = len(self.prompt) // (2 if self.fault == "truncate" else 1)
        counts = {"prompt_tokens": prompt, "completion_tokens": self.given, "total_tokens": prompt + self.given}
        return None if self.fault == "no-usage" else counts

    def give(self):
        if not self.given:
            self.engine.truth["ttft_ms"].append(1000 * (time.monotonic() - self.arrived))
        self.given += self.step
        self.engine.truth["chunks"] += 1
        text = "" if self.options.silent_tokens else self.options.text * self.step
        finish = None if self.given < self.wanted else "abort" if self.fault == "abort" else "length"
        said = {"delta": {"content": text}} if self.is_chat else {"text": text}
        token = {"id": "cmpl-0123456789abcdef", "created": 1, "model": self.options.model}
        token["choices"] = [{"index": 0, **said, "logprobs": None, "finish_reason": finish}]
        events = [token | ({"usage": self.usage()} if self.counts_along else {})]
        error = {"error": {"message": "The engine died.", "type": "InternalServerError", "code": 500}}
        if self.fault == "stream-error":
            return self.end(*events, error)
        if finish:
            last = error if self.fault == "late-error" else {"choices": [], "usage": self.usage()}
            return self.end(*events, last)
        self.transport.write(chunked(*events))
        if 2 * self.given < self.wanted or self.fault not in ("die", "break-off", "stall"):
            return self.wait()
        if self.fault == "die":
            os._exit(1)
        return self.transport.close() if self.fault == "break-off" else None

    def end(self, *events):
        self.transport.write(chunked(*events, b"[DONE]") + b"0\r\n\r\n")
        self.engine.release(self)


class Connection(asyncio.Protocol):
    def __init__(self, engine):
        self.engine, self.options, self.buffer, self.answer = engine, engine.options, b"", None

    def connection_made(self, transport):
        self.transport = transport

    def connection_lost(self, error):
        if self.answer:
            if self.answer.timer:
                self.answer.timer.cancel()
            self.engine.release(self.answer)

    def data_received(self, data):
        self.buffer += data
        head, ended, body = self.buffer.partition(b"\r\n\r\n")
        request, *lines = head.decode().split("\r\n")
        headers = {name.lower(): value for name, _, value in (line.partition(": ") for line in lines)}
        if ended and len(body) >= int(headers.get("content-length", 0)):
            self.buffer, path, key = b"", request.split()[1], self.options.api_key
            if key and path.startswith("/v1") and headers.get("authorization") != f"Bearer {key}":
                self.send({"error": "Unauthorized"}, 401)
            else:
                self.route(path, json.loads(body or "{}"))

    def send(self, body, status=200):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.transport.write(b"HTTP/1.1 %d -\r\nContent-Length: %d\r\n\r\n%s" % (status, len(data), data))

    def route(self, path, body):
        options, engine = self.options, self.engine
        card = {"id": options.model, "root": options.model, "max_model_len": options.max_model_len}
        fixed = {"/health": "", "/version": {"version": "0.32.0"}, "/v1/models": {"data": [card]}}
        if path in fixed:
            self.send(fixed[path])
        elif path == "/metrics":
            self.send(engine.metrics())
        elif path == "/truth":
            self.send(engine.truth | {"now_in_flight": len(engine.waiting) + len(engine.running)})
        elif path == "/tokenize" and not options.no_tokenize:
            text = render(body["messages"]) if "messages" in body else body["prompt"]
            self.send({"tokens": [zlib.crc32(token.encode()) % 49152 for token in tokens_of(text)]})
        elif path in ("/v1/completions", "/v1/chat/completions"):
            self.generate(body)
        else:
            self.send({"detail": "Not Found"}, 404)

    def generate(self, body):
        options, engine = self.options, self.engine
        number = len(engine.truth["arrivals"]) - options.after
        fault = options.fault if number >= 0 and number % options.every == 0 else None
        answer = Answer(engine, self.transport, body, fault)
        if options.keep_bodies:
            engine.truth["bodies"].append(body)
            engine.look_up(answer.prompt)
        if len(answer.prompt) + answer.wanted > options.max_model_len:
            self.send({"error": {"message": f"This model's maximum context length is {options.max_model_len}."}}, 400)
        elif not body.get("stream"):
            answer.given = answer.wanted
            self.send({"choices": [{"text": " xyzzy", "finish_reason": "length"}], "usage": answer.usage()})
        elif fault == "busy":
            engine.truth["arrivals"].append(answer.arrived)
            self.send({"error": {"message": "Too many requests."}}, 429)
        else:
            self.transport.write(
                b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n"
            )
            self.answer = answer
            engine.submit(answer)


async def serve(options):
    engine, (lines, gets_ready) = Engine(options), start_of(options)
    if not gets_ready:
        sys.exit("\n".join(lines))
    server = await asyncio.get_running_loop().create_server(
        lambda: Connection(engine), "127.0.0.1", options.port, backlog=4096
    )
    print(f"stand-in port: {server.sockets[0].getsockname()[1]}", *lines, sep="\n", flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    sys.stdout.reconfigure(encoding="utf-8")
    signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
    asyncio.run(serve(read_options()))
