"""The load probe: levels of concurrency or of rate, as the plan lists them or as a search picks them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from collectors.live.interruption import Interrupted
from collectors.live.probes import cases
from collectors.live.probes.attempt import AttemptError, Record
from collectors.live.probes.load.client_process import ClientProcess
from collectors.live.probes.load.job import SAID, Job, Material
from collectors.live.probes.load.material import LEAST_FRESH, material
from collectors.live.probes.reply import check_request
from collectors.live.probes.target import Target
from collectors.parsers.records.load_record import Reading
from ledger.errors import InputError
from ledger.plan.load import Step
from ledger.plan.probes import Load

_OWN_KEYS = (
    *("prompt", "max_tokens", "max_completion_tokens", "min_tokens", "ignore_eos", "stop", "stop_token_ids"),
    *("echo", "truncate_prompt_tokens"),
)


def inputs(probe: Load, read: cases.Read) -> None:
    check_request(probe, _OWN_KEYS)
    if (probe.input_tokens is None) == (probe.cases_file is None):
        raise InputError("input_tokens: give either the prompts' length, or a cases_file with your own prompts")
    if probe.slo and probe.slo.tpot_ms and probe.output_tokens == 1:
        raise InputError("slo.tpot_ms: an answer of one token has no time between tokens; raise output_tokens")
    if probe.cases_file is not None:
        own = cases.prompts(probe.cases_file, read)
        if probe.shared_prefix not in (0, "system"):
            raise InputError('shared_prefix: with a cases_file it can only be "system", to share their system prompts')
        if probe.shared_prefix and all(case.system is None for case in own):
            raise InputError(f"shared_prefix: no case in {probe.cases_file} has a system prompt")
    elif isinstance(probe.shared_prefix, str):
        raise InputError("shared_prefix: with input_tokens it is a number of tokens")
    elif probe.shared_prefix and probe.shared_prefix + LEAST_FRESH > (probe.input_tokens or 0):
        raise InputError(f"shared_prefix: it is a part of input_tokens, and must leave at least {LEAST_FRESH} of them")


def records(probe: Load, target: Target) -> Iterator[Record]:
    """On an interruption it gives the lines of the requests that were under way, and then raises."""
    yield {"kind": probe.kind, "started": datetime.now(UTC).isoformat(), "probe": probe.terms()}
    deadline = time.monotonic() + probe.max_duration_s
    try:
        with target.interruption.allowed():
            made_of = material(probe, target, deadline)
    except AttemptError as error:
        target.overhear(error.complaint)
        yield _stopped(f"no load was sent, as no prompts could be made: {error.detail}")
        return
    yield from _Levels(probe, target, made_of, deadline, Reading(probe)).run()


@dataclass
class _Levels:
    probe: Load
    target: Target
    material: Material
    deadline: float
    reading: Reading
    _is_down: bool = False
    _next_look: float = 0

    def run(self) -> Iterator[Record]:
        while (step := self.reading.next_step()) and not self._must_stop():
            yield from self._level(step)
            self.reading.end_level()
            self._show()
            if self.reading.tries[-1].notes and not self._must_stop():
                self._is_down = not self.target.is_serving()
        if self.target.interruption.requested:
            raise Interrupted
        if self.reading.is_finished:
            return
        if self._is_down:
            yield _stopped("the probe ended early: the server had stopped answering")
        elif time.monotonic() > self.deadline:
            yield _stopped(f"the probe ended early: max_duration_s, {self.probe.max_duration_s:g} s, had passed")
        else:
            yield _stopped("the probe ended early: the process that made the load died")

    def _must_stop(self) -> bool:
        return self._is_down or self.target.interruption.requested or time.monotonic() > self.deadline

    def _look_after_a_timeout(self) -> None:
        """A frozen server would otherwise hold each of the remaining requests for as long."""
        if time.monotonic() > self._next_look and not self._must_stop():
            self._is_down = not self.target.is_serving()
            self._next_look = time.monotonic() + self.probe.timeout_s

    def _level(self, step: Step) -> Iterator[Record]:
        target, began = self.target, time.monotonic()

        def sample() -> Record:
            return {"line": "sample", "at_us": round((time.monotonic() - began) * 1e6), **target.surroundings()}

        yield self._read({"line": "level", **step._asdict()})
        yield self._read(sample())
        job = Job(
            probe=self.probe,
            level=step.level,
            material=self.material,
            url=target.url,
            model=target.model,
            api_key=target.api_key,
            began=began,
            draws=target.draws,
            turn=len(self.reading.tries),
        )
        level, may_stop_early = self.reading.level, self.probe.is_search
        assert level
        with ClientProcess.started(job, sample) as process:
            for line in process.lines():
                if line:
                    target.overhear(str(line.pop(SAID, "")))
                    yield self._read(line)
                if line and line.get("cause") == "timeout":
                    self._look_after_a_timeout()
                if self._must_stop():
                    process.cancel()
                elif may_stop_early and level.is_hopeless:
                    may_stop_early = False
                    process.drain()
                self._show()
        if not target.interruption.requested and not self._is_down:
            yield self._read(sample())

    def _read(self, line: Record) -> Record:
        self.reading.add(line)
        return line

    def _show(self) -> None:
        self.target.show_load(self.reading)


def _stopped(detail: str) -> Record:
    return {"line": "stopped", "detail": detail}
