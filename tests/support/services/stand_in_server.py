"""A server that answers as vLLM 0.32 does, and fails in the ways that it is told to.

It needs only the standard library, so that it also runs in a container: `python stand_in_server.py --port N`.
Arguments that it does not know, such as vLLM's own, are passed over. For what its model says, see `reply_to`.
"""

import argparse
import json
import os
import re
import signal
import subprocess
import sys
import threading
import time
import zlib
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count, cycle, islice
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
LOG = Path(__file__).resolve().parent / "../../../fixtures/cache-256m.log"
READY = "Application startup complete."
TOKEN = re.compile(r"\s*(?:[A-Za-z]{1,6}|\S)")
FAULTS = {
    "hang": "never answer",
    "drip": "send a byte now and then, for ever",
    "drip-headers": "the same, before the headers end",
    "flood": "send bytes without end",
    "die": "exit in the middle of the answer",
    "break-off": "end the stream before it says that it has finished",
    "stream-error": "put an error in the stream after the answer's text",
    "abort": "finish with the reason 'abort'",
    "hide-length": "say 'tool_calls' of a call that was cut off",
    "garbage": "answer with what is not JSON",
    "late-error": "put an error in the stream after the finish reason, as an object of its own kind",
    "error": "answer 500",
    "redirect": "answer 307, pointing at /health",
    "no-usage": "leave the token counts out",
    "truncate": "read only the last half of a prompt, and refuse none for its length",
    "short-output": "give one token fewer than a completion asks for",
    "change-model": "list another model in /v1/models",
    "restart": "give another start time in /metrics",
}
STUBBORN = "import signal, time; signal.signal(signal.SIGTERM, signal.SIG_IGN); print(flush=True); time.sleep(600)"


def read_options():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    add = parser.add_argument
    add("--port", type=int, required=True, help="with 0, a line of the output gives the port")
    add("--host", default="127.0.0.1")
    add("--model", default=MODEL)
    add("--served-model-name")
    add("--max-model-len", type=int, default=512)
    add("--api-key", nargs="+", default=[key] if (key := os.environ.get("VLLM_API_KEY")) else [])
    add("--log", type=Path, default=LOG if LOG.exists() else None, help="one that never gets ready ends in exit 1")
    add("--never-ready", action="store_true", help="print half of the start, then neither listen nor exit")
    add("--exit-during-start", type=int, nargs="?", const=1, metavar="STATUS")
    add("--stubborn-child", type=Path, nargs="?", const=os.devnull, metavar="PID_FILE", help="it ignores SIGTERM")
    add("--fault", choices=FAULTS, help="; ".join(f"{name}: {effect}" for name, effect in FAULTS.items()))
    add("--after", type=int, default=0, metavar="N", help="the fault begins once N requests to generate are served")
    add("--last-words", default="", help="what it prints before it dies")
    add("--requests", type=Path, metavar="FILE", help="append each POST to it as a line of JSON")
    return parser.parse_known_args()[0]


def tokens_of(text):
    return TOKEN.findall(text)


def render(messages):
    """A chat template. An image takes a few tokens."""
    turns = ""
    for message in messages:
        content = message["content"]
        if not isinstance(content, str):
            content = "".join(part.get("text", "<image>") for part in content)
        turns += f"<{message['role']}>{content}</>"
    return turns + "<assistant>"


def reply_to(prompt):
    """The reasoning and the answer. `Think: X. Say: Y` sets them; with tools on offer, Y is a call's arguments."""
    thought = re.search(r"Think: (.*?)(?:Say: |</>)", prompt, re.DOTALL)
    said = re.search(r"Say: (.*?)</>", prompt, re.DOTALL) or re.search(r"secret number is (\d+)", prompt)
    known = {"capital of France": "The capital of France is Paris.", "17 times 23": "17 times 23 is 371."}
    answer = said[1] if said else next((known[key] for key in known if key in prompt), "I do not know.")
    return thought[1] if thought else "", answer


class RefusalError(Exception):
    def __init__(self, status, kind, message, param=None):
        self.status = status
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": status}}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self):
        """Like uvicorn, it logs no traceback for a client that hangs up, within a request or between two."""
        with suppress(ConnectionError):
            super().handle()

    def log_request(self, code="-", size="-"):
        print(f'INFO:     {self.client_address[0]}:{self.client_address[1]} - "{self.requestline}" {code}', flush=True)

    def do_GET(self):
        self.route(
            {"/health": self.health, "/version": self.version, "/v1/models": self.models, "/metrics": self.metrics}
        )

    def do_POST(self):
        self.body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.options.requests:
            with self.server.options.requests.open("a") as file:
                print(json.dumps({"path": self.path, "headers": dict(self.headers), "body": self.body}), file=file)
        self.route({"/tokenize": self.tokenize, "/v1/completions": self.complete, "/v1/chat/completions": self.chat})

    def route(self, routes):
        self.options = options = self.server.options
        self.name = options.served_model_name or options.model
        self.fault = options.fault if self.server.generated >= options.after else None
        bearers = [f"Bearer {key}" for key in options.api_key]
        try:
            if self.path.startswith("/v1") and bearers and self.headers["Authorization"] not in bearers:
                self.send(401, {"error": "Unauthorized"})
            elif self.path not in routes:
                self.send(404, {"detail": "Not Found"})
            elif self.command == "POST" and (asked := self.body.get("model", self.name)) != self.name:
                raise RefusalError(404, "NotFoundError", f"The model `{asked}` does not exist.", "model")
            else:
                routes[self.path]()
        except RefusalError as refusal:
            self.send(refusal.status, refusal.body)

    def send(self, status, body, kind="application/json", **headers):
        data = (body if isinstance(body, str) else json.dumps(body)).encode()
        self.begin(status, {"Content-Type": kind, "Content-Length": len(data), **headers})
        self.wfile.write(data)

    def begin(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def stream(self, pieces):
        self.begin(200, {"Content-Type": "text/event-stream; charset=utf-8", "Transfer-Encoding": "chunked"})
        for piece in pieces:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def die(self):
        print(self.options.last_words, flush=True)
        os._exit(1)

    def health(self):
        self.send(200, "")

    def version(self):
        self.send(200, {"version": os.environ.get("STAND_IN_VERSION", "0.32.0")})

    def models(self):
        name, root = ("another/model",) * 2 if self.fault == "change-model" else (self.name, self.options.model)
        card = {"id": name, "object": "model", "created": int(time.time()), "owned_by": "vllm", "root": root}
        self.send(
            200, {"object": "list", "data": [card | {"parent": None, "max_model_len": self.options.max_model_len}]}
        )

    def metrics(self):
        cache = (
            'block_size="128",cache_dtype="auto",enable_prefix_caching="True",engine="0",gpu_memory_utilization="0.92",'
            'kv_cache_max_concurrency="11.25",kv_cache_memory_bytes="268435456",kv_cache_size_tokens="5760",'
            'num_cpu_blocks="None",num_gpu_blocks="45",num_gpu_blocks_override="None",sliding_window="None"'
        )
        started = self.server.started + (60 if self.fault == "restart" else 0)
        lines = (
            f"# TYPE process_start_time_seconds gauge\nprocess_start_time_seconds {started:.11e}\n"
            f"# TYPE vllm:cache_config_info gauge\nvllm:cache_config_info{{{cache}}} 1.0\n"
        )
        self.send(200, lines, "text/plain; version=1.0.0; charset=utf-8")

    def tokenize(self):
        text = render(self.body["messages"]) if "messages" in self.body else self.body["prompt"]
        ids = [zlib.crc32(token.encode()) % 49152 for token in tokens_of(text)]
        self.send(
            200, {"count": len(ids), "max_model_len": self.options.max_model_len, "tokens": ids, "token_strs": None}
        )

    def misbehaves(self):
        """Counts a request to generate, and plays a fault that takes the place of the whole answer."""
        self.server.generated += 1
        if self.fault == "hang":
            threading.Event().wait()
        elif self.fault == "drip":
            self.stream(time.sleep(0.02) or b":" for _ in count())
        elif self.fault == "drip-headers":
            for byte in cycle(b"HTTP/1.1 200 OK\r\n"):
                self.wfile.write(bytes([byte]))
                time.sleep(0.02)
        elif self.fault == "flood":
            self.stream(cycle([b"x" * 2**20]))
        elif self.fault == "garbage":
            self.stream([b"data: <html>\xff\n\n"])
        elif self.fault == "error":
            raise RefusalError(500, "InternalServerError", "The engine died at its maximum context length.")
        elif self.fault == "redirect":
            self.send(307, "", Location="/health")
        else:
            return False
        return True

    def admit(self, prompt, wanted):
        """The prompt as it is read, and how many tokens may follow. Too many are cut without a word."""
        limit = self.options.max_model_len
        if self.fault == "truncate":
            prompt = prompt[len(prompt) // 2 :]
        if len(prompt) > limit:
            message = f"This model's maximum context length is {limit} tokens. The prompt has {len(prompt)}."
            raise RefusalError(400, "BadRequestError", message, "input_tokens")
        if len(prompt) == limit:
            raise RefusalError(400, "BadRequestError", "max_tokens must be at least 1, got 0.", "max_tokens")
        return prompt, min(wanted or limit, limit - len(prompt))

    def usage(self, prompt, output):
        counts = {
            "prompt_tokens": len(prompt),
            "total_tokens": len(prompt) + len(output),
            "completion_tokens": len(output),
        }
        return None if self.fault == "no-usage" else counts

    def complete(self):
        if self.misbehaves():
            return
        if self.fault == "die":
            self.die()
        given = self.body["prompt"]
        prompt, room = self.admit(
            tokens_of(given) if isinstance(given, str) else given, self.body.get("max_tokens", 16)
        )
        answer = tokens_of(reply_to(str(given))[1])
        output = list(islice(cycle(answer) if self.body.get("ignore_eos") else answer, room))
        finish = "length" if len(output) == room else "stop"
        output = output[:-1] if self.fault == "short-output" else output
        choice = {"index": 0, "text": "".join(output), "finish_reason": finish}
        self.send(
            200,
            {"object": "text_completion", "model": self.name, "choices": [choice], "usage": self.usage(prompt, output)},
        )

    def chat(self):
        if self.misbehaves():
            return
        prompt, room = self.admit(tokens_of(render(self.body["messages"])), self.body.get("max_tokens"))
        thought, answer = map(tokens_of, reply_to("".join(prompt)))
        deltas = [{"reasoning": token} for token in thought]
        if tools := self.body.get("tools"):
            functions = [{"name": tools[0]["function"]["name"]}, *({"arguments": token} for token in answer)]
            deltas += [{"tool_calls": [{"index": 0, "function": function}]} for function in functions]
        else:
            deltas += [{"content": token} for token in answer]
        finish = "length" if len(deltas) > room else "tool_calls" if tools else "stop"
        deltas = deltas[:room]
        if self.body.get("stream"):
            finish = {"abort": "abort", "hide-length": "tool_calls"}.get(self.fault, finish)
            events = self.events(deltas, finish, self.usage(prompt, deltas))
            self.stream(f"data: {event}\n\n".encode() for event in events)
        else:
            message = {"role": "assistant", "content": "".join(delta.get("content", "") for delta in deltas)}
            if tools:
                call = {"name": tools[0]["function"]["name"], "arguments": "".join(answer[: room - 1])}
                message["tool_calls"] = [{"type": "function", "function": call}]
            choice = {"index": 0, "message": message, "finish_reason": finish}
            self.send(200, {"object": "chat.completion", "choices": [choice], "usage": self.usage(prompt, deltas)})

    def events(self, deltas, finish, usage):
        def chunk(**members):
            return json.dumps({"object": "chat.completion.chunk", "model": self.name, **members}, ensure_ascii=False)

        deltas = [{"role": "assistant", "content": ""}, *deltas]
        last = deltas.pop() if finish == "length" else {"content": ""}  # in place of the model's own end token
        for delta in deltas:
            yield chunk(choices=[{"index": 0, "delta": delta, "finish_reason": None}])
        if self.fault == "die":
            self.die()
        if self.fault == "break-off":
            return
        if self.fault == "stream-error":
            yield json.dumps(RefusalError(500, "InternalServerError", "The engine died.").body)
        else:
            yield chunk(choices=[{"index": 0, "delta": last, "finish_reason": finish}])
            if usage and self.body.get("stream_options", {}).get("include_usage"):
                yield chunk(choices=[], usage=usage)
        if self.fault == "late-error":
            yield json.dumps({"object": "error", "message": "The engine died.", "code": 500})
        yield "[DONE]"


def start_of(options):
    """The log up to the line that says ready, with this server's model in it, and whether it has that line."""
    log = options.log.read_text(encoding="utf-8") if options.log else f"INFO:     {READY}\n"
    log = log.replace(MODEL, options.model).replace(MODEL.replace("/", "--"), options.model.replace("/", "--"))
    start, ready, _ = log.partition(READY)
    return (start + ready).removesuffix("\n").split("\n"), bool(ready)


def main(handler=Handler):
    started, options = time.time(), read_options()
    sys.stdout.reconfigure(encoding="utf-8", line_buffering=True)
    print("stand-in arguments:", *sys.argv[1:])
    print(f"stand-in environment: VLLM_API_KEY={os.environ.get('VLLM_API_KEY', '')}")
    if options.stubborn_child:
        child = subprocess.Popen([sys.executable, "-c", STUBBORN], stdout=subprocess.PIPE)
        child.stdout.readline()
        Path(options.stubborn_child).write_text(str(child.pid))
    lines, gets_ready = start_of(options)
    if options.never_ready or options.exit_during_start is not None:
        print(*lines[: min(len(lines) // 2, 30)], sep="\n")
        if options.never_ready:
            threading.Event().wait()
        sys.exit(options.exit_during_start)
    if not gets_ready:
        print(*lines, sep="\n")
        sys.exit(1)
    with ThreadingHTTPServer((options.host, options.port), handler) as server:
        signal.signal(signal.SIGTERM, lambda *_: os._exit(0))
        server.options, server.started, server.generated = options, started, 0
        print(f"stand-in port: {server.server_port}", *lines, sep="\n")
        server.serve_forever()


if __name__ == "__main__":
    main()
