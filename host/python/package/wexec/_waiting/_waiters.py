"""Lets `concurrent.futures.wait` and `as_completed` watch a future that has no lock.

They lock each future, read its `_state`, add a waiter to its `_waiters` and unlock it. A `KeyboardInterrupt` among
those steps would leave a real lock held for good. So here, "locking" only fixes the state that the thread sees, and a
waiter is told if the future has ended since.
"""

from __future__ import annotations

import math
import threading
import time
import weakref
from concurrent.futures import Future
from concurrent.futures._base import CANCELLED_AND_NOTIFIED, FINISHED, PENDING
from contextlib import suppress
from typing import Any

from .. import _native

# A signal that reaches another thread does not end a wait, so no wait is longer than this.
SIGNAL_INTERVAL = 0.05


class Waiters:
    """A future's `_condition` and `_waiters` in one."""

    def __init__(self, future: Future[Any], task: _native.Task) -> None:
        self._future, self._task = weakref.ref(future), task
        # A list for each thread, since a signal handler may wait too.
        self._seen: dict[int, list[str]] = {}
        self._waiting: set[Any] = set()
        # Whoever pops a waiter from here tells it.
        self._untold: dict[Any, bool] = {}

    def state(self) -> str:
        seen = self._seen.get(threading.get_ident())
        return seen[-1] if seen else self._current_state()

    def _current_state(self) -> str:
        if not self._task.has_ended():
            return PENDING
        return CANCELLED_AND_NOTIFIED if self._task.is_cancelled() else FINISHED

    def acquire(self) -> None:
        self._seen.setdefault(threading.get_ident(), []).append(self._current_state())

    def release(self, *_: object) -> None:
        self._seen[threading.get_ident()].pop()

    __enter__, __exit__ = acquire, release

    def append(self, waiter: Any) -> None:
        if self.state() != PENDING:
            return
        # The waiter's own locks can be left held too. Nobody has used them yet, since all other futures are locked.
        if not isinstance(waiter.event, _Event):
            waiter.event, waiter.lock = _Event(), threading.RLock()
        self._waiting.add(waiter)
        self._untold[waiter] = True
        if self._task.has_ended():
            _native.call_soon(self.notify)

    def remove(self, waiter: Any) -> None:
        self._waiting.discard(waiter)
        self._untold.pop(waiter, None)

    def notify(self, _: None = None) -> None:
        """Runs on a thread of wexec's, once the future has ended."""
        for waiter in self._untold.copy():
            if self._untold.pop(waiter, False) and (future := self._future()) is not None:
                self._tell(waiter, future)

    def _tell(self, waiter: Any, future: Future[Any]) -> None:
        if future.cancelled():
            add = waiter.add_cancelled
        else:
            add = waiter.add_result if future.exception() is None else waiter.add_exception
        # An `as_completed` that was interrupted with the lock held removes its waiter.
        while not waiter.lock.acquire(timeout=SIGNAL_INTERVAL):
            if waiter not in self._waiting:
                return
        try:
            add(future)
        finally:
            waiter.lock.release()


class _Event:
    """A `threading.Event` for one waiting thread, whose `set` never blocks."""

    def __init__(self) -> None:
        self._is_set = False
        # Releasing it wakes the thread.
        self._bell = threading.Lock()

    def set(self) -> None:
        self._is_set = True
        with suppress(RuntimeError):
            self._bell.release()

    def clear(self) -> None:
        self._is_set = False

    def wait(self, timeout: float | None = None) -> bool:
        deadline = time.monotonic() + (math.inf if timeout is None else timeout)
        while not self._is_set and (left := deadline - time.monotonic()) > 0:
            self._bell.acquire(timeout=min(left, SIGNAL_INTERVAL))
        return self._is_set
