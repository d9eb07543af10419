"""The waits of the standard library as generators. Most yield until the real call would not block, and then make it."""

import _wexec_waits
import functools
import queue
import sys
import threading
from _wexec_locks import Lock
from _wexec_pausing import pausable
from _wexec_turns import Steps, Wait, never
from collections.abc import Callable, Iterator
from contextvars import Context
from time import monotonic
from types import BuiltinMethodType, FunctionType, MethodType
from typing import Any

STOP = StopIteration
END = object()
RLock: Any = vars(threading)["_PyRLock"]


class Paused:
    """A call that has yet to be made, step by step."""

    def __init__(self, function: Callable[..., Steps], /, *args: Any, **kwargs: Any) -> None:
        self.steps = function(*args, **kwargs)


class Raised:
    """A `StopIteration` on its way out of a generator."""

    def __init__(self, error: StopIteration) -> None:
        self.error = error


def is_paused(value: object) -> bool:
    return type(value) is Paused


def unwrap(value: Any) -> Any:
    if type(value) is Raised:
        raise value.error
    return value


def is_end(value: object) -> bool:
    return value is END


def pick(function: Any) -> Any:
    """Returns what to call in place of `function`, which gives a `Paused` if the call may wait."""
    if type(function) is functools.partial:
        return functools.partial(pick(function.func), *function.args, **function.keywords)
    if type(function) is BuiltinMethodType and type(function.__self__) is Context and function.__name__ == "run":
        return functools.partial(Paused, in_context, function.__self__)
    inner, bound = (function.__func__, [function.__self__]) if type(function) is MethodType else (function, [])
    if inner is _wexec_waits.sleep:
        return functools.partial(Paused, sleep)
    if type(inner) is not FunctionType:
        return function
    name = f"{inner.__module__}.{inner.__qualname__}"
    if name in POLLS:
        return functools.partial(Paused, poll, function)
    steps = KNOWN.get(name) or pausable(inner, sys.modules[__name__])
    return function if steps is None else functools.partial(Paused, steps, *bound)


def call(function: Any, /, *args: Any, **kwargs: Any) -> Steps:
    value = pick(function)(*args, **kwargs)
    return unwrap((yield from value.steps)) if type(value) is Paused else value


def in_context(context: Context, /, *args: Any, **kwargs: Any) -> Steps:
    steps = call(*args, **kwargs)
    while True:
        try:
            wait = context.run(next, steps)
        except StopIteration as stop:
            return stop.value
        yield wait


def fetches(iterate: Any, function: Any, sentinel: object) -> Iterator[Steps]:
    """`iterate` is what the script calls `iter`. It checks the arguments."""
    iterate(function, sentinel)

    def fetch() -> Steps:
        value = yield from call(function)
        return END if value is sentinel or value == sentinel else value

    while True:
        yield fetch()


def until(is_met: Callable[[], object], timeout: float | None = None) -> Steps:
    if is_met():
        return True
    wait = Wait(is_met, timeout)
    yield wait
    return not wait.is_late


def sleep(seconds: float) -> Steps:
    if not seconds >= 0:
        raise ValueError("sleep length must be non-negative")
    yield Wait(never, seconds)


def poll(function: Callable[[], object]) -> Steps:
    yield Wait(never, 0)
    return function()


def is_free(lock: Any) -> bool:
    if isinstance(lock, threading.Condition):
        return is_free(vars(lock)["_lock"])
    if isinstance(lock, threading.Semaphore):
        return lock._value > 0
    if type(lock) is RLock:
        return not lock.locked() or lock._is_owned()
    return type(lock) is not Lock or lock.is_free()


def entering(manager: Any) -> Steps:
    yield from until(lambda: is_free(manager))
    return manager


def acquire(lock: Any, blocking: bool = True, timeout: float | None = None) -> Steps:
    if blocking:
        yield from until(lambda: is_free(lock), None if timeout == -1 else timeout)
    return lock.acquire(False)


def wait_event(event: Any, timeout: float | None = None) -> Steps:
    with event._cond:
        return event._flag or (yield from wait_condition(event._cond, timeout))


def wait_condition(condition: Any, timeout: float | None = None) -> Steps:
    if not condition._is_owned():
        raise RuntimeError("cannot wait on un-acquired lock")
    waiter = Lock()
    waiter.acquire()
    condition._waiters.append(waiter)
    state = condition._release_save()
    is_notified = yield from until(waiter.is_free, timeout)
    yield from entering(condition)
    condition._acquire_restore(state)
    if waiter in condition._waiters:
        condition._waiters.remove(waiter)
    return is_notified


def wait_for(condition: Any, predicate: Callable[[], object], timeout: float | None = None) -> Steps:
    deadline = None if timeout is None else monotonic() + timeout
    while not (value := predicate()) and (deadline is None or monotonic() < deadline):
        yield from wait_condition(condition, None if deadline is None else deadline - monotonic())
    return value


def wait_barrier(barrier: Any, timeout: float | None = None) -> Steps:
    # Its states are 0 for filling, 1 for draining, -1 for resetting and -2 for broken.
    yield from until(lambda: barrier._state not in (-1, 1))
    if barrier.broken or barrier._count + 1 == barrier.parties:
        return barrier.wait()
    index = barrier._count
    barrier._count += 1
    if not (yield from until(lambda: barrier._state, barrier._timeout if timeout is None else timeout)):
        barrier.abort()
    is_broken = barrier._state < 0
    with barrier._cond:
        barrier._count -= 1
        barrier._exit()
    if is_broken:
        raise threading.BrokenBarrierError
    return index


def get(items: Any, block: bool = True, timeout: float | None = None) -> Steps:
    if block:
        yield from until(lambda: items.qsize() or getattr(items, "is_shutdown", False), timeout)
    return (queue.Queue.get if isinstance(items, queue.Queue) else queue.SimpleQueue.get)(items, False)


def put(items: Any, item: object, block: bool = True, timeout: float | None = None) -> Steps:
    if block:
        yield from until(lambda: not items.full() or items.is_shutdown, timeout)
    queue.Queue.put(items, item, False)


def join_queue(items: Any) -> Steps:
    yield from until(lambda: not items.unfinished_tasks)


def join_thread(thread: Any, timeout: float | None = None) -> Steps:
    if thread.ident is None or thread is threading.current_thread():
        threading.Thread.join(thread)
    yield from until(thread._os_thread_handle.is_done, timeout)


def result(future: Any, timeout: float | None = None) -> Steps:
    yield from until(lambda: future._state not in ("PENDING", "RUNNING"), timeout)
    return future.result(0)


def run_thread(thread: Any) -> Steps:
    target, args, kwargs = (vars(thread).pop(name) for name in ("_target", "_args", "_kwargs"))
    if target is not None:
        yield from call(target, *args, **kwargs)


def run_timer(timer: Any) -> Steps:
    if not (yield from wait_event(timer.finished, timer.interval)):
        yield from call(timer.function, *timer.args, **timer.kwargs)
    timer.finished.set()


def work(executor: Callable[[], Any], context: Any, items: Any) -> Steps:
    """A worker of a `ThreadPoolExecutor`. `executor` is a weak reference, and `None` in `items` means to stop."""
    try:
        context.initialize()
    except Exception:
        sys.modules["concurrent.futures._base"].LOGGER.critical("Exception in initializer:", exc_info=True)
        if executor():
            executor()._initializer_failed()
        return
    while True:
        if not items.qsize() and executor():
            executor()._idle_semaphore.release()
        if (item := (yield from get(items))) is None:
            return items.put(None)
        if item.future.set_running_or_notify_cancel():
            function, args, kwargs = item.task
            try:
                value = yield from call(function, *args, **kwargs)
            except (Exception, SystemExit, KeyboardInterrupt) as error:
                item.future.set_exception(error)
            else:
                item.future.set_result(value)


POLLS = {"threading.Event.is_set", "threading.Thread.is_alive", "queue.Queue.empty"}
POLLS.add("concurrent.futures._base.Future.done")
KNOWN: dict[str, Callable[..., Steps]] = {
    "_wexec_locks.Lock.acquire": acquire,
    "concurrent.futures._base.Future.result": result,
    "concurrent.futures.thread._worker": work,
    "queue.Queue.get": get,
    "queue.Queue.join": join_queue,
    "queue.Queue.put": put,
    "queue._PySimpleQueue.get": get,
    "threading.Barrier.wait": wait_barrier,
    "threading.Condition.wait": wait_condition,
    "threading.Condition.wait_for": wait_for,
    "threading.Event.wait": wait_event,
    "threading.Semaphore.acquire": acquire,
    "threading.Thread.join": join_thread,
    "threading.Thread.run": run_thread,
    "threading.Timer.run": run_timer,
    "threading._RLock.acquire": acquire,
}
