"""Starts and ends the threads of `threading`."""

import _thread
import _wexec_turns
import _wexec_waits
import functools
import itertools
import queue
import sys
import threading
from _wexec_errors import complain, explain
from _wexec_pausing import may_run_at_once
from _wexec_steps import call
from _wexec_turns import Steps, Stuck, Task
from collections.abc import Callable
from contextvars import Context
from typing import Any

turns = _wexec_turns
internals: Any = threading
idents = itertools.count(turns.main.ident + 1)


class Handle:
    """Stands for the system's thread."""

    def __init__(self) -> None:
        self.has_ended = False

    def is_done(self) -> bool:
        return self.has_ended

    def _set_done(self) -> None:
        self.has_ended = True

    def join(self, timeout: float | None = None) -> None:
        turns.wait(self.is_done, timeout)


def get_ident() -> int:
    return turns.current.ident


def start(thread: Any) -> None:
    if not thread._initialized:
        raise RuntimeError("thread.__init__() not called")
    if thread._started.is_set():
        raise RuntimeError("threads can only be started once")
    thread._ident, thread._os_thread_handle = next(idents), Handle()
    internals._active[thread._ident] = thread
    thread._started.set()
    context = Context() if thread._context is None else thread._context
    task = Task(thread._ident, live(thread), context, is_daemon=thread.daemon)
    turns.tasks.append(task)
    # In CPython too, a new thread mostly gets to its first wait before its starter goes on.
    if may_run_at_once(thread._target if type(thread).run is threading.Thread.run else thread.run):
        turns.buried.append(turns.Wait(turns.never, 0))
        try:
            turns.step(task)
        finally:
            turns.buried.pop()


def live(thread: Any) -> Steps:
    try:
        yield from call(thread.run)
    except GeneratorExit, MemoryError, Stuck:
        raise
    except BaseException:
        thread._invoke_excepthook(thread)
    finally:
        thread._os_thread_handle._set_done()
        internals._active.pop(thread._ident, None)


def giving_turns(poll: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """A loop that asks until the answer changes must let the other threads change it."""
    asked = 0

    @functools.wraps(poll)
    def ask(self: Any) -> Any:
        nonlocal asked
        asked += 1
        if asked % 16 == 0 and turns.current is turns.main and not turns.buried:
            turns.sleep(0)
        return poll(self)

    return ask


def end_program() -> bool:
    """Returns whether the threads could be brought to their end."""
    try:
        internals._shutdown()
    except Exception as error:
        complain(explain(error)[1])
        return False
    finally:
        # No daemon gets another turn.
        for task in turns.tasks:
            task.is_running = True
    return True


def without_paused(objects: list[object]) -> list[object]:
    """Leaves out the generators of threads, since CPython runs no `finally` block of a daemon that it stops."""
    paused = set()
    for task in turns.tasks:
        steps = task.steps
        while steps is not None:
            paused.add(id(steps))
            steps = steps.gi_yieldfrom
    return [it for it in objects if id(it) not in paused]


def end_call() -> None:
    """Runs the threads until each that is not a daemon has ended, or waits for what only a later call can do."""

    def is_settled() -> bool:
        waits = [task.wait for task in turns.tasks if not task.is_daemon]
        return all(wait.deadline is None and not wait.is_over() for wait in waits)

    turns.wait(is_settled)


def adapt_futures(futures: Any) -> None:
    futures.Future.done = giving_turns(futures.Future.done)


def adapt() -> None:
    internals.get_ident = _thread.get_ident = get_ident
    internals._thread_shutdown = turns.finish
    internals._main_thread._os_thread_handle = Handle()
    for owner, name in ((threading.Thread, "is_alive"), (threading.Event, "is_set"), (queue.Queue, "empty")):
        setattr(owner, name, giving_turns(getattr(owner, name)))
    _wexec_waits.threads = sys.modules[__name__]


adapt()
