"""How one start ended."""

import re
from collections.abc import Iterator

from collectors.parsers.logs.causes import READ_OF_AN_ERROR, Error, Errors
from collectors.parsers.logs.endings import BROKEN_GPU, Ending
from collectors.parsers.logs.engine import FRONT_END, Cited, LogSyntax
from collectors.parsers.logs.exits import UnnamedExit
from collectors.parsers.logs.health import Health
from collectors.parsers.logs.lines import Line
from collectors.parsers.logs.tracebacks import Traceback

# These come from a check that refuses to start. Running out of memory can be caught and survived.
_REFUSALS = ("device_fraction", "kv_capacity")
_MAY_HAVE_A_CLASS = re.compile(r"(?:ValueError|RuntimeError|torch\.|.{0,80}(?:alloc|error)).{0,120}$")
_LINES_FROM_CAUSE_TO_DEATH = 2000
_LINES_FROM_NOTICE_TO_KILL = 100
_LINES_FROM_EXIT_TO_NOTICE = 100
_LINES_AROUND_A_SIDE_CALL = 1000
_ANYONES = (
    "reports a kill, a failing exit or a GPU fault and does not show whose: "
    "if it is another program's, collect the server's own output alone"
)
_UNANSWERED = "reports a failed health check, and no later line shows the server at work"


class StartOutcome:
    def __init__(self, engine: LogSyntax) -> None:
        self._errors = Errors(engine)
        self._ready: tuple[int, str] | None = None
        self._death: Error | None = None
        self._cause_to_follow = False
        self._may_be_a_side_call = False
        self._side_call: int | None = None
        self._notice: int | None = None
        self._doubt: tuple[int, str] | None = None
        """A line, and what it reports."""
        self._health = Health()
        self._exit: UnnamedExit | None = None
        self._stop: int | None = None
        self._interrupt: int | None = None
        """A stop that may be another process's. The server's own shutdown confirms it, and its serving clears it."""
        self._only_a_farewell = False
        self.has_its_head = False
        """Without it, the cause that a generic error points to may lie before the file's first line."""
        self.exited = False
        """The main program has ended in a traceback."""

    @property
    def settled(self) -> bool:
        return bool(self._ready or self._death or self._stop)

    @property
    def awaits_a_sign_of_life(self) -> bool:
        return bool(self._interrupt or self._health.in_question or self._exit) and not self._stop

    @property
    def was_ready(self) -> bool:
        return bool(self._ready)

    @property
    def failed(self) -> bool:
        return bool(self._death or (not self._ready and any(error.grave for error in self._errors)))

    @property
    def failure_has_a_class(self) -> bool:
        return any(error.failure for error in self._errors)

    @property
    def refused(self) -> bool:
        """By one of the engine's own checks, in words that nothing else prints."""
        return any(error.failure in _REFUSALS for error in self._errors)

    def is_serving_at(self, line: Line) -> bool:
        """Ready, and with no word yet of a stop, whose noise says nothing of the server."""
        is_stopping = self._stop or self._interrupt or _is_within(_LINES_FROM_NOTICE_TO_KILL, self._notice, line)
        return bool(self._ready) and not is_stopping

    def went_on(self, line: Line) -> None:
        """The line's process is at work, so it has survived its errors."""
        if not self._death and not self._stop:
            self._errors.forget_those_of(line.process)
            self.exited = self.exited and bool(self._errors)

    def ready(self, line: Line, fingerprint: str) -> None:
        if self._ready:
            self.went_on(line)
        elif not self.settled and not self.exited:
            self._ready = line.number, fingerprint
            self._errors.clear()
            self._doubt = None

    def failed_a_check(self, line: Line) -> None:
        if self._ready:
            self._health.failed(line, is_stopping=bool(self._stop))

    def passed_a_check(self) -> None:
        self._health.passed()
        self.served()

    def quit_unhealthy(self, line: Line) -> None:
        if self._ready:
            self._health.quit(line)
        self.stop(line)

    def served(self) -> None:
        if not self._stop:
            self._health.served()
            if self._exit:
                self._exit.signs_of_life += 1
        if self._interrupt:
            self._interrupt = self._notice = None

    def interrupted(self, line: Line) -> None:
        if not self._ready or self._stop:
            self._stopped_from_outside(line)
        elif not self._death:
            self._interrupt = self._interrupt or line.number

    def _stopped_from_outside(self, line: Line) -> None:
        self._confirm_interrupt()
        self._only_a_farewell = False
        if not self._death:
            self._stop = self._stop or line.number

    def _confirm_interrupt(self) -> None:
        """What followed it was part of the stop, but for a death with a cause of its own."""
        since, self._interrupt = self._interrupt, None
        if not since:
            return
        if self._death and self._has_a_cause(since, None if self._cause_to_follow else self._death.line.number):
            return
        self._death, self._stop = None, since
        if self._doubt and self._doubt[0] > since:
            self._doubt = None

    def _has_a_cause(self, after: int, until: int | None = None) -> bool:
        numbers = (error.line.number for error in self._errors if not error.symptom)
        return any(after < number <= (until or number) for number in numbers)

    def _shuts_down(self) -> None:
        self._confirm_interrupt()
        if self._exit:
            self._exit.shut_down = True

    def stop(self, line: Line) -> None:
        self._shuts_down()
        self._only_a_farewell = False
        if self._stop:
            self._death = None  # one from `lost_its_engine`: the front end was signalled too, and was slow to say so
        elif not self._death:
            self._stop = line.number

    def farewell(self, line: Line) -> None:
        self._shuts_down()
        if not self._death and not self._stop:
            self._stop, self._only_a_farewell = line.number, True

    def lost_its_engine(self, line: Line, fingerprint: str) -> None:
        """A guard against low memory, such as earlyoom, sends SIGTERM to the engine alone, which says farewell."""
        if self._only_a_farewell and not self._death and not _is_within(_LINES_FROM_NOTICE_TO_KILL, self._notice, line):
            self._death = Error(line, fingerprint, line.message[:READ_OF_AN_ERROR])
            self._errors.clear()
        else:
            self.killed(line, fingerprint)

    def died(self, line: Line, fingerprint: str, *, cause_to_follow: bool = False) -> None:
        self._may_be_a_side_call = False
        if not self._death and not self._stop:
            self._forget_survived(line)
            self._death = Error(line, fingerprint, line.message[:READ_OF_AN_ERROR])
            self._cause_to_follow = cause_to_follow

    def killed(self, line: Line, fingerprint: str) -> None:
        """A scheduler that stops a server signals all its processes at once, so that each may find another dead."""
        if self._stop:
            return
        if self._was_announced(line):
            self.interrupted(line)
        self.died(line, fingerprint)

    def _was_announced(self, kill: Line) -> bool:
        since = self._notice if _is_within(_LINES_FROM_NOTICE_TO_KILL, self._notice, kill) else self._interrupt
        return since is not None and not self._has_a_cause(since)

    def reported(self, ending: Ending, line: Line, fingerprint: str) -> None:
        if line.level and line.process.startswith(FRONT_END):
            return  # an error's text can quote a request
        match ending:
            case Ending.FAULT:
                self._interrupt = None
                self.died(line, fingerprint)
                if self._death and self._death.line is line:
                    self._death.text = ""  # what the kernel ran out of is not an allocation of the engine's
            case Ending.KILL | Ending.EXIT | Ending.STRAY_EXIT if self._stop:
                pass
            case Ending.KILL | Ending.EXIT | Ending.STRAY_EXIT if self._was_announced(line):
                self.interrupted(line)
            case Ending.EXIT | Ending.STRAY_EXIT if self._ready:
                if not (self._exit and self._exit.was_the_servers):
                    self._exit = UnnamedExit(line, is_presumed_ours=ending is Ending.EXIT)
            case Ending.KILL | Ending.EXIT:
                self.killed(line, fingerprint)
            case Ending.NOTICE:
                self._notice = line.number
                if (
                    self._exit
                    and not self._stop
                    and _is_within(_LINES_FROM_EXIT_TO_NOTICE, self._exit.line.number, line)
                ):
                    self._exit.brought_a_stop = self._exit.is_presumed_ours
            case Ending.INTERRUPT:
                self.interrupted(line)
            case Ending.STOP:
                self._stopped_from_outside(line)
            case Ending.DOUBT if not self._stop:
                self._doubt = self._doubt or (line.number, _ANYONES)

    def worker_failed(self, line: Line, fingerprint: str) -> None:
        """Before ready, the engine says itself whether it can go on."""
        if self._ready and not self._death and not _is_within(_LINES_AROUND_A_SIDE_CALL, self._side_call, line):
            self.died(line, fingerprint, cause_to_follow=True)
            self._may_be_a_side_call = True

    def side_call_failed(self, line: Line) -> None:
        self._side_call = line.number
        death = self._death if self._may_be_a_side_call else None
        if death and _is_within(_LINES_AROUND_A_SIDE_CALL, death.line.number, line):
            self._death = None
            self._errors.clear()

    def error(self, line: Line, fingerprint: str, traceback: Traceback) -> None:
        if line.message.startswith("KeyboardInterrupt"):
            (self.stop if traceback.own else self.interrupted)(line)
        self.exited |= traceback.outermost and traceback.own
        if traceback.of_a_client or line.message.startswith("KeyboardInterrupt"):
            return
        fatal = traceback.fatal or bool(self._ready and traceback.outermost and traceback.own)
        of_one_request = self._ready and not fatal and not self._death and line.process.startswith(FRONT_END)
        breaks_the_gpu = bool(self._ready and not line.process.startswith(FRONT_END) and BROKEN_GPU.match(line.message))
        if self._stop or (traceback.harmless and not breaks_the_gpu) or of_one_request:
            return
        fatal |= breaks_the_gpu
        self._forget_survived(line)
        decisive = bool(self._death) or fatal or traceback.outermost
        error = self._errors.add(
            line, fingerprint, decisive=decisive, grave=not traceback.logged, chained=traceback.chained
        )
        if fatal or self._is_a_refusal(error):
            self.died(line, fingerprint)

    def continued(self, line: Line) -> None:
        if not self._stop and (error := self._errors.continued(line)) and self._is_a_refusal(error):
            self.died(error.line, error.fingerprint)

    def _is_a_refusal(self, error: Error) -> bool:
        return error.failure in _REFUSALS and not self._ready

    def _forget_survived(self, now: Line) -> None:
        if self._ready and not self._death:
            self._errors.forget_up_to(now.number - _LINES_FROM_CAUSE_TO_DEATH)

    def _cause(self) -> Error:
        death, errors = self._death, self._errors
        if death and (not errors or (errors.are_symptoms_after(death.line.number) and not self._cause_to_follow)):
            return death
        return errors.likeliest()

    def _class_is_cut_off(self, cause: Error) -> bool:
        if cause is self._death:
            return self._cause_to_follow and not self._errors
        if cause.symptom and not cause.failure and not self.has_its_head:
            return True
        return not cause.failure and not cause.line.whole and _MAY_HAVE_A_CLASS.match(cause.text) is not None

    def close(self, last_error: tuple[int, str] | None) -> None:
        """Decides what was waiting for later lines."""
        if not (self._death and self._cause_to_follow and not self._errors):
            self._confirm_interrupt()
        if (hung := self._health.hung_at) and not self._death:
            self._death = Error(hung, "", "")
            self._errors.clear()
        if self._exit and self._exit.was_the_servers:
            self._forget_survived(self._exit.line)
            self._death = self._death or Error(self._exit.line, "", "")
        elif self._exit and not self._exit.was_anothers:
            self._doubt = self._doubt or (self._exit.line.number, _ANYONES)
        if slow := self._health.doubted_at:
            self._doubt = self._doubt or (slow.number, _UNANSWERED)
        self._doubt = self._doubt or last_error

    def fingerprint(self) -> str | None:
        """As it stood at the first line that settled the start."""
        if self._ready:
            return self._ready[1]
        return self._cause().fingerprint if self.failed else None

    def facts(self, last_line: int) -> Iterator[Cited]:
        if self.failed:
            cause = self._cause()
            yield "engine.outcome", "failed", [cause.line.number]
            if not self._class_is_cut_off(cause):
                yield (
                    "engine.failure",
                    cause.failure or self._errors.class_of(cause.text) or "other",
                    [cause.line.number],
                )
        elif self._ready and self._doubt:
            yield "engine.outcome", "incomplete", [self._doubt[0]]
        elif self._ready:
            yield "engine.outcome", "ready", [self._ready[0]]
        else:
            yield "engine.outcome", "incomplete", [last_line]

    def notes(self) -> Iterator[str]:
        if self.failed:
            if self._ready:
                yield f"the engine was ready at line {self._ready[0]} and died later"
            if self._class_is_cut_off(self._cause()):
                yield "engine.failure is left out: the lines that name the cause are cut off"
        elif self._ready and self._doubt:
            yield f"the engine was ready at line {self._ready[0]}, but line {self._doubt[0]} {self._doubt[1]}"
        elif not self._ready and self._stop:
            yield f"the start was stopped at line {self._stop}, before it was ready"
        elif not self._ready:
            yield "no line shows the engine ready or dead: save both standard output and standard error, to the end"


def _is_within(lines: int, earlier: int | None, line: Line) -> bool:
    return earlier is not None and line.number - earlier <= lines
