"""The daemon threads that run Python code for a pool: host functions, streams, log records and futures' callbacks.

A signal handler can raise in the main thread between any two steps, even inside `with lock` or `Thread.start`. So the
main thread takes no lock of this package's, and starts no `Thread`.
"""

from __future__ import annotations

import asyncio
import logging
import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any

from .. import _native
from . import _gevent

# How many seconds a thread waits for more to do, unless it is the only one that waits.
_LINGER = 2.0


def _start_thread(target: Callable[[], None], name: str) -> None:
    if _gevent.is_patched():
        _gevent.original("_thread", "start_new_thread")(target, ())
    else:
        threading.Thread(target=target, name=name, daemon=True).start()


def _run_callback(callback: Callable[[Any], None], value: object) -> None:
    try:
        callback(value)
    except BaseException as error:
        _gevent.pass_on(error)
        logging.getLogger("wexec").exception("a callback failed")


class _Threads:
    """One of them always waits for the next event, so that a call which blocks holds up no other."""

    def __init__(self) -> None:
        self.lock = _gevent.original("_thread", "allocate_lock")()
        self.idle = 0
        self.has_started = False
        self.loop: asyncio.AbstractEventLoop | None = None

    def start_first(self) -> None:
        try:
            self.keep_one_idle()
        except RuntimeError:
            with self.lock:
                self.idle += 1
            self.serve()

    def keep_one_idle(self) -> None:
        with self.lock:
            self.has_started = True
            if self.idle == 0:
                _start_thread(self.serve, "wexec")
                self.idle += 1

    def serve(self) -> None:
        while self.serve_one():
            pass

    def serve_one(self) -> bool:
        event = _native.next_event(_LINGER if self.idle > 1 else None)
        with self.lock:
            if event is None and self.idle == 1:
                return True
            self.idle -= 1
        if event is None:
            return False
        # If there is no thread to be had, later events wait for this one.
        with suppress(RuntimeError):
            self.keep_one_idle()
        _gevent.run(_run_callback, *event)
        with self.lock:
            self.idle += 1
        return True


_threads = _Threads()


def _forget_after_fork() -> None:
    global _threads
    _threads = _Threads()


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_forget_after_fork)


def start() -> None:
    _gevent.attach()
    if not _threads.has_started:
        # This is a single step. If it is taken twice, the second thread finds nothing to do.
        _gevent.original("_thread", "start_new_thread")(_threads.start_first, ())


def _keep_running(made: SimpleQueue[asyncio.AbstractEventLoop | Exception]) -> None:
    # Under gevent, a loop only works on the thread that has made it.
    try:
        loop = asyncio.new_event_loop()
    except Exception as error:
        return made.put(error)
    made.put(loop)
    while True:
        # A task that raises one of these stops its loop. Whoever awaits the task gets it too.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def shared_loop() -> asyncio.AbstractEventLoop:
    """Returns the loop for `async` host functions whose caller has none. It lasts, since clients are tied to a loop."""
    with _threads.lock:
        if _threads.loop is None:
            made: SimpleQueue[asyncio.AbstractEventLoop | Exception] = _gevent.original("queue", "SimpleQueue")()
            _start_thread(lambda: _keep_running(made), "wexec-loop")
            if isinstance(loop := made.get(), Exception):
                raise loop
            _threads.loop = loop
        return _threads.loop
