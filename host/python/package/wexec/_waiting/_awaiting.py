"""Native work, for `asyncio`."""

from __future__ import annotations

import asyncio
import sys
from contextlib import suppress
from typing import Any

from .. import _native
from ._future import Start, Unfinished

# The tasks whose cancellation came too late for a job, and is about to be repeated.
_postponed: set[asyncio.Task[Any]] = set()


class _Work:
    """A native task that the running loop can wait for, as often as that wait is cancelled."""

    def __init__(self, tasks: set[_native.Task]) -> None:
        self._loop, self._tasks = asyncio.get_running_loop(), tasks
        self._waiter: asyncio.Future[None] | None = None
        self.task = _native.Task(self._on_end)

    def start(self, start: Start) -> None:
        self._tasks.add(self.task)
        start(self.task)

    def _on_end(self, _: None) -> None:
        self._tasks.discard(self.task)
        # The loop may have been closed.
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._wake)

    def _wake(self) -> None:
        if self._waiter is not None and not self._waiter.done():
            self._waiter.set_result(None)

    async def wait(self) -> None:
        self._waiter = self._loop.create_future()
        await self._waiter

    def value(self) -> Any:
        value = self.task.value()
        if isinstance(value, BaseException):
            raise value
        return value


async def wait_for(start: Start) -> Any:
    """Awaits work that is no job. Cancelling the task drops the work."""
    work = _Work(set())
    try:
        work.start(start)
        await work.wait()
    finally:
        work.task.stop()
    return work.value()


async def wait_for_job(unfinished: Unfinished, start: Start) -> Any:
    """Awaits a job, and raises `CancelledError` only if that has cancelled it.

    If the job ends otherwise first, this returns its outcome, and the task is cancelled at its next `await`.
    """
    if _postponed and asyncio.current_task() in _postponed:
        await asyncio.sleep(0)
    work = _Work(unfinished.tasks)
    try:
        work.start(start)
        await work.wait()
    except asyncio.CancelledError as error:
        work.task.stop()
        while not work.task.has_ended() and not unfinished.pool.is_inherited():
            with suppress(asyncio.CancelledError):
                await work.wait()
        if work.task.is_cancelled() or not work.task.has_ended() or not _postpone(error):
            raise
    finally:
        work.task.stop()
    return work.value()


async def wait_for_all(unfinished: Unfinished) -> None:
    # Those that a fork has inherited never end in it.
    while unfinished.tasks and not unfinished.pool.is_inherited():
        await asyncio.sleep(0.005)


def _postpone(error: asyncio.CancelledError) -> bool:
    """Arranges for the current task to be cancelled again once it has yielded. Returns whether that is possible."""
    # Before 3.11, a task does not tell whether its cancellation is still wanted.
    if sys.version_info >= (3, 11):
        task = asyncio.current_task()
        if task is not None and task.cancelling():
            _postponed.add(task)
            task.get_loop().call_soon(_cancel_again, task, _cancelled_waiters(task), error.args[:1])
            return True
    return False


def _cancelled_waiters(task: Any) -> list[Any]:
    """The tasks that await `task` and are being cancelled. They have passed that on to it, and rely on it to raise."""
    owners = (getattr(callback, "__self__", None) for callback, _ in getattr(task, "_callbacks", None) or ())
    tasks: list[Any] = [owner for owner in owners if isinstance(owner, asyncio.Task)]
    return [waiter for waiter in tasks if waiter.cancelling()]


def _cancel_again(task: Any, waiters: list[Any], message: tuple[object, ...]) -> None:
    _postponed.discard(task)
    # A task that has returned can no longer raise, and one that has left `asyncio.timeout` no longer should.
    for it in waiters if task.done() else [task]:
        if it.cancelling() and it.cancel(*message):
            it.uncancel()
