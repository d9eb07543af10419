"""Work that goes on in the background, for threads and for `asyncio`."""

from __future__ import annotations

import asyncio
import concurrent.futures
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from . import _native

T = TypeVar("T")
Start = Callable[[Callable[[Any], None]], _native.Task]

# A signal that reaches another thread does not end a wait on a lock, so no such wait is longer than this.
SIGNAL_INTERVAL = 0.05


class Future(concurrent.futures.Future[T]):
    """A job that is queued, running or ended.

    `cancel()` also stops one that is running, so `running()` is never true. An exception that interrupts `result()`
    or `exception()`, such as `KeyboardInterrupt`, cancels it too. The job runs whether or not the future is kept.
    """

    def __init__(self, pool: _native.Pool, owner: object, start: Start, convert: Callable[[Any], T]) -> None:
        super().__init__()
        self._pool, self._owner, self._convert = pool, owner, convert
        self._task = start(self._finish)
        self.add_done_callback(Future._stop_if_cancelled)

    def _finish(self, value: Any) -> None:
        # It may have been cancelled in the meantime.
        with suppress(concurrent.futures.InvalidStateError):
            try:
                result = self._convert(_raise_if_error(value))
            except Exception as error:
                # Its frames would hold this future in a cycle.
                self.set_exception(error.with_traceback(None))
            else:
                self.set_result(result)

    def _stop_if_cancelled(self: concurrent.futures.Future[Any]) -> None:
        assert isinstance(self, Future)
        if self.cancelled():
            self._task.cancel()
            self.set_running_or_notify_cancel()
        self._owner = None

    def _wait(self, timeout: float | None) -> None:
        if self.done():
            return
        self._pool.require_own()
        try:
            deadline = time.monotonic() + (float("inf") if timeout is None else timeout)
            while not self.done() and (left := deadline - time.monotonic()) > 0:
                concurrent.futures.wait([self], min(left, SIGNAL_INTERVAL))
        except BaseException:
            self.cancel()
            raise

    def result(self, timeout: float | None = None) -> T:
        """Waits for the result, or raises the job's `JobError`. The job runs on if `timeout` passes first."""
        self._wait(timeout)
        return super().result(0)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        """Waits for the job, and returns its `JobError` if it has failed."""
        self._wait(timeout)
        return super().exception(0)


def _raise_if_error(value: Any) -> Any:
    if isinstance(value, BaseException):
        raise value
    return value


async def wait_for(start: Start) -> Any:
    """Awaits native work. Cancelling the task cancels the work."""
    loop = asyncio.get_running_loop()
    future: asyncio.Future[Any] = loop.create_future()

    def settle(value: Any) -> None:
        if not future.done():
            future.set_result(value)

    def finish(value: Any) -> None:
        # The loop may have been closed.
        with suppress(RuntimeError):
            loop.call_soon_threadsafe(settle, value)

    task = start(finish)
    try:
        return _raise_if_error(await future)
    except BaseException:
        task.cancel()
        raise
