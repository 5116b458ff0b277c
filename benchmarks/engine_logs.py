"""vLLM logs of any size, made from the recorded start in fixtures/. The same arguments give the same bytes."""

import itertools
import random
import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path

from benchmarks.bench import CANDIDATE, FIXTURES

_BEGINNING = datetime(2026, 3, 2, 9, tzinfo=UTC)
_TIME = re.compile(r"\b12-25 \d\d:\d\d:\d\d")
_READY = "Application startup complete.\n"
_FRONT_END = "(APIServer pid=5497)"
# By falling frequency. Like real prompts, they now and then hold words that a parser or a mask looks for.
_WORDS = """
    the to and of a in I is you for that it with this on be can as my are have not your please we from or an at if
    what how will do but by was all about one when there which would more so use need should like get new has any
    write following time data help order customer answer using make text code list question user account each also
    first into only them then number file example work explain short email two after why summary information
    service value product team because between report function system before return support day check price name
    table change issue message request steps week update version error document context key policy payment page
    meeting result server project translate review test refund delivery invoice model failed settings plan
    password query module token access contract quarter café naïve 日本語 données größer 2026 42 3.5 $120 #4471
    exception timeout shipping address manager feedback database budget login secret subscription don't it's "OK"
"""
_SAMPLING = (
    "SamplingParams(n=1, presence_penalty=0.0, frequency_penalty=0.0, repetition_penalty=1.0, temperature={}, "
    "top_p=0.95, top_k=0, min_p=0.0, seed=None, stop=[], stop_token_ids=[], bad_words=[], "
    "include_stop_str_in_output=False, ignore_eos=False, max_tokens={}, min_tokens=0, logprobs=None, "
    "prompt_logprobs=None, skip_special_tokens=True, spaces_between_special_tokens=True, "
    "truncate_prompt_tokens=None, structured_outputs=None, extra_args=None)"
)
_CALLS = {
    '"POST /v1/chat/completions HTTP/1.1" 200 OK': 700,
    '"POST /v1/completions HTTP/1.1" 200 OK': 150,
    '"GET /health HTTP/1.1" 200 OK': 70,
    '"GET /metrics HTTP/1.1" 200 OK': 40,
    '"GET /v1/models HTTP/1.1" 200 OK': 15,
    '"POST /tokenize HTTP/1.1" 200 OK': 15,
    '"POST /v1/chat/completions HTTP/1.1" 400 Bad Request': 6,
    '"POST /v1/chat/completions HTTP/1.1" 401 Unauthorized': 2,
    '"GET /favicon.ico HTTP/1.1" 404 Not Found': 2,
}
_WARNINGS = (
    "[protocol.py:126] The following fields were present in the request but ignored: {'user_id'}",
    "[sampling_params.py:368] temperature 1e-06 is less than 0.01, which may cause numerical errors nan or inf in "
    "tensors. We have maxed it out to 0.01.",
    "[chat_utils.py:1084] 'add_generation_prompt' is not supported for this template, so it is ignored.",
)


def production_log(path: Path, megabytes: float, *, logged: float = 0.2, starts: int = 1) -> Path:
    """Each start serves its share of the size and is then stopped. `logged` is the share of prompts that it prints."""
    recorded = (FIXTURES / f"{CANDIDATE}.log").read_text()
    head = recorded[: recorded.index(_READY) + len(_READY)]
    tail = recorded[recorded.rindex("\n", 0, recorded.index("[shutdown]")) + 1 :]
    traffic = _Traffic(logged)
    with path.open("wb") as file:
        for start in range(1, starts + 1):
            file.write(traffic.dated(head).encode())
            while file.tell() < megabytes * 1e6 * start / starts:
                file.write("".join(traffic.ten_seconds()).encode())
            file.write(traffic.dated(tail).encode())
    return path


class _Traffic:
    def __init__(self, logged: float) -> None:
        self._logged = logged
        self._random = pick = random.Random(0)
        self._now = _BEGINNING
        words = _WORDS.split()
        drawn = pick.choices(words, [1 / rank for rank in range(3, len(words) + 3)], k=300_000)
        self._prose = "".join(word + pick.choice([" "] * 20 + [", ", ". ", ".\n"]) for word in drawn)
        self._clients = [f"10.{pick.randrange(4)}.{pick.randrange(256)}.{pick.randrange(1, 255)}" for _ in range(200)]
        self._weights = [*itertools.accumulate(_CALLS.values())]

    def dated(self, recorded: str) -> str:
        """The recorded lines as far apart as they were, from now on."""
        times = [datetime.fromisoformat(f"2026-{time}") for time in _TIME.findall(recorded)]
        moved = iter([f"{self._now + (time - times[0]):%m-%d %H:%M:%S}" for time in times])
        self._now += times[-1] - times[0] + timedelta(seconds=1)
        return _TIME.sub(lambda _: next(moved), recorded)

    def ten_seconds(self) -> Iterator[str]:
        pick = self._random
        for _ in range(10):
            self._now += timedelta(seconds=1)
            time = f"{self._now:%m-%d %H:%M:%S}"
            for call in pick.choices([*_CALLS], cum_weights=self._weights, k=pick.randrange(12)):
                if "completions" in call and pick.random() < self._logged:
                    yield from self._request(time)
                port = 32768 + pick.getrandbits(14)
                yield f"{_FRONT_END} INFO:     {pick.choice(self._clients)}:{port} - {call}\n"
            if pick.random() < 0.02:
                yield f"{_FRONT_END} WARNING {time} {pick.choice(_WARNINGS)}\n"
        yield (
            f"{_FRONT_END} INFO {time} [loggers.py:335] Engine 000: "
            f"Avg prompt throughput: {pick.uniform(50, 4000):.1f} tokens/s, "
            f"Avg generation throughput: {pick.uniform(20, 900):.1f} tokens/s, "
            f"Running: {pick.randrange(40)} reqs, Waiting: {pick.randrange(3)} reqs, "
            f"CPU KV cache usage: {pick.uniform(1, 90):.1f}%, Prefix cache hit rate: {pick.uniform(10, 60):.1f}%\n"
        )

    def _request(self, time: str) -> Iterator[str]:
        pick = self._random
        name, begin = f"chatcmpl-{pick.getrandbits(128):032x}", pick.randrange(len(self._prose) - 20_000)
        asked = self._prose[begin : begin + min(int(pick.lognormvariate(5.7, 1)), 20_000)]
        prompt = f"<|im_start|>user\n{asked}<|im_end|>\n<|im_start|>assistant\n"
        sampling = _SAMPLING.format(pick.choice((0.0, 0.2, 0.7, 1.0)), pick.randrange(16, 2048))
        yield (
            f"{_FRONT_END} INFO {time} [logger.py:47] Received request {name}: prompt: {prompt!r}, params: {sampling}, "
            "prompt_token_ids: None, prompt_embeds shape: None, lora_request: None.\n"
        )
        yield f"{_FRONT_END} INFO {time} [async_llm.py:344] Added request {name}.\n"
