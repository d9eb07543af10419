"""Lets threads take turns on the one real thread.

A thread is a generator that yields what it waits for. Code that cannot yield, such as the main thread, calls `wait`,
which runs the other threads on top of its own stack. It is *buried* until they yield.
"""

import _wexec_waits
import sys
from _thread import get_ident
from collections.abc import Callable, Generator
from contextvars import Context
from time import monotonic
from typing import Any

type Steps = Generator[Wait, None, Any]

# For how many seconds a thread may sleep on top of a buried one that could go on.
PATIENCE = 5.0
ENDLESS = "this wait could never end: every thread is waiting, and nothing is left that could wake one"
OVERLAP = (
    "threads take turns in wexec, and these would have to overlap: a thread waits where it cannot be paused, "
    "such as in a library or a comprehension, and holds up another that has to go on first"
)


class Stuck(BaseException):
    """Unwinds a thread that holds up a buried one. The main thread then gets the error."""


def never() -> bool:
    return False


class Wait:
    """Lasts until `is_met` says so, or until its time is up."""

    def __init__(self, is_met: Callable[[], object], timeout: float | None = None) -> None:
        self.is_met = is_met
        self.deadline = None if timeout is None else monotonic() + timeout
        self.is_late = False

    def is_over(self) -> bool:
        if self.is_late or self.is_met():
            return True
        self.is_late = self.deadline is not None and monotonic() >= self.deadline
        return self.is_late


class Task:
    """What the turns need to know of a thread."""

    def __init__(self, ident: int, steps: Any, context: Context, *, is_daemon: bool) -> None:
        self.ident, self.steps, self.context, self.is_daemon = ident, steps, context, is_daemon
        self.wait = Wait(never, 0)
        self.is_running = False
        self.sleeps_on_others = 0.0


main = current = Task(get_ident(), None, Context(), is_daemon=False)
# The unfinished threads, but for the main one.
tasks: list[Task] = []
# The waits that are on the stack, innermost last.
buried: list[Wait] = []
is_stuck = False


def step(task: Task) -> None:
    global current
    # asyncio keeps the running loop for each real thread.
    loops: Any = sys.modules.get("_asyncio")
    loop = loops and loops._get_running_loop()
    if loop:
        loops._set_running_loop(None)
    previous, current, task.is_running = current, task, True
    try:
        task.wait = task.context.run(next, task.steps)
        task.is_running = False
    except StopIteration, Stuck:
        pass
    finally:
        current = previous
        if task.is_running:
            tasks.remove(task)
        if loop:
            loops._set_running_loop(loop)
    if is_stuck:
        give_up()


def give_up() -> None:
    global is_stuck
    is_stuck = current is not main
    raise Stuck(OVERLAP) if is_stuck else RuntimeError(OVERLAP)


def give_turns() -> bool:
    """Gives each thread that can go on one turn, and returns whether there was any."""
    has_run = False
    for task in sorted(tasks, key=lambda task: task.wait.deadline or 0):
        if not task.is_running and task.wait.is_over():
            step(task)
            has_run = True
    return has_run


def wait(is_met: Callable[[], object], timeout: float | None = None, *, endless: str = ENDLESS) -> bool:
    """Runs the other threads until `is_met` says so, and returns whether that was in time."""
    own = Wait(is_met, timeout)
    buried.append(own)
    try:
        while not is_met():
            has_run = give_turns()
            if own.is_over():
                break
            if not has_run:
                idle(own, endless)
        return not own.is_late
    finally:
        buried.pop()


def idle(own: Wait, endless: str) -> None:
    """Sleeps until the next deadline."""
    waits = [*buried, *(task.wait for task in tasks if not task.is_running)]
    deadlines = [it.deadline for it in waits if it.deadline is not None and not it.is_late]
    holds_up = [it for it in buried[:-1] if it.is_over()]
    if holds_up and own.is_met is not never and (own.deadline is not None or not deadlines):
        # The buried thread might be the one to end this wait.
        give_up()
    if not deadlines and _wexec_waits.alarm is None:
        raise RuntimeError(endless)
    seconds = max(0.0, min(deadlines, default=monotonic() + 1) - monotonic())
    if holds_up:
        current.sleeps_on_others += seconds
        if current.sleeps_on_others > PATIENCE:
            give_up()
    _wexec_waits.pause(seconds)
    for it in buried:
        it.is_over()


def sleep(seconds: float) -> None:
    wait(never, seconds)


def finish() -> None:
    """Waits for every thread that is not a daemon."""
    wait(lambda: all(task.is_daemon for task in tasks))
