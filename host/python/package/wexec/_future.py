"""Work that goes on in the background, for threads and for `asyncio`."""

from __future__ import annotations

import asyncio
import concurrent.futures
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from . import _native

T = TypeVar("T")
Start = Callable[[Callable[[Any], None]], _native.Task]

# A signal that reaches another thread does not end a wait on a lock, so no such wait is longer than this.
SIGNAL_INTERVAL = 0.05


class Unfinished:
    """The jobs of a pool that no thread blocks for. Some are not queued yet, since a script's top level runs first."""

    def __init__(self, pool: _native.Pool) -> None:
        self.pool = pool
        self._jobs: set[object] = set()
        self._emptied: threading.Event | None = None

    def add(self, job: object) -> None:
        self._jobs.add(job)

    def remove(self, job: object) -> None:
        self._jobs.discard(job)
        if self._emptied is not None and not self._jobs:
            self._emptied.set()

    def wait(self) -> None:
        emptied = self._emptied = threading.Event()
        # Those that a fork has inherited never end in it.
        while self._jobs and not self.pool.is_inherited():
            emptied.wait(SIGNAL_INTERVAL)
            emptied.clear()

    async def await_all(self) -> None:
        while self._jobs and not self.pool.is_inherited():
            await asyncio.sleep(SIGNAL_INTERVAL / 10)

    async def run(self, start: Start) -> Any:
        """Like `wait_for`. The job has finished when its outcome is there, whether or not the loop is running."""
        job = object()

        def start_job(finish: Callable[[Any], None]) -> _native.Task:
            def finish_job(value: Any) -> None:
                finish(value)
                self.remove(job)

            return start(finish_job)

        try:
            self.add(job)
            return await wait_for(start_job)
        finally:
            self.remove(job)


class Future(concurrent.futures.Future[T]):
    """A job that is queued, running or ended.

    `cancel()` also stops one that is running, so `running()` is never true. An exception that interrupts `result()`
    or `exception()`, such as `KeyboardInterrupt`, cancels it too. The job runs whether or not the future is kept.
    """

    def __init__(self, unfinished: Unfinished, owner: object, start: Start, convert: Callable[[Any], T]) -> None:
        super().__init__()
        self._unfinished, self._owner, self._convert = unfinished, owner, convert
        self._task = start(self._finish)
        unfinished.add(self)
        self.add_done_callback(Future._on_done)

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

    def _on_done(self: concurrent.futures.Future[Any]) -> None:
        assert isinstance(self, Future)
        if self.cancelled():
            self._task.cancel()
            self.set_running_or_notify_cancel()
        self._owner = None
        self._unfinished.remove(self)

    def _wait(self, timeout: float | None) -> None:
        if self.done():
            return
        self._unfinished.pool.require_own()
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
