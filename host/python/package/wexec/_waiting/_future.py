"""Jobs that go on in the background, for threads.

Nothing here takes a lock, since a `KeyboardInterrupt` could leave it held. The native task alone knows how a job has
ended, and each change to a list, set or dict is a single step.
"""

from __future__ import annotations

import concurrent.futures
import logging
import math
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

from .. import _native
from .._data._outcome import JobError
from . import _gevent
from ._waiters import SIGNAL_INTERVAL, Waiters

T = TypeVar("T")
Start = Callable[[_native.Task], None]


class Unfinished:
    """The jobs of a pool that no thread blocks for. Some are not queued yet, since a script's top level runs first."""

    def __init__(self, pool: _native.Pool) -> None:
        self.pool = pool
        self.tasks: set[_native.Task] = set()

    def wait(self) -> None:
        for task in self.tasks.copy():
            while not task.has_ended() and not _gevent.blocking(task.wait, SIGNAL_INTERVAL):
                pass


class Future(concurrent.futures.Future[T]):
    """A job that is queued, running or ended.

    `cancel()` also stops one that is running, so `running()` is never true. An exception that interrupts `result()`
    or `exception()`, such as `KeyboardInterrupt`, cancels it too. The job runs whether or not the future is kept.
    """

    def __init__(self, unfinished: Unfinished, owner: object, start: Start, convert: Callable[[Any], T]) -> None:
        # The owner keeps the job's host functions alive until it has ended.
        self._unfinished, self._owner, self._convert = unfinished, owner, convert
        # Whoever pops a callback from here calls it.
        self._callbacks: dict[object, Callable[[Any], object]] = {}
        # The result and the exception. If several threads work them out at once, the first counts.
        self._settled: list[tuple[Any, BaseException | None]] = []
        self._end_expectation: Callable[[], None] | None = None
        task = None
        try:
            task = self._task = _native.Task(self._on_end)
            self._watchers = Waiters(self, task)
            self._end_expectation = _gevent.expect_event()
            unfinished.tasks.add(task)
            start(task)
        except BaseException:
            if task is not None:
                task.stop()
            raise

    def _on_end(self, _: None) -> None:
        self._owner = None
        self._unfinished.tasks.discard(self._task)
        if self._end_expectation is not None:
            self._end_expectation()
        # It has none if it was interrupted at its very start.
        if hasattr(self, "_watchers"):
            self._watchers.notify()
        for key in self._callbacks.copy():
            if (callback := self._callbacks.pop(key, None)) is not None:
                self._call(callback)

    def _call(self, callback: Callable[[Any], object]) -> None:
        try:
            callback(self)
        except Exception:
            logging.getLogger("concurrent.futures").exception("exception calling callback for %r", self)

    def _settle(self) -> tuple[Any, BaseException | None]:
        """Returns the result and the exception of a job that has finished."""
        if not self._settled and (value := self._task.value()) is not None:
            try:
                self._settled.append(
                    (None, value) if isinstance(value, BaseException) else (self._convert(value), None)
                )
            except JobError as error:
                # Its frames would hold this future in a cycle.
                self._settled.append((None, error.with_traceback(None)))
            self._task.forget()
        return self._settled[0] if self._settled else (None, None)

    def _wait(self, timeout: float | None) -> tuple[Any, BaseException | None]:
        task = self._task
        if not task.has_ended():
            self._unfinished.pool.require_own()
            try:
                deadline = time.monotonic() + (math.inf if timeout is None else timeout)
                while not _gevent.blocking(task.wait, min(deadline - time.monotonic(), SIGNAL_INTERVAL)):
                    if time.monotonic() >= deadline:
                        break
            except BaseException:
                self.cancel()
                raise
        if not task.has_ended():
            raise concurrent.futures.TimeoutError
        if task.is_cancelled():
            raise concurrent.futures.CancelledError
        return self._settle()

    def result(self, timeout: float | None = None) -> T:
        """Waits for the result, or raises the job's `JobError`. The job runs on if `timeout` passes first."""
        result: T
        result, error = self._wait(timeout)
        if error is None:
            return result
        try:
            raise error
        finally:
            # The error's traceback holds this frame.
            del self, error

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Waits for the job, and returns its `JobError` if it has failed."""
        return self._wait(timeout)[1]

    def cancel(self) -> bool:
        """Stops the job, waits the moment that this takes, and returns whether its outcome is `cancelled`.

        If the job has ended otherwise first, the future has that result.
        """
        self._task.stop()
        while not self._task.wait(SIGNAL_INTERVAL):
            pass
        return self._task.is_cancelled()

    def cancelled(self) -> bool:
        """Whether `cancel()` has ended the job."""
        return self._task.is_cancelled()

    def running(self) -> bool:
        """Always false, since a job can be cancelled until it has ended."""
        return False

    def done(self) -> bool:
        """Whether the job has ended."""
        return self._task.has_ended()

    def add_done_callback(self, fn: Callable[[concurrent.futures.Future[T]], object]) -> None:
        """Has a thread of wexec's call `fn` with this future when the job ends, or calls it now if it has."""
        if not self.done():
            key = object()
            self._callbacks[key] = fn
            if not self.done() or self._callbacks.pop(key, None) is None:
                return
        self._call(fn)

    def _refuse(self, *_: object, **__: object) -> NoReturn:
        """Not for use: only its job settles this future."""
        raise concurrent.futures.InvalidStateError(
            "only its job settles a `wexec.Future`; to stop that, use `cancel()`"
        )

    set_result = set_exception = set_running_or_notify_cancel = _refuse

    if not TYPE_CHECKING:
        # What the standard library reads of any future.
        _condition = _waiters = property(lambda self: self._watchers)
        _state = property(lambda self: self._watchers.state())
        _result = property(lambda self: self._settle()[0])
        _exception = property(lambda self: self._settle()[1])
