"""`signal.alarm` and `signal.setitimer`. WASI has no signals, so a set alarm has Python's loops look at the clock."""

import _wexec_waits
import operator
import os
import sys
import time
from opcode import opmap
from typing import Any

SIGALRM, SIGVTALRM, SIGPROF = 14, 26, 27
# The signal and the clock of each of `ITIMER_REAL`, `ITIMER_VIRTUAL` and `ITIMER_PROF`.
KINDS = ((SIGALRM, time.monotonic), (SIGVTALRM, time.process_time), (SIGPROF, time.process_time))
# An id that `sys.monitoring` keeps for no kind of tool.
TOOL = 4
EVENTS = (sys.monitoring.events.JUMP, sys.monitoring.events.PY_START)
EVENTS_PER_LOOK = 200

signals: Any = sys.modules["_signal"]
# The deadline and the interval of each timer that is set.
timers: dict[int, tuple[float, float]] = {}
countdown = 0


class ItimerError(OSError):
    pass


def getitimer(which: int, /) -> tuple[float, float]:
    if which not in range(len(KINDS)):
        raise ItimerError(22, "Invalid argument")
    if which not in timers:
        return 0.0, 0.0
    deadline, interval = timers[which]
    return max(deadline - KINDS[which][1](), 1e-6), interval


def setitimer(which: int, seconds: float, interval: float = 0.0, /) -> tuple[float, float]:
    previous = getitimer(which)
    if seconds < 0 or interval < 0:
        raise ItimerError(22, "Invalid argument")
    timers.pop(which, None)
    if seconds:
        timers[which] = (KINDS[which][1]() + seconds, float(interval))
    watch()
    return previous


def alarm(seconds: int, /) -> int:
    left, _ = setitimer(0, operator.index(seconds))
    return max(1, round(left)) if left else 0


def watch() -> None:
    _wexec_waits.alarm = sleep if timers else None
    if sys.monitoring.get_tool(TOOL) is None:
        sys.monitoring.use_tool_id(TOOL, "alarms")
        for event in EVENTS:
            sys.monitoring.register_callback(TOOL, event, tick)
        sys.monitoring.register_callback(TOOL, sys.monitoring.events.INSTRUCTION, interrupt)
    sys.monitoring.set_events(TOOL, sum(EVENTS) if timers else 0)


def tick(code: Any, offset: int, destination: int = -1) -> object:
    global countdown
    if destination > offset or code.co_filename == __file__:
        return sys.monitoring.DISABLE
    countdown -= 1
    if countdown < 0:
        countdown = EVENTS_PER_LOOK
        if any(KINDS[which][1]() >= deadline for which, (deadline, _) in timers.items()):
            # What is raised during a jump can miss the `try` around the loop.
            sys.monitoring.set_events(TOOL, sys.monitoring.events.INSTRUCTION)
    return None


def interrupt(code: Any, offset: int) -> None:
    if code.co_code[offset] != opmap["NOP"] and code.co_filename != __file__:
        watch()
        ring()


def ring() -> None:
    for which, (deadline, interval) in list(timers.items()):
        number, clock = KINDS[which]
        if clock() >= deadline:
            setitimer(which, interval, interval)
            handler = signals.getsignal(number)
            if callable(handler):
                handler(number, sys._getframe(2))
            elif handler != signals.SIG_IGN:
                # As a shell reports a process that a signal has ended.
                os._exit(128 + number)


def sleep(seconds: float) -> None:
    end = time.monotonic() + seconds
    while (left := end - time.monotonic()) > 0:
        _wexec_waits.real_sleep(min(left, getitimer(0)[0] or left))
        ring()


def clear() -> None:
    timers.clear()
    watch()
